#pragma once

#include <capnp/any.h>
#include <capnp/message.h>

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
using Words = std::shared_ptr<const std::vector<capnp::word>>;

Words flatten(capnp::AnyStruct::Reader root);
Words parse_words(std::string_view bytes);
std::string serialize_words(const Words& words);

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
    capnp::MallocMessageBuilder message;
    fill(message.initRoot<T>());
    return Record{message.getRoot<T>().asReader()};
  }

  /// Reads what `bytes()` wrote, from any source. Throws Malformed. A field that holds the wrong
  /// kind of pointer throws kj::Exception, a std::exception, when it is read.
  static Record parse(std::string_view bytes) {
    Record record;
    record.words_ = detail::parse_words(bytes);
    record.reader_ = root_of(record.words_);
    return record;
  }

  /// A changed copy.
  template <std::invocable<Builder> Change>
  [[nodiscard]] Record with(const Change& change) const {
    capnp::MallocMessageBuilder message;
    message.setRoot(reader_);
    change(message.getRoot<T>());
    return Record{message.getRoot<T>().asReader()};
  }

  /// Cap'n Proto's standard serialisation.
  [[nodiscard]] std::string bytes() const {
    return detail::serialize_words(words_ ? words_ : detail::flatten(reader_));
  }

  Reader operator*() const { return reader_; }
  const Reader* operator->() const { return &reader_; }

  bool operator==(const Record& other) const {
    return capnp::AnyStruct::Reader{reader_}.equals(other.reader_) == capnp::Equality::EQUAL;
  }

 private:
  static Reader root_of(const detail::Words& words) {
    return capnp::readMessageUnchecked<T>(words->data());
  }

  detail::Words words_;
  Reader reader_;
};

}  // namespace cultivar
