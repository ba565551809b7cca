#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "population/ledger.h"
#include "population/store/redis.h"

namespace cultivar {

/// The log and its blobs in Redis. Any number may read it; only the last to claim it may append.
/// Every function throws Unavailable.
class Store final : public Archive {
 public:
  /// Throws PermanentlyUnavailable if the store has a format that this version cannot read.
  explicit Store(RedisAddress address);

  std::vector<Record<Entry>> entries(std::uint64_t from) override;
  std::string blob(const std::string& hash) override;

  /// Empty if the store has no such blob.
  std::optional<std::string> find_blob(const std::string& hash);

  /// Begins a new epoch, which deposes any other broker.
  void claim();

  /// After Unavailable, the batch is either all there or not at all, and appending it again stores
  /// it once. Throws PermanentlyUnavailable once deposed, even for an empty batch.
  void append(const Batch& batch);

  /// A warning for each setting of Redis's that could lose what it has acknowledged.
  std::vector<std::string> hazards();

  struct Memory {
    double used_bytes = NAN;
    double limit_bytes = NAN;
  };
  /// NaN for what Redis will not say, or has no limit on. It does not throw.
  Memory memory();

  /// Of the log, in entries, once it is claimed.
  [[nodiscard]] std::uint64_t length() const { return length_; }

 private:
  Redis redis_;
  std::string epoch_;
  std::uint64_t length_ = 0;
};

}  // namespace cultivar
