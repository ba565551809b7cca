#include "population/store/store.h"

#include <algorithm>
#include <array>

#include "population/store/store_layout.h"
#include "support/text.h"

namespace cultivar {
namespace {

using namespace layout;

constexpr std::string_view kClaim = R"(
redis.call('SETNX', KEYS[1], ARGV[1])
return {redis.call('INCR', KEYS[2]), redis.call('LLEN', KEYS[3])}
)";

/// The arguments are the epoch, the log's length, the number of blobs, each blob's hash and bytes,
/// then the entries.
constexpr std::string_view kAppend = R"(
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 'deposed' end
local entries = 4 + 2 * tonumber(ARGV[3])
local beyond = redis.call('LLEN', KEYS[3]) - tonumber(ARGV[2])
if beyond ~= 0 then return beyond == #ARGV + 1 - entries and 'stored' or 'lost' end
for i = 4, entries - 1, 2 do redis.call('HSETNX', KEYS[2], ARGV[i], ARGV[i + 1]) end
for i = entries, #ARGV, 1000 do
  redis.call('RPUSH', KEYS[3], unpack(ARGV, i, math.min(i + 999, #ARGV)))
end
return 'stored'
)";

}  // namespace

Store::Store(RedisAddress address) : redis_{std::move(address)} {
  const std::vector<std::string> format = redis_.command({"GET", kFormatKey});
  if (!format.empty()) check_format(format[0]);
}

std::vector<Record<Entry>> Store::entries(std::uint64_t from) {
  std::vector<Record<Entry>> page;
  for (const std::string& bytes : redis_.command(
           {"LRANGE", kLogKey, std::to_string(from), std::to_string(from + kPageSize - 1)})) {
    page.push_back(entry_in(bytes, from + page.size()));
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
  throw lack_of_blob(hash);
}

void Store::claim() {
  const std::vector<std::string> claimed =
      redis_.command({"EVAL", kClaim, "3", kFormatKey, kEpochKey, kLogKey, kFormat});
  epoch_ = claimed.at(0);
  length_ = std::stoull(claimed.at(1));
}

void Store::append(const Batch& batch) {
  const std::string length = std::to_string(length_);
  const std::string blob_count = std::to_string(batch.blobs.size());
  std::vector<std::string_view> command{"EVAL",  kAppend, "3",    kEpochKey, kBlobsKey,
                                        kLogKey, epoch_,  length, blob_count};
  for (const auto& [hash, bytes] : batch.blobs) command.insert(command.end(), {hash, bytes});
  std::vector<std::string> entries(batch.entries.size());
  std::ranges::transform(batch.entries, entries.begin(), &Record<Entry>::packed);
  command.insert(command.end(), entries.begin(), entries.end());
  const std::string outcome = redis_.command(command).at(0);
  if (outcome == "deposed") {
    throw PermanentlyUnavailable{
        "another broker has claimed Redis at {}, or it has lost its data; give each broker a "
        "database of its own, with appendonly on",
        redis_.address().describe()};
  }
  if (outcome == "lost") {
    throw PermanentlyUnavailable{
        "Redis at {} has lost entries that it had acknowledged; set appendfsync always, then start "
        "the broker and its workers again",
        redis_.address().describe()};
  }
  length_ += entries.size();
}

std::vector<std::string> Store::hazards() {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 3> kSafe{
      {{"appendonly", "yes"}, {"appendfsync", "always"}, {"maxmemory-policy", "noeviction"}}};
  std::vector<std::string> found;
  try {
    for (const auto& [name, safe] : kSafe) {
      const std::vector<std::string> set = redis_.command({"CONFIG", "GET", name});
      if (set.size() != 2 || set[1] == safe) continue;
      found.push_back(fmt::format("Redis at {} has {} {}, so it can lose results; set it to {}",
                                  redis_.address().describe(), name, set[1], safe));
    }
  } catch (const Unavailable&) {
    return {};  // An ACL need not allow CONFIG.
  }
  return found;
}

Store::Memory Store::memory() {
  Memory memory;
  try {
    const std::string info = join(redis_.command({"INFO", "memory"}), "\n");
    for (const std::string_view line : split(info, '\n')) {
      const double bytes = parse_number(trim(line.substr(line.find(':') + 1))).value_or(NAN);
      if (line.starts_with("used_memory:")) memory.used_bytes = bytes;
      if (line.starts_with("maxmemory:") && bytes > 0) memory.limit_bytes = bytes;
    }
  } catch (const Unavailable&) {
    return {};  // An ACL need not allow INFO.
  }
  return memory;
}

}  // namespace cultivar
