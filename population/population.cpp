#include "population/population.h"

namespace cultivar {

Population Population::replay(Archive& archive) {
  const BlobReader blobs = [&](const std::string& hash) { return archive.blob(hash); };
  Population population;
  std::uint64_t position = 0;
  for (auto page = archive.entries(0); !page.empty(); page = archive.entries(position)) {
    for (const Record<Entry>& entry : page) population.apply(*entry, blobs);
    position += page.size();
  }
  return population;
}

void Population::apply(Entry::Reader entry, const BlobReader& blobs) {
  if (entry.isOpened() && entry.getSearch() > searches_.size()) searches_.emplace_back();
  if (entry.isBorn()) last_variant_ = entry.getBorn().getId();
  searches_.at(entry.getSearch() - 1).apply(entry, blobs);
}

}  // namespace cultivar
