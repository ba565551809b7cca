#pragma once

#include <capnp/blob.h>
#include <capnp/list.h>
#include <fmt/format.h>

#include <string>
#include <string_view>
#include <vector>

/// Between a record's fields and the standard library's types.
namespace cultivar {

inline std::string_view view(capnp::Text::Reader text) { return {text.begin(), text.size()}; }
inline std::string str(capnp::Text::Reader text) { return std::string{view(text)}; }

inline std::string_view view(capnp::Data::Reader data) {
  return {data.asChars().begin(), data.size()};
}
inline capnp::Data::Reader as_data(std::string_view bytes) {
  return kj::arrayPtr(bytes.data(), bytes.size()).asBytes();
}

/// A list of numbers as a vector.
template <typename List>
auto to_vector(const List& list) {
  std::vector<decltype(list[0])> values;
  values.reserve(list.size());
  for (const auto value : list) values.push_back(value);
  return values;
}

inline std::vector<std::string> to_strings(capnp::List<capnp::Text>::Reader list) {
  std::vector<std::string> values;
  values.reserve(list.size());
  for (const auto value : list) values.push_back(str(value));
  return values;
}

/// Fills a list that was made with room for `values`: numbers, strings or records.
///
///     fill(job.initTraps(traps.size()), traps);
template <typename ListBuilder, typename Values>
void fill(ListBuilder list, const Values& values) {
  unsigned index = 0;
  for (const auto& value : values) {
    if constexpr (requires { list.setWithCaveats(index, *value); }) {
      list.setWithCaveats(index++, *value);
    } else {
      list.set(index++, value);
    }
  }
}

}  // namespace cultivar

template <>
struct fmt::formatter<capnp::Text::Reader> : fmt::formatter<fmt::string_view> {
  template <typename Context>
  auto format(capnp::Text::Reader text, Context& context) const {
    return fmt::formatter<fmt::string_view>::format({text.begin(), text.size()}, context);
  }
};
