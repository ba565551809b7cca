#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "protocol/evaluate.capnp.h"
#include "protocol/record.h"

namespace cultivar {

/// What recent screens found, by a hash of their task, settings and machine code. Any thread.
class KnownScreens {
 public:
  /// Keeps it only if it passed on every workload.
  void add(const std::string& key, Measurement::Reader found) {
    bool is_whole = found.getVerdict() == Verdict::PASS;
    for (const Timing::Reader timing : found.getWorkloads()) is_whole &= timing.getSamples() > 0;
    const std::scoped_lock lock{mutex_};
    if (known_.size() == kMostKept) known_.clear();
    if (is_whole) known_.insert_or_assign(key, Record<Measurement>{found});
  }

  /// As the screen of this other variant.
  std::optional<Record<Evaluation>> find(const std::string& key, std::uint64_t variant) {
    const std::scoped_lock lock{mutex_};
    const auto known = known_.find(key);
    if (known == known_.end()) return std::nullopt;
    return Record<Evaluation>::build([&](Evaluation::Builder evaluation) {
      evaluation.initMeasurements(1).setWithCaveats(0, *known->second);
      evaluation.getMeasurements()[0].setVariant(variant);
    });
  }

  void clear() {
    const std::scoped_lock lock{mutex_};
    known_.clear();
  }

 private:
  static constexpr std::size_t kMostKept = 2048;

  std::mutex mutex_;
  std::map<std::string, Record<Measurement>> known_;
};

}  // namespace cultivar
