#include "broker/client.h"

#include <thread>

#include "protocol/fields.h"

namespace cultivar {
namespace {

constexpr Seconds kConnectPatience{5};

}  // namespace

SearchId BrokerClient::submit(Submission::Reader submission) {
  return ask([&](ToBroker::Builder request) { request.setSubmit(submission); })->getAccepted();
}

void BrokerClient::keep(std::string_view piece) {
  ask([&](ToBroker::Builder request) { request.setKeep(as_data(piece)); });
}

void BrokerClient::steer(Steering::Reader steering) {
  ask([&](ToBroker::Builder request) { request.setSteer(steering); });
}

Record<Result> BrokerClient::run_errand(Errand::Reader errand, Seconds patience) {
  return Record<Result>{
      ask([&](ToBroker::Builder request) { request.setErrand(errand); }, patience)->getErrand()};
}

std::vector<Record<Entry>> BrokerClient::entries(std::uint64_t from) {
  const auto reply = ask([&](ToBroker::Builder request) { request.setRead(from); });
  std::vector<Record<Entry>> page;
  for (const Entry::Reader entry : reply->getEntries()) page.emplace_back(entry);
  return page;
}

std::string BrokerClient::blob(const std::string& hash) {
  const auto reply = ask([&](ToBroker::Builder request) { request.setFetch(hash); });
  return std::string{view(reply->getBlob())};
}

Record<FromBroker> BrokerClient::ask(const std::function<void(ToBroker::Builder)>& fill,
                                     Seconds patience) {
  const Frame request{.bytes = Record<ToBroker>::build(fill).bytes()};
  const Instant deadline = now() + kConnectPatience;
  bool sent = false;
  while (!(sent = socket_.send(request)) && now() < deadline) {
    std::this_thread::sleep_for(Seconds{0.01});
  }
  const std::optional<Frame> frame = sent ? socket_.receive(patience) : std::nullopt;
  if (!frame) {
    throw Unavailable{
        "no broker answers at {}; start one with `cultivar broker`, or check --broker and --key",
        address_};
  }
  auto reply = Record<FromBroker>::parse(frame->bytes);
  if (reply->isRefused()) throw InputError{"{}", reply->getRefused()};
  return reply;
}

}  // namespace cultivar
