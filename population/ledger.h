#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "population/population.h"
#include "support/hash.h"

namespace cultivar {

/// What the store appends in one step: all of it, or none.
struct Batch {
  std::vector<Record<Entry>> entries;
  std::map<std::string, std::string> blobs;  ///< By hash.

  [[nodiscard]] bool empty() const { return entries.empty() && blobs.empty(); }
};

/// The population, and the changes to it that have not reached the store yet.
class Ledger {
 public:
  explicit Ledger(Population population) : population_{std::move(population)} {}

  [[nodiscard]] const Population& population() const { return population_; }

  /// Returns the hash by which an entry of the same batch can name the record. Throws Malformed
  /// for one that could not be read again, as a part of a damaged message may be, since an entry
  /// that named it would take effect only in part.
  template <typename T>
  std::string keep(const Record<T>& record) {
    std::string bytes = record.bytes();
    Record<T>::parse(bytes);
    std::string hash = content_hash(bytes);
    batch_.blobs.emplace(hash, std::move(bytes));
    return hash;
  }

  /// Takes effect on the population at once.
  void record(Record<Entry> entry) {
    population_.apply(*entry, [&](const std::string& hash) { return batch_.blobs.at(hash); });
    batch_.entries.push_back(std::move(entry));
  }

  [[nodiscard]] Batch take_batch() { return std::exchange(batch_, {}); }

 private:
  Population population_;
  Batch batch_;
};

}  // namespace cultivar
