#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/files.h"

namespace cultivar {

/// Reads a file of the commands that Redis has carried out, as far as it went when it was opened.
/// Redis may be appending to it meanwhile. One thread only. Every function throws Unavailable.
class AppendOnlyFile {
 public:
  struct Span {
    std::uint64_t offset;
    std::uint64_t size;
  };
  /// A command's name, then its arguments.
  using Words = std::vector<Span>;

  /// Those of the Redis that works in `folder`, oldest first.
  static std::vector<fs::path> all_in(const fs::path& folder);

  explicit AppendOnlyFile(fs::path path);

  /// Gives `take` the commands of each whole write, in order, and returns where the last one ends.
  /// What follows is a torn write: one that was cut short, or whose end is zeros. Anything else,
  /// and a command for which `take` returns false, is damage, and throws PermanentlyUnavailable.
  std::uint64_t scan(const std::function<bool(const Words&)>& take);

  /// The bytes last until the next call. There are fewer where the file ends.
  std::string_view read(Span span);

  [[nodiscard]] const fs::path& path() const { return path_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }

  [[noreturn]] void refuse_as_damaged() const;

 private:
  std::uint64_t start_of_last_zeros();
  /// These are empty at the end of what was written.
  std::optional<Words> next_command();
  std::optional<Span> next_word();
  std::optional<std::uint64_t> next_number(char mark);
  bool commands_follow();

  fs::path path_;
  Descriptor file_;
  std::uint64_t size_ = 0;
  std::uint64_t written_ = 0;  ///< The size, less any zeros at the end.
  std::uint64_t whole_ = 0;    ///< Where the last whole write that has been scanned ends.
  std::uint64_t next_ = 0;
  std::string buffer_;
  std::uint64_t buffered_from_ = 0;
};

}  // namespace cultivar
