#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "protocol/settings.capnp.h"

namespace cultivar {

/// The most that a model's program may print.
constexpr std::size_t kMostOutputBytes = std::size_t{64} << 20;

/// The provider, a colon, and the program that the line starts with, less its folder.
/// Throws InputError.
std::string program_name(std::string_view provider, std::string_view line);

/// The command line that a user gave as a model, and the variables that were granted to it.
class ShellCommand {
 public:
  ShellCommand(std::string_view line, WorkerSettings::Reader settings);

  /// It works from any folder.
  [[nodiscard]] const std::string& line() const { return line_; }
  /// As it was written.
  [[nodiscard]] const std::string& program() const { return program_; }

  /// NAME=VALUE for those of `basic` and of the granted variables that are set.
  [[nodiscard]] std::vector<std::string> environment(std::vector<std::string> basic) const;
  /// With a variable's name in place of each granted value that is long enough to be a key.
  [[nodiscard]] std::string without_secrets(std::string text) const;

 private:
  std::string line_;
  std::string program_;
  std::vector<std::string> granted_;
};

}  // namespace cultivar
