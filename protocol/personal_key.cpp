#include "protocol/personal_key.h"

#include "protocol/socket.h"
#include "support/error.h"
#include "support/hash.h"
#include "support/installation.h"
#include "support/private_folder.h"
#include "support/url.h"

namespace cultivar {
namespace {

/// A link replaces nothing, so commands that start together all get the first one's key.
void create_key(const fs::path& file) {
  const fs::path aside = fmt::format("{}.{:x}", file.string(), secret_number());
  write_file(aside, make_key() + "\n", fs::perms::owner_read | fs::perms::owner_write);
  std::error_code error;
  fs::create_hard_link(aside, file, error);
  fs::remove(aside);
  if (!fs::exists(file)) throw Unavailable{"cannot write {}: {}", file.string(), error.message()};
}

}  // namespace

std::optional<std::string> personal_key_for(const std::string& address) {
  constexpr std::string_view kTcp = "tcp://";
  constexpr std::string_view kRemedy = "make one with `cultivar keygen FILE` and pass --key FILE";
  if (!address.starts_with(kTcp) ||
      !is_loopback(address.substr(kTcp.size(), address.rfind(':') - kTcp.size()))) {
    return std::nullopt;
  }
  const fs::path data = data_folder();
  if (data.empty())
    throw InputError{"HOME is not set, so your own key has no place; set it, or {}", kRemedy};
  const fs::path file = data / "key";
  try {
    make_private_folder(data);
    if (!fs::exists(file)) create_key(file);
  } catch (const Unavailable& error) {
    throw Unavailable{"{}. To keep the key elsewhere, {}", error.what(), kRemedy};
  }
  return read_key(file);
}

}  // namespace cultivar
