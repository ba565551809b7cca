#include "protocol/socket.h"

#include <sys/eventfd.h>
#include <zmq.hpp>

#include <array>
#include <cmath>

#include "support/error.h"
#include "support/hash.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr std::int64_t kMostBytesFromBroker = std::int64_t{256} << 20;
/// For all the workers of a cluster to find a restarted broker at once.
constexpr int kBacklog = 4096;
/// A peer whose host has vanished sends no reset, so its connection is dropped after this long.
constexpr int kDeadPeerSeconds = 20;
constexpr std::size_t kKeyLength = 40;
using KeyText = std::array<char, kKeyLength + 1>;

/// The host of a TCP address, or nothing for an IPC one. Throws InputError for anything else.
std::optional<std::string> host_of(const std::string& address) {
  constexpr std::string_view kTcp = "tcp://";
  if (address.starts_with("ipc://")) return std::nullopt;
  const std::size_t colon = address.rfind(':');
  const auto port = address.starts_with(kTcp) && colon > kTcp.size()
                        ? parse_number(std::string_view{address}.substr(colon + 1))
                        : std::nullopt;
  if (!port || *port < 0 || *port > 65535) {
    throw InputError{"'{}' is not a broker's address; write it like tcp://127.0.0.1:7470", address};
  }
  return address.substr(kTcp.size(), colon - kTcp.size());
}

/// On Unix sockets, whatever their files' permissions. Root could read the run anyway.
void admit_only_this_user(zmq::socket_t& socket) {
  for (const uid_t user : {geteuid(), uid_t{0}}) {
    if (zmq_setsockopt(socket.handle(), ZMQ_IPC_FILTER_UID, &user, sizeof user) != 0)
      throw Unavailable{"this ZeroMQ cannot tell users apart; install one built for Linux"};
  }
}

}  // namespace

std::string make_key() {
  KeyText open{};
  KeyText secret{};
  if (zmq_curve_keypair(open.data(), secret.data()) != 0) {
    throw Unavailable{"this ZeroMQ has no CURVE support; install one built with libsodium"};
  }
  return secret.data();
}

std::string public_half(const std::string& secret) {
  KeyText key{};
  zmq_curve_public(key.data(), secret.c_str());
  return key.data();
}

std::string read_key(const fs::path& file) {
  std::string key{trim(read_text(file))};
  std::array<std::uint8_t, 32> decoded{};
  if (key.size() != kKeyLength || zmq_z85_decode(decoded.data(), key.c_str()) == nullptr) {
    throw InputError{"{} does not hold a key; make one with `cultivar keygen FILE`", file.string()};
  }
  return key;
}

struct Socket::Parts {
  explicit Parts(bool is_router)
      : routes{is_router},
        socket{context, routes ? zmq::socket_type::router : zmq::socket_type::dealer} {}

