#include "support/hash.h"

#include <sodium.h>

#include <array>

#include "support/error.h"

namespace cultivar {
namespace {

void start_sodium() {
  static const int status = sodium_init();
  if (status < 0) throw Unavailable{"libsodium cannot start; check that /dev/urandom is readable"};
}

}  // namespace

std::string content_hash(std::string_view bytes) {
  start_sodium();
  std::array<unsigned char, crypto_generichash_BYTES> digest{};
  crypto_generichash(digest.data(), digest.size(),
                     reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), nullptr,
                     0);
  std::array<char, (2 * crypto_generichash_BYTES) + 1> hex{};
  return sodium_bin2hex(hex.data(), hex.size(), digest.data(), digest.size());
}

std::string sha256_in_base64(std::string_view bytes) {
  start_sodium();
  std::array<unsigned char, crypto_hash_sha256_BYTES> digest{};
  crypto_hash_sha256(digest.data(), reinterpret_cast<const unsigned char*>(bytes.data()),
                     bytes.size());
  std::array<char, 2 * digest.size()> text{};
  return sodium_bin2base64(text.data(), text.size(), digest.data(), digest.size(),
                           sodium_base64_VARIANT_ORIGINAL);
}

std::uint64_t secret_number() {
  start_sodium();
  std::uint64_t number = 0;
  randombytes_buf(&number, sizeof number);
  return number;
}

}  // namespace cultivar
