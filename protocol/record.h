#pragma once

#include <capnp/any.h>
#include <capnp/message.h>

#include <array>
#include <concepts>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/error.h"

namespace cultivar {

/// Bytes that are not a well-formed record.
class Malformed : public Unavailable {
 public:
  using Unavailable::Unavailable;
};

namespace detail {

/// A validated struct as one flat segment, shared by all copies of its record.
struct Words {
  std::shared_ptr<const capnp::word[]> data;
  std::size_t size = 0;
};

/// A message under construction. A small one needs no allocation.
class Draft {
 public:
  capnp::MessageBuilder* operator->() { return &message_; }

 private:
  std::array<capnp::word, 256> first_{};
  capnp::MallocMessageBuilder message_{kj::arrayPtr(first_.data(), first_.size())};
};

Words flatten(capnp::AnyStruct::Reader root);
Words parse_words(std::string_view bytes);
Words unpack_words(std::string_view bytes);
std::string serialize_words(const Words& words);
std::string pack_words(const Words& words);

}  // namespace detail

/// An immutable Cap'n Proto struct as a value: cheap to copy, comparable, safe to share between
/// threads. Readers taken from it last as long as any copy of it does.
template <typename T>
class Record {
 public:
  using Reader = typename T::Reader;
  using Builder = typename T::Builder;

  /// Every field at its default.
  Record() = default;

  /// A deep copy.
  explicit Record(Reader source) : words_{detail::flatten(source)}, reader_{root_of(words_)} {}

  template <std::invocable<Builder> Fill>
  static Record build(const Fill& fill) {
    detail::Draft message;
    fill(message->initRoot<T>());
    return Record{message->getRoot<T>().asReader()};
  }

  /// Reads what `bytes()` wrote, from any source. Throws Malformed. A field that holds the wrong
  /// kind of pointer throws kj::Exception, a std::exception, when it is read.
  static Record parse(std::string_view bytes) { return Record{detail::parse_words(bytes)}; }
  /// Likewise, what `packed()` wrote.
  static Record unpack(std::string_view bytes) { return Record{detail::unpack_words(bytes)}; }

  /// A changed copy.
  template <std::invocable<Builder> Change>
  [[nodiscard]] Record with(const Change& change) const {
    detail::Draft message;
    message->setRoot(reader_);
    change(message->getRoot<T>());
    return Record{message->getRoot<T>().asReader()};
  }

  /// Cap'n Proto's standard serialisation.
  [[nodiscard]] std::string bytes() const { return detail::serialize_words(words()); }
  /// Its packed one, which leaves out zeros.
  [[nodiscard]] std::string packed() const { return detail::pack_words(words()); }

  Reader operator*() const { return reader_; }
  const Reader* operator->() const { return &reader_; }

  bool operator==(const Record& other) const {
    return capnp::AnyStruct::Reader{reader_}.equals(other.reader_) == capnp::Equality::EQUAL;
  }

 private:
  explicit Record(detail::Words words) : words_{std::move(words)}, reader_{root_of(words_)} {}

  [[nodiscard]] detail::Words words() const {
    return words_.data ? words_ : detail::flatten(reader_);
  }

  static Reader root_of(const detail::Words& words) {
    return capnp::readMessageUnchecked<T>(words.data.get());
  }

  detail::Words words_;
  Reader reader_;
};

}  // namespace cultivar