  bool routes;
  zmq::context_t context;
  zmq::socket_t socket;
  Descriptor bell{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
};

Socket::Socket(bool routes) : parts_{std::make_unique<Parts>(routes)} {
  zmq::socket_t& socket = parts_->socket;
  socket.set(zmq::sockopt::linger, 200);
  socket.set(zmq::sockopt::maxmsgsize,
             routes ? std::int64_t{kMostBytesToBroker} : kMostBytesFromBroker);
  socket.set(zmq::sockopt::tcp_keepalive, 1);
  socket.set(zmq::sockopt::tcp_keepalive_idle, kDeadPeerSeconds / 2);
  socket.set(zmq::sockopt::tcp_keepalive_intvl, kDeadPeerSeconds / 4);
  socket.set(zmq::sockopt::tcp_maxrt, 1000 * kDeadPeerSeconds);
  socket.set(zmq::sockopt::connect_timeout, 1000 * kDeadPeerSeconds / 4);
}

Socket::Socket(Socket&&) noexcept = default;
Socket::~Socket() = default;

Socket Socket::router() {
  Socket router{true};
  router.parts_->socket.set(zmq::sockopt::router_handover, true);
  router.parts_->socket.set(zmq::sockopt::backlog, kBacklog);
  return router;
}

Socket Socket::connect(const Endpoint& broker) {
  Socket dealer{false};
  zmq::socket_t& socket = dealer.parts_->socket;
  // A name of its own keeps a worker's leases across a reconnection.
  socket.set(zmq::sockopt::routing_id, fmt::format("{:016x}", secret_number()));
  socket.set(zmq::sockopt::ipv6, host_of(broker.address).value_or("").starts_with('['));
  // What was queued through an outage would be stale by the end of it.
  socket.set(zmq::sockopt::immediate, true);
  if (broker.key) {
    const std::string own = make_key();
    socket.set(zmq::sockopt::curve_serverkey, public_half(*broker.key));
    socket.set(zmq::sockopt::curve_publickey, public_half(own));
    socket.set(zmq::sockopt::curve_secretkey, own);
  }
  try {
    socket.connect(broker.address);
  } catch (const zmq::error_t& error) {
    throw InputError{"cannot connect to {}: {}; check the address", broker.address, error.what()};
  }
  return dealer;
}

std::string Socket::listen(const Endpoint& endpoint) {
  const std::optional<std::string> host = host_of(endpoint.address);
  if (host && !endpoint.key) {
    throw InputError{
        "{} is open to others, and whoever reaches a broker can run code on its workers; "
        "make a key with `cultivar keygen FILE` and pass --key FILE",
        endpoint.address};
  }
  // Each address keeps the options that were in force when it was bound.
  zmq::socket_t& socket = parts_->socket;
  if (endpoint.key) socket.set(zmq::sockopt::curve_secretkey, *endpoint.key);
  socket.set(zmq::sockopt::curve_server, endpoint.key.has_value());
  zmq_setsockopt(socket.handle(), ZMQ_IPC_FILTER_UID, nullptr, 0);
  if (!host && !endpoint.key) admit_only_this_user(socket);
  socket.set(zmq::sockopt::ipv6, host && host->starts_with('['));
  try {
    socket.bind(replace_all(endpoint.address, "//localhost:", "//127.0.0.1:"));
  } catch (const zmq::error_t& error) {
    throw Unavailable{"cannot listen on {}: {}; pass another address with --listen",
                      endpoint.address, error.what()};
  }
  return socket.get(zmq::sockopt::last_endpoint);
}

bool Socket::send(const Frame& frame) {
  using zmq::send_flags;
  zmq::socket_t& socket = parts_->socket;
  if (parts_->routes)
    socket.send(zmq::buffer(frame.peer), send_flags::sndmore | send_flags::dontwait);
  return socket.send(zmq::buffer(frame.bytes), send_flags::dontwait).has_value();
}

std::optional<Frame> Socket::receive(Seconds patience) {
  zmq::socket_t& socket = parts_->socket;
  zmq::message_t piece;
  if (!socket.recv(piece, zmq::recv_flags::dontwait)) {
    std::array<zmq_pollitem_t, 2> watched{
        {{socket.handle(), 0, ZMQ_POLLIN, 0}, {nullptr, parts_->bell.get(), ZMQ_POLLIN, 0}}};
    const long milliseconds = std::lround(patience.count() * 1e3);
    if (milliseconds <= 0 || zmq_poll(watched.data(), watched.size(), milliseconds) <= 0)
      return std::nullopt;
    eventfd_t rings = 0;
    eventfd_read(parts_->bell.get(), &rings);
    if (!socket.recv(piece, zmq::recv_flags::dontwait)) return std::nullopt;
  }
  Frame frame{.peer = parts_->routes ? piece.to_string() : ""};
  while (piece.more() && socket.recv(piece)) {
  }
  frame.bytes = piece.to_string();
  return frame;
}

void Socket::wake() { eventfd_write(parts_->bell.get(), 1); }

}  // namespace cultivar
