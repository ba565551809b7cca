#pragma once

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <functional>
#include <string>
#include <vector>

#include "support/process.h"

namespace cultivar {

using Arguments = std::vector<std::string>;
using Json = nlohmann::json;

/// A finished command.
struct Ended {
  int code;
  std::string out;
  std::string err;

  /// Stdout, a line at a time.
  [[nodiscard]] std::vector<Json> lines() const;
  /// Its only line.
  [[nodiscard]] Json json() const { return Json::parse(out); }
};

/// The real program, at work in the background.
class Running {
 public:
  Running(const Command& command, fs::path out) : process_{command}, out_{std::move(out)} {}

  /// The rest of the first line of stderr that holds `words`, once there is one.
  std::string await_line(std::string_view words);
  void signal(int number) const { process_.signal(number); }
  [[nodiscard]] pid_t pid() const { return process_.pid(); }
  /// Stops each judge that it has started, with SIGSTOP.
  void stop_judges() const;
  Ended wait(Seconds patience = Seconds{500});

 private:
  Process process_;
  fs::path out_;
};

/// A user's folder, with the task "task" in it: y[n] = gain * x[n]. Commands run there, with no
/// variable in their environment that could name a key.
class Product : public testing::Test {
 protected:
  Product();

  std::unique_ptr<Running> start(const Arguments& arguments);
  Ended cultivar(const Arguments& arguments) { return start(arguments)->wait(); }

  void write(const std::string& name, std::string_view content) const;
  [[nodiscard]] fs::path path(const std::string& name) const { return folder_.path() / name; }

  /// The variants whose `field` has this value.
  std::vector<Json> variants_with(const char* field, const Json& value, Arguments where = {});

  Arguments environment_;           ///< More NAME=VALUE for its commands.
  std::string folder_of_commands_;  ///< Within the user's.

 private:
  TempDir folder_;
  int commands_ = 0;
};

/// A right kernel for that task, which first sleeps for kNap microseconds, so that which of two is
/// faster never rests on timing noise. `naps` lists the knob's values, the written one first.
std::string napping_kernel(const std::string& naps);

/// Polls until `condition` holds, and says whether it came to within a few minutes.
bool eventually(const std::function<bool()>& condition);

}  // namespace cultivar
