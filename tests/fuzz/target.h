#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "protocol/record.h"
#include "support/error.h"

/// The parsers that we wrote, each with what must hold of it on any bytes.
namespace cultivar::fuzz {

struct Parser {
  std::string name;
  /// Whether the parser made something of the input. Any exception is a finding.
  bool (*reads)(std::string_view input);
  /// The seeds. An input that once found a fault joins one list or the other.
  std::vector<std::string> good;
  std::vector<std::string> bad;
};

std::vector<Parser> kernel_parsers();
std::vector<Parser> task_parsers();
std::vector<Parser> service_parsers();

inline std::vector<Parser> all_parsers() {
  std::vector<Parser> all;
  for (const auto& some : {kernel_parsers(), task_parsers(), service_parsers()})
    all.insert(all.end(), some.begin(), some.end());
  return all;
}

inline void require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error{std::string{"it is not so that "} + promise};
}

/// What `parse` returns, or nothing if it throws the one error that it may.
template <typename Refusal = InputError, typename Parse>
auto unless_refused(const Parse& parse) -> std::optional<decltype(parse())> {
  try {
    return parse();
  } catch (const Refusal&) {
    return std::nullopt;
  }
}

template <typename T>
void require_storable(const Record<T>& record) {
  require(Record<T>::parse(record.bytes()) == record, "a stored record reads back equal");
  require(Record<T>::unpack(record.packed()) == record, "a packed record reads back equal");
}

/// One input as two texts, on either side of a line of `%%`.
inline std::pair<std::string_view, std::string_view> halves(std::string_view input) {
  constexpr std::string_view kDivider = "\n%%\n";
  const std::size_t at = input.find(kDivider);
  if (at == std::string_view::npos) return {input, input.substr(input.size())};
  return {input.substr(0, at), input.substr(at + kDivider.size())};
}

}  // namespace cultivar::fuzz
