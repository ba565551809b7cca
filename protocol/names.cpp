#include "protocol/names.h"

#include <vector>

#include "protocol/fields.h"
#include "support/error.h"
#include "support/text.h"

namespace cultivar {

std::string snake_case(std::string_view camel) {
  std::string snake;
  for (const char letter : camel) {
    if (letter >= 'A' && letter <= 'Z') snake += '_';
    snake += letter;
  }
  return lower_case(snake);
}

std::string detail::enumerant_name(capnp::EnumSchema schema, std::uint16_t value) {
  const auto all = schema.getEnumerants();
  if (value >= all.size()) return fmt::format("unknown_{}", value);
  return snake_case(view(all[value].getProto().getName()));
}

std::uint16_t detail::enumerant_named(capnp::EnumSchema schema, std::string_view name,
                                      std::string_view what) {
  std::vector<std::string> known;
  for (const auto enumerant : schema.getEnumerants()) {
    known.push_back(enumerant_name(schema, enumerant.getOrdinal()));
    if (known.back() == name) return enumerant.getOrdinal();
  }
  throw InputError{"unknown {} '{}'; {}", what, name, suggestion(name, known)};
}

}  // namespace cultivar
