#pragma once

#include <sys/types.h>

#include <span>
#include <string_view>
#include <vector>

#include "support/descriptor.h"

/// `send` and `recv` on a Unix socket, with descriptors beside the bytes.
namespace cultivar {

/// No more go with one message.
constexpr std::size_t kMostDescriptors = 64;

/// Two joined sockets of this type. Throws Unavailable.
std::pair<Descriptor, Descriptor> make_socket_pair(int type);
/// Two that keep messages apart.
std::pair<Descriptor, Descriptor> make_packet_sockets();

ssize_t send_with(const Descriptor& socket, std::string_view bytes,
                  const std::vector<int>& descriptors, int flags = 0);

/// Appends to `descriptors`.
ssize_t receive_with(const Descriptor& socket, std::span<char> bytes,
                     std::vector<Descriptor>& descriptors, int flags = 0);

/// From now on, each message to this socket names the process that sent it.
void name_senders(const Descriptor& socket);
/// That process, as this one numbers it, for a message that is waiting. Zero if there is none.
pid_t sender_of_next(const Descriptor& socket);

}  // namespace cultivar
