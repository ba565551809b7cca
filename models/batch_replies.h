#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "protocol/propose.capnp.h"
#include "protocol/record.h"
#include "support/files.h"

namespace cultivar {

/// The replies in a folder's OpenAI Batch output files, `*.jsonl`, which others write at any time.
/// A file is read again only once it has changed. One thread at a time.
class BatchReplies {
 public:
  explicit BatchReplies(fs::path folder) : folder_{std::move(folder)} {}

  /// The first reply with this id, by file name and line, though any reply goes before a refusal.
  /// A line that cannot be read is passed over, and reported once unless it is still being written.
  std::optional<Record<Completion>> find(const std::string& id);

 private:
  struct Stamp {
    fs::file_time_type changed;
    std::uintmax_t size = 0;

    bool operator==(const Stamp&) const = default;
  };

  struct BatchFile {
    Stamp stamp;
    std::multimap<std::string, Record<Completion>> replies;
  };

  void refresh();
  BatchFile read(const fs::path& path, Stamp stamp);
  void report_once(const std::string& problem);

  fs::path folder_;
  std::map<fs::path, BatchFile> files_;
  std::set<std::string> reported_;
};

}  // namespace cultivar
