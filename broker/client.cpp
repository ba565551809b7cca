#include "broker/client.h"

#include <thread>

#include "protocol/fault.h"
#include "protocol/fields.h"
#include "protocol/validation.h"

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

void BrokerClient::control(Control::Reader control) {
  ask([&](ToBroker::Builder request) { request.setControl(control); });
}

Record<Overview> BrokerClient::overview() {
  return Record<Overview>{
      ask([](ToBroker::Builder request) { request.setOverview(); })->getOverview()};
}

Record<Evaluation> BrokerClient::run_adhoc_check(AdhocCheck::Reader check, Seconds patience) {
  const auto reply =
      ask([&](ToBroker::Builder request) { request.setAdhocCheck(check); }, patience);
  if (reply->getAdhocCheck().isFault()) raise_fault(reply->getAdhocCheck().getFault());
  return Record<Evaluation>{reply->getAdhocCheck().getEvaluation()};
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
  const auto message = message_to_broker(fill);
  const Frame request{.bytes = message.bytes()};
  check_size(*message, request.bytes.size());
  const Instant deadline = now() + kConnectPatience;
  bool sent = false;
  while (!(sent = socket_.send(request)) && now() < deadline) {
    std::this_thread::sleep_for(Seconds{0.01});
  }
  const std::optional<Frame> frame = sent ? socket_.receive(patience) : std::nullopt;
  if (!frame) {
    throw Unavailable{
        "no broker answers at {}; start one with `cultivar broker`, or check --broker and --key. "
        "One that was given no key answers only its own user",
        address_};
  }
  auto reply = Record<FromBroker>::parse(frame->bytes);
  if (reply->isRefused()) throw InputError{"{}", reply->getRefused()};
  if (reply->isUnavailable()) {
    throw Unavailable{"the broker at {} has paused all work until its store is back: {}", address_,
                      reply->getUnavailable()};
  }
  return reply;
}

}  // namespace cultivar
