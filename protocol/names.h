#pragma once

#include <capnp/schema.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

namespace cultivar {

/// "compileError" as "compile_error": how users see every name in a schema.
std::string snake_case(std::string_view camel);

namespace detail {
std::string enumerant_name(capnp::EnumSchema schema, std::uint16_t value);
std::uint16_t enumerant_named(capnp::EnumSchema schema, std::string_view name,
                              std::string_view what);
}  // namespace detail

template <typename Enum>
  requires std::is_enum_v<Enum>
std::string name_of(Enum value) {
  return detail::enumerant_name(capnp::Schema::from<Enum>(), static_cast<std::uint16_t>(value));
}

/// The inverse of name_of. Throws InputError: "unknown `what` 'name'; did you mean ...?"
template <typename Enum>
Enum parse_enum(std::string_view name, std::string_view what) {
  return static_cast<Enum>(detail::enumerant_named(capnp::Schema::from<Enum>(), name, what));
}

}  // namespace cultivar
