#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

namespace cultivar {

/// What a task's author should hear about. Each line is kept once, however many workloads cause it.
class Warnings {
 public:
  template <typename... Args>
  void add(fmt::format_string<Args...> format, Args&&... args) {
    std::string line = fmt::format(format, std::forward<Args>(args)...);
    if (lines_.size() < kMaxLines && std::ranges::find(lines_, line) == lines_.end()) {
      lines_.push_back(std::move(line));
    }
  }

  [[nodiscard]] const std::vector<std::string>& lines() const { return lines_; }

 private:
  static constexpr std::size_t kMaxLines = 50;

  std::vector<std::string> lines_;
};

}  // namespace cultivar
