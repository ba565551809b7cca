#pragma once

#include <cstdint>
#include <string_view>

#include "protocol/log.capnp.h"
#include "protocol/record.h"

/// What a store holds, for those that read it through Redis and those that read Redis's files.
namespace cultivar::layout {

constexpr std::string_view kFormat = "2";
constexpr std::string_view kFormatKey = "{cultivar}:format";
constexpr std::string_view kEpochKey = "{cultivar}:epoch";
constexpr std::string_view kLogKey = "{cultivar}:log";
constexpr std::string_view kBlobsKey = "{cultivar}:blobs";
/// How many entries are read at a time.
constexpr std::uint64_t kPageSize = 2000;

/// Throws PermanentlyUnavailable unless this version can read it.
inline void check_format(std::string_view format) {
  if (format == kFormat) return;
  throw PermanentlyUnavailable{
      "the store has format {}, and this Cultivar reads format {}; use the version that wrote it",
      format, kFormat};
}

/// The entry that the log has at this position. Throws Malformed.
inline Record<Entry> entry_in(std::string_view bytes, std::uint64_t position) {
  try {
    return Record<Entry>::unpack(bytes);
  } catch (const Malformed&) {
    throw Malformed{"entry {} of the store's log is damaged; restore the store from a copy",
                    position};
  }
}

inline PermanentlyUnavailable lack_of_blob(std::string_view hash) {
  return PermanentlyUnavailable{
      "the store's blob {} is missing or damaged; restore the store from a copy", hash};
}

}  // namespace cultivar::layout
