#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace cultivar {

/// BLAKE2b-256 of the bytes, as 64 hexadecimal digits.
std::string content_hash(std::string_view bytes);

/// A number from the system's secure generator, which no candidate can predict.
std::uint64_t secret_number();

}  // namespace cultivar
