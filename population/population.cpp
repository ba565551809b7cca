#include "population/population.h"

#include <future>
#include <mutex>

namespace cultivar {

Population Population::replay(Archive& archive) {
  std::mutex turn;
  const BlobReader blobs = [&](const std::string& hash) {
    const std::scoped_lock lock{turn};
    return archive.blob(hash);
  };
  const auto read = [&](std::uint64_t from) {
    const std::scoped_lock lock{turn};
    return archive.entries(from);
  };
  Population population;
  std::uint64_t position = 0;
  for (auto page = read(0); !page.empty();) {
    position += page.size();
    // Reading a page takes about as long as folding one.
    auto next = std::async(std::launch::async, read, position);
    for (const Record<Entry>& entry : page) population.apply(*entry, blobs);
    page = next.get();
  }
  return population;
}

void Population::apply(Entry::Reader entry, const BlobReader& blobs) {
  if (entry.isOpened() && entry.getSearch() > searches_.size()) searches_.emplace_back();
  if (entry.getSearch() < 1 || entry.getSearch() > searches_.size()) {
    throw PermanentlyUnavailable{
        "the store's log has lost its earlier entries; restore Redis from a copy, or use a new "
        "store"};
  }
  if (entry.isBorn()) last_variant_ = entry.getBorn().getId();
  searches_.at(entry.getSearch() - 1).apply(entry, blobs);
}

}  // namespace cultivar
