#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace cultivar {

/// BLAKE2b-256 of the bytes, as 64 hexadecimal digits.
std::string content_hash(std::string_view bytes);

/// SHA-256 of the bytes, where another program asks for that.
std::string sha256_in_base64(std::string_view bytes);

/// A number from the system's secure generator, which no candidate can predict.
std::uint64_t secret_number();

}  // namespace cultivar
