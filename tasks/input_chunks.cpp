#include "tasks/input_chunks.h"

#include <algorithm>
#include <fstream>
#include <ranges>

#include "support/error.h"
#include "support/hash.h"

namespace cultivar {
namespace {

constexpr std::uint64_t kPieceBytes = std::uint64_t{4} << 20;
/// The store keeps them in memory.
constexpr std::uint64_t kMostBytes = std::uint64_t{1} << 30;

}  // namespace

std::string InputChunks::Extent::read() const {
  std::string piece(bytes, '\0');
  std::ifstream stream{file, std::ios::binary};
  if (stream.seekg(static_cast<std::streamoff>(offset)).read(piece.data(), std::ssize(piece)))
    return piece;
  throw InputError{"cannot read a stored input from {}; put the whole file back", file.string()};
}

std::vector<std::string> InputChunks::add(const fs::path& file, std::uint64_t offset,
                                          std::uint64_t bytes) {
  std::vector<std::string> hashes;
  for (std::uint64_t done = 0; done < bytes; done += kPieceBytes) {
    if (std::max(bytes, bytes_) > kMostBytes) {
      throw InputError{"{}: the task's stored inputs are over the limit of {} GiB; keep fewer",
                       file.string(), kMostBytes >> 30};
    }
    const Extent extent{file, offset + done, std::min(kPieceBytes, bytes - done)};
    hashes.push_back(content_hash(extent.read()));
    if (extents_.emplace(hashes.back(), extent).second) bytes_ += extent.bytes;
  }
  return hashes;
}

std::vector<std::string> InputChunks::add(std::string_view bytes) {
  std::vector<std::string> hashes;
  for (std::size_t done = 0; done < bytes.size(); done += kPieceBytes) {
    hashes.push_back(content_hash(bytes.substr(done, kPieceBytes)));
    held_.emplace(hashes.back(), bytes.substr(done, kPieceBytes));
  }
  return hashes;
}

void InputChunks::add_missing(std::string why) {
  if (missing_.empty()) missing_ = std::move(why);
}

std::string InputChunks::read(const std::string& hash) const {
  return held_.contains(hash) ? held_.at(hash) : extents_.at(hash).read();
}

std::vector<std::string> InputChunks::hashes() const {
  const auto keys = std::views::keys(extents_);
  std::vector<std::string> all{keys.begin(), keys.end()};
  std::ranges::copy(std::views::keys(held_), std::back_inserter(all));
  return all;
}

}  // namespace cultivar
