#include "protocol/record.h"

#include <capnp/serialize.h>

#include <array>
#include <cstring>

namespace cultivar::detail {

Words flatten(capnp::AnyStruct::Reader root) {
  const std::size_t size = root.totalSize().wordCount + 1;
  auto words = std::make_shared<std::vector<capnp::word>>(size);
  capnp::FlatMessageBuilder builder{kj::arrayPtr(words->data(), size)};
  builder.getRoot<capnp::AnyPointer>().setAs<capnp::AnyStruct>(root);
  return words;
}

Words parse_words(std::string_view bytes) {
  if (bytes.empty() || bytes.size() % sizeof(capnp::word) != 0) {
    throw Malformed{"{} bytes are not a Cultivar record", bytes.size()};
  }
  std::vector<capnp::word> aligned(bytes.size() / sizeof(capnp::word));
  std::memcpy(static_cast<void*>(aligned.data()), bytes.data(), bytes.size());
  try {
    // Copying walks the message twice. More than that is a small message posing as a large one.
    const capnp::ReaderOptions options{.traversalLimitInWords = (4 * aligned.size()) + 64};
    capnp::FlatArrayMessageReader reader{kj::arrayPtr(aligned.data(), aligned.size()), options};
    return flatten(reader.getRoot<capnp::AnyStruct>());
  } catch (const kj::Exception& error) {
    throw Malformed{"a record is damaged: {}", error.getDescription().cStr()};
  }
}

std::string serialize_words(const Words& words) {
  const std::array<kj::ArrayPtr<const capnp::word>, 1> segments{
      kj::arrayPtr(words->data(), words->size())};
  const auto flat = capnp::messageToFlatArray(kj::arrayPtr(segments.data(), segments.size()));
  return {flat.asChars().begin(), flat.asChars().size()};
}

}  // namespace cultivar::detail
