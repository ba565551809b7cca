#pragma once

#include <sys/types.h>

#include <span>
#include <string_view>
#include <vector>

#include "support/descriptor.h"

/// `send` and `recv` on a Unix socket, with up to 16 descriptors beside the bytes.
namespace cultivar {

/// Two joined sockets that keep messages apart. Throws Unavailable.
std::pair<Descriptor, Descriptor> make_packet_sockets();

ssize_t send_with(const Descriptor& socket, std::string_view bytes,
                  const std::vector<int>& descriptors, int flags = 0);

/// Appends to `descriptors`.
ssize_t receive_with(const Descriptor& socket, std::span<char> bytes,
                     std::vector<Descriptor>& descriptors, int flags = 0);

}  // namespace cultivar
