#include "broker/broker.h"

#include <thread>

#include "protocol/fields.h"
#include "support/log.h"

namespace cultivar {
namespace {

constexpr Seconds kTick{0.1};
constexpr Seconds kRetryPause{1};
/// Results that arrive together share one write to the disk.
constexpr int kMessagesPerStep = 64;

}  // namespace

Broker::Broker(const fs::path& folder, const std::optional<RedisAddress>& redis, Seconds lease)
    : store_{redis ? *redis : private_redis_.emplace(folder, PrivateRedis::Mode::own).address()},
      lease_{lease} {
  store_.claim();
  replay();
}

void Broker::replay() {
  if (private_redis_) private_redis_->revive();
  core_.emplace(Population::replay(store_), lease_, secret_number());
}

void Broker::step() {
  const bool was_well = core_.has_value();
  try {
    if (!was_well) {
      std::this_thread::sleep_for(kRetryPause);
      replay();
      note("the store is back");
    }
    for (int count = 0; count < kMessagesPerStep; ++count) {
      const std::optional<Frame> frame = socket_.receive(count == 0 ? kTick : Seconds{0});
      if (!frame) break;
      handle(*frame);
    }
    commit();
  } catch (const PermanentlyUnavailable&) {
    throw;
  } catch (const Unavailable& error) {
    // Nothing was acknowledged, so the workers still hold whatever is forgotten here.
    core_.reset();
    if (was_well) note("{}. Work is paused until the store is back", error.what());
  }
}

SearchId Broker::submit(Submission::Reader submission) {
  const SearchId id = core_.value().submit(submission);
  commit();
  return id;
}

void Broker::keep(std::string_view piece) {
  store_.append({.blobs = {{content_hash(piece), std::string{piece}}}});
}

void Broker::steer(Steering::Reader steering) {
  core_.value().steer(steering);
  commit();
}

void Broker::stop(SearchId id, const std::string& reason) {
  if (!core_) replay();
  core_->stop(id, reason);
  commit();
}

void Broker::commit() {
  const Actions actions = core_->settle(now());
  store_.append(actions.batch);
  for (const auto& [peer, body] : actions.messages) socket_.send({peer, body.bytes()});
  for (const std::string& line : actions.notes) log_line(line);
}

void Broker::handle(const Frame& frame) {
  const auto refuse = [&](const char* reason) {
    reply(frame.peer, [&](FromBroker::Builder message) { message.setRefused(reason); });
  };
  try {
    answer(frame.peer, *Record<ToBroker>::parse(frame.bytes));
  } catch (const InputError& error) {
    refuse(error.what());
  } catch (const Malformed& error) {
    refuse(error.what());
  } catch (const kj::Exception& error) {
    refuse(error.getDescription().cStr());
  }
}

void Broker::answer(const std::string& peer, ToBroker::Reader message) {
  switch (message.which()) {
    case ToBroker::OFFER:
      return core_->hear_offer(peer, message.getOffer(), now());
    case ToBroker::RESULT:
      return core_->hear_result(peer, message.getResult(), now());
    case ToBroker::GOODBYE:
      return core_->hear_goodbye(peer);
    case ToBroker::SUBMIT:
      return reply(peer,
                   [&](FromBroker::Builder out) { out.setAccepted(submit(message.getSubmit())); });
    case ToBroker::KEEP:
      keep(view(message.getKeep()));
      return reply(peer, [](FromBroker::Builder out) { out.setAccepted(0); });
    case ToBroker::STEER:
      steer(message.getSteer());
      return reply(
          peer, [&](FromBroker::Builder out) { out.setAccepted(message.getSteer().getSearch()); });
    case ToBroker::ERRAND:
      return core_->hear_errand(peer, message.getErrand());
    case ToBroker::FETCH:
      return reply(peer, [&](FromBroker::Builder out) {
        const auto blob = store_.find_blob(str(message.getFetch()));
        if (!blob) throw InputError{"this broker's store has no blob {}", message.getFetch()};
        out.setBlob(as_data(*blob));
      });
    case ToBroker::READ:
      return reply(peer, [&](FromBroker::Builder out) {
        const std::vector<Record<Entry>> page = store_.entries(message.getRead());
        fill(out.initEntries(page.size()), page);
      });
  }
  throw InputError{"this broker does not know that request; run the same version on both sides"};
}

void Broker::reply(const std::string& peer, const std::function<void(FromBroker::Builder)>& fill) {
  socket_.send({peer, Record<FromBroker>::build(fill).bytes()});
}

}  // namespace cultivar
