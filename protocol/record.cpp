#include "protocol/record.h"

#include <capnp/serialize-packed.h>
#include <capnp/serialize.h>

#include <cstdint>
#include <cstring>

namespace cultivar::detail {
namespace {

constexpr std::size_t kWordBytes = sizeof(capnp::word);
/// Two bytes of a packed message can stand for so many words of zeros.
constexpr std::size_t kMostWordsPerPackedByte = 128;

/// Copying walks a message twice. More than that is a small message posing as a large one.
capnp::ReaderOptions limits_for(std::size_t words) {
  return {.traversalLimitInWords = (4 * words) + 64};
}

Words copy_of(capnp::AnyStruct::Reader root, std::size_t size) {
  // Under Clang a capnp::word cannot be copied, which make_shared needs.
  const auto zeros = std::make_shared<std::uint64_t[]>(size);
  const std::shared_ptr<capnp::word[]> words{zeros, reinterpret_cast<capnp::word*>(zeros.get())};
  capnp::FlatMessageBuilder builder{kj::arrayPtr(words.get(), size)};
  builder.getRoot<capnp::AnyPointer>().setAs<capnp::AnyStruct>(root);
  return {words, size};
}

/// Holds the message to the limit for its own flat size, so that what is let in can be read again
/// once stored. Padding or packing would otherwise hide a huge list of empty elements.
template <typename Reader, typename... Source>
Words checked_copy_of(Source&&... source) try {
  Reader message{std::forward<Source>(source)...};
  const std::size_t size = message.template getRoot<capnp::AnyStruct>().totalSize().wordCount + 1;
  std::vector<kj::ArrayPtr<const capnp::word>> segments;
  while (message.getSegment(segments.size()).size() > 0)
    segments.push_back(message.getSegment(segments.size()));
  capnp::SegmentArrayMessageReader limited{{segments.data(), segments.size()}, limits_for(size)};
  return copy_of(limited.getRoot<capnp::AnyStruct>(), size);
} catch (const kj::Exception& error) {
  throw Malformed{"a record is damaged: {}", error.getDescription().cStr()};
}

}  // namespace

Words flatten(capnp::AnyStruct::Reader root) {
  return copy_of(root, root.totalSize().wordCount + 1);
}

Words parse_words(std::string_view bytes) {
  if (bytes.empty() || bytes.size() % kWordBytes != 0) {
    throw Malformed{"{} bytes are not a Cultivar record", bytes.size()};
  }
  auto aligned = kj::heapArray<capnp::word>(bytes.size() / kWordBytes);
  std::memcpy(static_cast<void*>(aligned.begin()), bytes.data(), bytes.size());
  return checked_copy_of<capnp::FlatArrayMessageReader>(aligned, limits_for(aligned.size()));
}

Words unpack_words(std::string_view bytes) {
  kj::ArrayInputStream input{kj::arrayPtr(bytes.data(), bytes.size()).asBytes()};
  std::array<capnp::word, 256> scratch;
  return checked_copy_of<capnp::PackedMessageReader>(
      input, limits_for(bytes.size() * kMostWordsPerPackedByte),
      kj::arrayPtr(scratch.data(), scratch.size()));
}

std::string serialize_words(const Words& words) {
  const kj::ArrayPtr<const capnp::word> segment{words.data.get(), words.size};
  const kj::Array<capnp::word> flat = capnp::messageToFlatArray(kj::arrayPtr(&segment, 1));
  return {flat.asChars().begin(), flat.asChars().size()};
}

std::string pack_words(const Words& words) {
  const kj::ArrayPtr<const capnp::word> segment{words.data.get(), words.size};
  kj::VectorOutputStream output{(words.size + 4) * (kWordBytes + 2)};
  capnp::writePackedMessage(output, kj::arrayPtr(&segment, 1));
  return {output.getArray().asChars().begin(), output.getArray().size()};
}

}  // namespace cultivar::detail
