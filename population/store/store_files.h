#pragma once

#include <deque>
#include <string>
#include <unordered_map>
#include <vector>

#include "population/population.h"
#include "population/store/append_only_file.h"

namespace cultivar {

/// The log and blobs in a private Redis's files, as they were when this was made. It needs no
/// server, lock or copy, so the folder may be in use or read-only. One thread at a time.
class StoreFiles final : public Archive {
 public:
  /// `folder` is Redis's. Throws PermanentlyUnavailable for any damage but a torn last write.
  explicit StoreFiles(const fs::path& folder);

  std::vector<Record<Entry>> entries(std::uint64_t from) override;
  std::string blob(const std::string& hash) override;

  /// Words for the user on the torn write that is left out. Empty if there is none.
  [[nodiscard]] std::string torn_write() const;
  /// Cuts it off its file. No Redis may be at work on the folder.
  void drop_torn_write() const;

 private:
  struct Place {
    AppendOnlyFile* file;
    AppendOnlyFile::Span span;

    [[nodiscard]] std::string_view read() const { return file->read(span); }
  };

  bool index(AppendOnlyFile& file, const AppendOnlyFile::Words& command);

  std::deque<AppendOnlyFile> files_;
  std::uint64_t torn_bytes_ = 0;  ///< At the end of the last of them.
  std::deque<Place> entries_;
  std::unordered_map<std::string, Place> blobs_;
};

}  // namespace cultivar
