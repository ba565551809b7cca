#include "workers/broker_line.h"

#include "protocol/fields.h"
#include "protocol/validation.h"

namespace cultivar {
namespace {

constexpr Seconds kConnectingPause{0.005};
constexpr Seconds kListeningPause{0.05};
constexpr Seconds kPatienceForPiece{60};
constexpr Seconds kPatienceForTry{10};

}  // namespace

std::string BrokerLine::fetch_piece(const std::string& hash) const {
  const auto reply = ask([&](auto request) { request.setFetch(hash); }, kPatienceForPiece);
  if (reply->isBlob()) return std::string{view(reply->getBlob())};
  throw InputError{"a stored input is missing: {}; submit its task again", reply->getRefused()};
}

Record<SessionReport> BrokerLine::try_kernel(TryRequest::Reader request) const {
  const auto reply = ask([&](auto message) { message.setTryKernel(request); }, kPatienceForTry);
  if (reply->isSession()) return Record<SessionReport>{reply->getSession()};
  throw InputError{"{}", reply->getRefused()};
}

Record<FromBroker> BrokerLine::ask(const std::function<void(ToBroker::Builder)>& fill,
                                   Seconds patience) const {
  Socket socket = Socket::connect(broker_);
  const Frame request{.bytes = message_to_broker(fill).bytes()};
  bool sent = false;
  for (const Instant deadline = now() + patience; now() < deadline && !stop_.stop_requested();) {
    sent = sent || socket.send(request);
    const std::optional<Frame> frame = socket.receive(sent ? kListeningPause : kConnectingPause);
    if (!frame) continue;
    auto reply = read_from_broker(frame->bytes);
    if (reply->isUnavailable()) throw Unavailable{"{}", reply->getUnavailable()};
    return reply;
  }
  throw Unavailable{"the broker at {} did not answer", broker_.address};
}

}  // namespace cultivar
