#pragma once

#include <gmock/gmock.h>

#include <string>
#include <string_view>

#include "support/error.h"
#include "support/files.h"
#include "support/text.h"
#include "tasks/load.h"
#include "tests/tasks/sample_task.h"

namespace cultivar {

/// A small valid task on disk, for a test to change.
class TaskFolder : public testing::Test {
 protected:
  TaskFolder() {
    write("definition.json", R"({
  "name": "scale",
  "axes": {"n": {"type": "var"}},
  "inputs": {
    "x": {"shape": ["n"], "dtype": "float32"},
    "gain": {"shape": null, "dtype": "float32"}
  },
  "outputs": {"y": {"shape": ["n"], "dtype": "float32"}}
})");
    write("workload.jsonl",
          R"({"uuid": "a", "axes": {"n": 8}, "inputs": {"gain": {"type": "scalar", "value": 2}}})"
          "\n"
          R"({"uuid": "b", "axes": {"n": 64}})"
          "\n");
    write("reference.cpp", kSampleReference);
  }

  [[nodiscard]] const fs::path& folder() const { return folder_.path(); }

  void write(const std::string& name, std::string_view content) const {
    write_file(folder() / name, content);
  }

  /// Replaces the first `from` in a file.
  void edit(const std::string& name, std::string_view from, std::string_view to) const {
    std::string text = read_file(folder() / name);
    write(name, text.replace(text.find(from), from.size(), to));
  }

  [[nodiscard]] LoadedTask load() const { return load_task(folder()); }

  /// Why loading fails, with the folder's path left out.
  [[nodiscard]] std::string refusal() const {
    try {
      load_task(folder());
    } catch (const InputError& error) {
      EXPECT_THAT(error.what(), testing::Not(testing::HasSubstr("\n")));
      return replace_all(error.what(), folder().string() + "/", "");
    }
    return "it loaded";
  }

  /// Why loading fails with this edit, which is then undone.
  [[nodiscard]] std::string refusal(const std::string& name, std::string_view from,
                                    std::string_view to) const {
    const std::string before = read_file(folder() / name);
    edit(name, from, to);
    std::string message = refusal();
    write(name, before);
    return message;
  }

 private:
  TempDir folder_;
};

}  // namespace cultivar
