#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "support/clock.h"
#include "support/files.h"

namespace cultivar {

/// Where a broker listens: tcp://HOST:PORT or ipc://PATH, and the CURVE key that guards it.
struct Endpoint {
  std::string address;
  std::optional<std::string> key;
};

/// A new secret key, as text.
std::string make_key();
/// CURVE never sends the server's, and a handshake cannot begin without it. Only the key file's
/// holders can derive it, so it admits clients as well as proving the server.
std::string public_half(const std::string& secret);
/// Throws InputError unless the file holds what make_key made.
std::string read_key(const fs::path& file);

/// A peer that sends more in one frame is disconnected.
constexpr std::size_t kMostBytesToBroker = std::size_t{64} << 20;

struct Frame {
  std::string peer;  ///< Who sent it. Empty on a connected socket, whose only peer is the broker.
  std::string bytes;
};

/// A ZeroMQ socket. Sending never blocks and may lose a message, so senders repeat what matters.
/// One thread only, except for `wake`.
class Socket {
 public:
  /// The broker's side, which listens nowhere yet.
  static Socket router();
  /// A worker's or client's side. It connects, and reconnects, in the background.
  static Socket connect(const Endpoint& broker);

  Socket(Socket&&) noexcept;
  ~Socket();

  /// Returns the address, with the port that was chosen if it was 0.
  /// Throws InputError for an address beyond loopback with no key, Unavailable for one in use.
  std::string listen(const Endpoint& endpoint);

  /// False if a connected socket has no connection at the moment.
  bool send(const Frame& frame);
  /// Empty after `patience`, a signal or `wake`.
  std::optional<Frame> receive(Seconds patience);
  void wake();

 private:
  struct Parts;
  explicit Socket(bool routes);
  std::unique_ptr<Parts> parts_;
};

}  // namespace cultivar
