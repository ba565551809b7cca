#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "protocol/record.h"
#include "support/clock.h"
#include "support/descriptor.h"

namespace cultivar {

/// The other end has closed the channel, or has stopped reading it.
class ChannelClosed : public Unavailable {
 public:
  using Unavailable::Unavailable;
};

/// Records between a process and its child, over a Unix socket pair. One thread at a time.
class Channel {
 public:
  /// Where a child finds its end: the first of `Command::descriptors`.
  static constexpr int kChildDescriptor = 3;

  /// Refuses to receive a message of more than `limit` bytes.
  explicit Channel(Descriptor socket, std::size_t limit = std::size_t{1} << 30);

  /// The two ends of a new connection.
  static std::pair<Descriptor, Descriptor> make_pair();

  [[nodiscard]] const Descriptor& socket() const { return socket_; }

  /// Throws ChannelClosed.
  template <typename T>
  void send(const Record<T>& record, const std::vector<int>& descriptors = {}) {
    send_bytes(record.bytes(), descriptors);
  }

  /// Keeps the descriptors that come with messages. Otherwise they are dropped.
  void accept_descriptors(bool accepts = true) { accepts_descriptors_ = accepts; }
  /// The oldest that has not been taken. Throws Malformed if there is none.
  Descriptor take_descriptor();

  /// Empty if no whole message came in time; the part that did is kept for the next call.
  /// Throws ChannelClosed or Malformed.
  template <typename T>
  std::optional<Record<T>> receive(Seconds patience) {
    const std::optional<std::string> bytes = receive_bytes(patience);
    return bytes ? std::optional{Record<T>::parse(*bytes)} : std::nullopt;
  }

  /// Waits as long as it takes. Empty once the other end has closed the channel.
  template <typename T>
  std::optional<Record<T>> next() {
    try {
      while (true) {
        if (auto record = receive<T>(Seconds{3600})) return record;
      }
    } catch (const ChannelClosed&) {
      return std::nullopt;
    }
  }

  /// Waits until there is something to receive, and says whether that happened in time.
  bool wait_readable(Seconds patience);

  /// Waits until every holder of the other end is gone, and says whether that happened in time.
  bool wait_closed(Seconds patience);

  /// Has each wait begin with a short spin, since waking a sleeping core costs more than most
  /// replies do. Not for a peer that is being timed on this host's cores.
  void stay_awake() { vigil_ = Seconds{0.003}; }

 private:
  void send_bytes(std::string_view bytes, std::vector<int> descriptors);
  std::optional<std::string> receive_bytes(Seconds patience);
  bool read_until(std::size_t size, Instant deadline);

  Descriptor socket_;
  std::size_t limit_;
  Seconds vigil_{0};
  std::string received_;
  bool accepts_descriptors_ = false;
  std::vector<Descriptor> descriptors_;
};

}  // namespace cultivar
