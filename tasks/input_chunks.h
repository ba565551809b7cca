#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "support/files.h"

namespace cultivar {

/// Where on this host a task's stored inputs and its repository are. They travel in pieces, each
/// named by its hash.
class InputChunks {
 public:
  /// Reads a tensor through, and returns its pieces' hashes. Throws InputError.
  std::vector<std::string> add(const fs::path& file, std::uint64_t offset, std::uint64_t bytes);
  /// The same, for bytes that are in no file.
  std::vector<std::string> add(std::string_view bytes);
  /// Records why a tensor could not be found. Its task can be shown, and not judged.
  void add_missing(std::string why);

  /// Throws InputError.
  [[nodiscard]] std::string read(const std::string& hash) const;
  [[nodiscard]] std::vector<std::string> hashes() const;
  /// The first such reason, or nothing.
  [[nodiscard]] const std::string& missing() const { return missing_; }

 private:
  struct Extent {
    fs::path file;
    std::uint64_t offset;
    std::uint64_t bytes;

    [[nodiscard]] std::string read() const;
  };

  std::map<std::string, Extent> extents_;
  std::map<std::string, std::string> held_;
  std::uint64_t bytes_ = 0;
  std::string missing_;
};

}  // namespace cultivar
