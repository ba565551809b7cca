#include "population/population.h"

#include <algorithm>
#include <future>
#include <mutex>

namespace cultivar {
namespace {

/// Searches with the same skills keep one copy of them, however many tasks there are.
void share_library(Search& search, const std::deque<Search>& all) {
  const auto twin = std::ranges::find_if(all, [&](const Search& other) {
    return &other != &search && !other.is_removed &&
           other.plan->getLibrary() == search.plan->getLibrary();
  });
  if (twin != all.end()) search.library = twin->library;
}

/// A search that is resumed gets another chance with its models, whatever they did for those in its
/// pool that have ended.
void forget_streaks_in_pool(const Search& resumed, std::deque<Search>& all) {
  for (Search& other : all) {
    if (!other.streaks.empty() && !other.is_active() &&
        other.plan->getPool() == resumed.plan->getPool())
      other.streaks.clear();
  }
}

}  // namespace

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
  Search& search = searches_.at(entry.getSearch() - 1);
  const bool is_resumed = entry.isPlanned() && search.plan->hasSettings();
  search.apply(entry, blobs);
  if (!entry.isPlanned()) return;
  share_library(search, searches_);
  if (is_resumed) forget_streaks_in_pool(search, searches_);
}

}  // namespace cultivar
