#include "protocol/channel.h"

#include <poll.h>
#include <sched.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>

#include "support/descriptor_passing.h"

namespace cultivar {
namespace {

using Length = std::uint64_t;

constexpr Seconds kSendPatience{120};

/// Whether one of `events`, or a hang-up, came by the deadline.
bool await(const Descriptor& socket, short events, Instant deadline) {
  pollfd watched{socket.get(), events, 0};
  do {
    const double milliseconds = std::clamp((deadline - now()).count() * 1e3, 0.0, 60e3);
    if (poll(&watched, 1, static_cast<int>(std::ceil(milliseconds))) > 0) return true;
  } while (now() < deadline);
  return false;
}

bool transient(ssize_t count) { return count < 0 && (errno == EINTR || errno == EAGAIN); }

}  // namespace

Channel::Channel(Descriptor socket, std::size_t limit)
    : socket_{std::move(socket)}, limit_{limit} {}

std::pair<Descriptor, Descriptor> Channel::make_pair() { return make_socket_pair(SOCK_STREAM); }

Descriptor Channel::take_descriptor() {
  if (descriptors_.empty()) throw Malformed{"a message came without its descriptor"};
  Descriptor oldest = std::move(descriptors_.front());
  descriptors_.erase(descriptors_.begin());
  return oldest;
}

void Channel::send_bytes(std::string_view bytes, std::vector<int> descriptors) {
  const Length length = bytes.size();
  std::string frame(reinterpret_cast<const char*>(&length), sizeof length);
  frame += bytes;
  const Instant deadline = now() + kSendPatience;
  for (std::string_view rest = frame; !rest.empty();) {
    const ssize_t count = send_with(socket_, rest, descriptors, MSG_DONTWAIT);
    if (count >= 0) {
      descriptors.clear();
      rest.remove_prefix(static_cast<std::size_t>(count));
    } else if (!transient(count) || !await(socket_, POLLOUT, deadline)) {
      throw ChannelClosed{"the other process is not listening"};
    }
  }
}

bool Channel::read_until(std::size_t size, Instant deadline) {
  std::array<char, 1 << 16> chunk;
  while (received_.size() < size) {
    for (const Instant end = now() + vigil_; now() < end && !await(socket_, POLLIN, {});)
      sched_yield();
    if (!await(socket_, POLLIN, deadline)) return false;
    const ssize_t count = accepts_descriptors_
                              ? receive_with(socket_, chunk, descriptors_, MSG_DONTWAIT)
                              : recv(socket_.get(), chunk.data(), chunk.size(), MSG_DONTWAIT);
    if (transient(count)) continue;
    if (count <= 0) throw ChannelClosed{"the other process has ended"};
    received_.append(chunk.data(), static_cast<std::size_t>(count));
  }
  return true;
}

std::optional<std::string> Channel::receive_bytes(Seconds patience) {
  const Instant deadline = now() + patience;
  Length length = 0;
  if (!read_until(sizeof length, deadline)) return std::nullopt;
  std::memcpy(&length, received_.data(), sizeof length);
  if (length > limit_) throw Malformed{"a message of {} bytes is over the limit", length};
  if (!read_until(sizeof length + length, deadline)) return std::nullopt;
  std::string bytes = received_.substr(sizeof length, length);
  received_.erase(0, sizeof length + length);
  return bytes;
}

bool Channel::wait_readable(Seconds patience) {
  return !received_.empty() || await(socket_, POLLIN, now() + patience);
}

bool Channel::wait_closed(Seconds patience) { return await(socket_, 0, now() + patience); }

}  // namespace cultivar
