#pragma once

#include <fmt/core.h>
#include <yaml-cpp/yaml.h>

#include <string>
#include <string_view>
#include <vector>

#include "support/files.h"

namespace cultivar {

/// A value in a YAML file, and its place for messages. Each reader throws InputError.
struct Option {
  fs::path file;
  std::string key;
  int line;
  YAML::Node value;

  static Option document(const fs::path& file);
  /// The file's entries that have a value. Each key is one of `known`.
  static std::vector<Option> read(const fs::path& file, const std::vector<std::string>& known);

  template <typename... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) const {
    raise(fmt::format(format, std::forward<Args>(args)...));
  }
  [[noreturn]] void raise(std::string_view complaint) const;

  [[nodiscard]] std::string text() const;
  [[nodiscard]] bool flag() const;
  /// The position of its text among `known`.
  [[nodiscard]] unsigned choice(const std::vector<std::string>& known) const;
  [[nodiscard]] std::vector<Option> items() const;
  [[nodiscard]] std::vector<std::string> texts() const;
  /// A list of names as they follow -l.
  [[nodiscard]] std::vector<std::string> libraries() const;
  /// A mapping's entries, with no key twice.
  [[nodiscard]] std::vector<Option> entries() const;
  /// The same, and each key is one of `known`.
  [[nodiscard]] std::vector<Option> entries(const std::vector<std::string>& known) const;
};

}  // namespace cultivar
