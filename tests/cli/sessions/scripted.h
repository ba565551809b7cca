#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "support/text.h"
#include "tests/cli/product.h"

namespace cultivar {

/// A search of one island from a slow kernel, whose agent is a shell script.
class Scripted : public Product {
 protected:
  Scripted() { write("task/start.cpp", napping_kernel("8000")); }

  /// In the script, `nap N` writes k.cpp, a kernel that sleeps for N microseconds.
  void script(const std::string& body) const {
    write("agent.sh",
          fmt::format("#!/bin/sh\nnap() {{\n  sed \"s/NAP/$1/\" >k.cpp <<'END'\n{}END\n}}\n{}\n",
                      napping_kernel("NAP"), body));
    fs::permissions(path("agent.sh"), fs::perms::owner_all);
  }

  static Arguments search(const std::string& model, const Arguments& more = {}) {
    Arguments command{"run",
                      "task",
                      "--json",
                      "--model",
                      model,
                      "--set=search.islands=1",
                      "--set=judge.sanitize=false"};
    command.insert(command.end(), more.begin(), more.end());
    return command;
  }

  Json first_attempt() { return cultivar({"attempts", "--json"}).lines().at(0); }

  /// How the first attempt's session ended: the agent's last words, and its notes.
  Json first_completion() {
    return cultivar({"show", "1", "--attempt", "--json"})
        .json()
        .at("transcripts")
        .at(0)
        .at("completion");
  }
};

inline std::string text_of(const Json& text) { return text.get<std::string>(); }

}  // namespace cultivar
