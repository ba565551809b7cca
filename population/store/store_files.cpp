#include "population/store/store_files.h"

#include <ranges>

#include "population/store/store_layout.h"
#include "support/hash.h"
#include "support/text.h"

namespace cultivar {

StoreFiles::StoreFiles(const fs::path& folder) {
  for (const fs::path& path : AppendOnlyFile::all_in(folder)) {
    AppendOnlyFile& file = files_.emplace_back(path);
    if (torn_bytes_ > 0) files_[files_.size() - 2].refuse_as_damaged();
    torn_bytes_ =
        file.size() - file.scan([&](const auto& command) { return index(file, command); });
  }
}

bool StoreFiles::index(AppendOnlyFile& file, const AppendOnlyFile::Words& command) {
  if (command.size() < 2) return false;
  const std::string name = lower_case(file.read(command[0]));
  const std::string key{file.read(command[1])};
  if (name == "select") return key == "0";
  // SET and HMSET are how Redis puts the same, if someone has it rewrite its files.
  if (key == layout::kEpochKey) return name == "incr" || name == "set";
  if (key == layout::kFormatKey && (name == "setnx" || name == "set") && command.size() == 3) {
    layout::check_format(file.read(command[2]));
    return true;
  }
  if (key == layout::kLogKey && name == "rpush") {
    for (const AppendOnlyFile::Span entry : command | std::views::drop(2))
      entries_.push_back({&file, entry});
    return true;
  }
  if (key != layout::kBlobsKey || (name != "hsetnx" && name != "hmset")) return false;
  for (std::size_t i = 2; i + 1 < command.size(); i += 2)
    blobs_.try_emplace(std::string{file.read(command[i])}, Place{&file, command[i + 1]});
  return true;
}

std::vector<Record<Entry>> StoreFiles::entries(std::uint64_t from) {
  std::vector<Record<Entry>> page;
  for (std::uint64_t i = from; i < entries_.size() && page.size() < layout::kPageSize; ++i)
    page.push_back(layout::entry_in(entries_[i].read(), i));
  return page;
}

std::string StoreFiles::blob(const std::string& hash) {
  if (const auto found = blobs_.find(hash); found != blobs_.end()) {
    std::string bytes{found->second.read()};
    if (content_hash(bytes) == hash) return bytes;
  }
  throw layout::lack_of_blob(hash);
}

std::string StoreFiles::torn_write() const {
  if (torn_bytes_ == 0) return "";
  return fmt::format("{} ends in a torn write of {}, as a crash or a power cut leaves",
                     files_.back().path().string(), counted(torn_bytes_, "byte"));
}

void StoreFiles::drop_torn_write() const {
  if (torn_bytes_ == 0) return;
  const AppendOnlyFile& last = files_.back();
  std::error_code error;
  fs::resize_file(last.path(), last.size() - torn_bytes_, error);
  if (error) {
    throw Unavailable{"cannot cut the torn write off {}: {}; check its permissions and its disk",
                      last.path().string(), error.message()};
  }
}

}  // namespace cultivar
