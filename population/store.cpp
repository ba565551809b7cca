#include "population/store.h"

#include <algorithm>

namespace cultivar {
namespace {

constexpr std::string_view kFormat = "1";
constexpr std::string_view kFormatKey = "{cultivar}:format";
constexpr std::string_view kEpochKey = "{cultivar}:epoch";
constexpr std::string_view kLogKey = "{cultivar}:log";
constexpr std::string_view kBlobsKey = "{cultivar}:blobs";
constexpr std::uint64_t kPageSize = 2000;

/// The arguments are the epoch, the number of blobs, each blob's hash and bytes, then the entries.
constexpr std::string_view kAppend = R"(
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
local entries = 3 + 2 * tonumber(ARGV[2])
for i = 3, entries - 1, 2 do redis.call('HSETNX', KEYS[2], ARGV[i], ARGV[i + 1]) end
for i = entries, #ARGV do redis.call('RPUSH', KEYS[3], ARGV[i]) end
return 1
)";

}  // namespace

Store::Store(RedisAddress address) : redis_{std::move(address)} {
  const std::vector<std::string> format = redis_.command({"GET", kFormatKey});
  if (!format.empty() && format[0] != kFormat) {
    throw PermanentlyUnavailable{
        "the store has format {}, and this Cultivar reads format {}; use the version that wrote it",
        format[0], kFormat};
  }
}

std::vector<Record<Entry>> Store::entries(std::uint64_t from) {
  std::vector<Record<Entry>> page;
  for (const std::string& bytes : redis_.command(
           {"LRANGE", kLogKey, std::to_string(from), std::to_string(from + kPageSize - 1)})) {
    page.push_back(Record<Entry>::parse(bytes));
  }
  return page;
}

std::optional<std::string> Store::find_blob(const std::string& hash) {
  std::vector<std::string> found = redis_.command({"HGET", kBlobsKey, hash});
  if (found.empty() || content_hash(found[0]) != hash) return std::nullopt;
  return std::move(found[0]);
}

std::string Store::blob(const std::string& hash) {
  if (auto found = find_blob(hash)) return std::move(*found);
  throw PermanentlyUnavailable{
      "the store's blob {} is missing or damaged; restore the store from a copy", hash};
}

void Store::claim() {
  redis_.command({"SETNX", kFormatKey, kFormat});
  epoch_ = redis_.command({"INCR", kEpochKey}).at(0);
}

void Store::append(const Batch& batch) {
  if (batch.entries.empty() && batch.blobs.empty()) return;
  const std::string blob_count = std::to_string(batch.blobs.size());
  std::vector<std::string_view> command{"EVAL",    kAppend, "3",    kEpochKey,
                                        kBlobsKey, kLogKey, epoch_, blob_count};
  for (const auto& [hash, bytes] : batch.blobs) command.insert(command.end(), {hash, bytes});
  std::vector<std::string> entries(batch.entries.size());
  std::ranges::transform(batch.entries, entries.begin(), &Record<Entry>::bytes);
  command.insert(command.end(), entries.begin(), entries.end());
  if (redis_.command(command).at(0) != "1") {
    throw PermanentlyUnavailable{
        "another broker has claimed Redis at {}, or it has lost its data; give each broker a "
        "database of its own, with appendonly on",
        redis_.address().describe()};
  }
}

}  // namespace cultivar
