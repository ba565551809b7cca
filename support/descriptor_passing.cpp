#include "support/descriptor_passing.h"

#include <sys/socket.h>

#include <array>
#include <cstring>

#include "support/error.h"

namespace cultivar {
namespace {

struct alignas(cmsghdr) Control
    : std::array<char, CMSG_SPACE(sizeof(ucred)) + CMSG_SPACE(kMostDescriptors * sizeof(int))> {};

}  // namespace

std::pair<Descriptor, Descriptor> make_socket_pair(int type) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw Unavailable{"cannot open a socket pair: {}; raise the open-file limit", system_message()};
  }
  return {Descriptor{ends[0]}, Descriptor{ends[1]}};
}

std::pair<Descriptor, Descriptor> make_packet_sockets() { return make_socket_pair(SOCK_SEQPACKET); }

ssize_t send_with(const Descriptor& socket, std::string_view bytes,
                  const std::vector<int>& descriptors, int flags) {
  iovec part{const_cast<char*>(bytes.data()), bytes.size()};
  msghdr message{.msg_iov = &part, .msg_iovlen = 1};
  Control control{};
  if (!descriptors.empty()) {
    const std::size_t size = std::min(descriptors.size(), kMostDescriptors) * sizeof(int);
    message.msg_control = control.data();
    message.msg_controllen = CMSG_SPACE(size);
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    header->cmsg_len = CMSG_LEN(size);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(header), descriptors.data(), size);
  }
  return sendmsg(socket.get(), &message, flags | MSG_NOSIGNAL);
}

ssize_t receive_with(const Descriptor& socket, std::span<char> bytes,
                     std::vector<Descriptor>& descriptors, int flags) {
  iovec part{bytes.data(), bytes.size()};
  Control control{};
  msghdr message{.msg_iov = &part,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  const ssize_t count = recvmsg(socket.get(), &message, flags | MSG_CMSG_CLOEXEC);
  if (count <= 0) return count;
  for (cmsghdr* header = CMSG_FIRSTHDR(&message); header != nullptr;
       header = CMSG_NXTHDR(&message, header)) {
    if (header->cmsg_type != SCM_RIGHTS) continue;
    for (std::size_t at = 0; CMSG_LEN(at) < header->cmsg_len; at += sizeof(int)) {
      int number = -1;
      std::memcpy(&number, CMSG_DATA(header) + at, sizeof number);
      descriptors.emplace_back(number);
    }
  }
  return count;
}

void name_senders(const Descriptor& socket) {
  const int on = 1;
  setsockopt(socket.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
}

pid_t sender_of_next(const Descriptor& socket) {
  char byte = 0;
  iovec part{&byte, 1};
  Control control{};
  msghdr message{.msg_iov = &part,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = CMSG_SPACE(sizeof(ucred))};
  const ssize_t count = recvmsg(socket.get(), &message, MSG_PEEK | MSG_DONTWAIT);
  const cmsghdr* header = count > 0 ? CMSG_FIRSTHDR(&message) : nullptr;
  ucred sender{};
  if (header != nullptr && header->cmsg_type == SCM_CREDENTIALS)
    std::memcpy(&sender, CMSG_DATA(header), sizeof sender);
  return sender.pid;
}

}  // namespace cultivar
