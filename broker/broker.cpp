#include "broker/broker.h"

#include <thread>

#include "protocol/fields.h"
#include "protocol/validation.h"
#include "support/log.h"

namespace cultivar {
namespace {

constexpr Seconds kPoll{0.1};
constexpr Seconds kRetryPause{0.5};
/// Results that arrive within this time share one decision and one write to the disk.
constexpr Seconds kGathering{0.005};
constexpr Seconds kLongestGathering{0.1};
/// A longer gap between steps means that this process was stopped, or that the store held it up.
constexpr Seconds kDeafness{1};
/// An idle broker looks this often whether it has been deposed.
constexpr Seconds kEpochInterval{2};
constexpr Seconds kMemoryInterval{10};
constexpr std::size_t kMostPageBytes = std::size_t{16} << 20;

}  // namespace

Broker::Broker(const fs::path& folder, const std::optional<RedisAddress>& redis,
               BrokerSettings::Reader settings)
    : store_{redis ? *redis : private_redis_.emplace(folder).address()},
      core_{claim_store(), settings, secret_number()} {}

Population Broker::claim_store() {
  store_.claim();
  const std::vector<std::string> hazards = store_.hazards();
  for (const std::string& hazard : hazards) note("warning: {}", hazard);
  hazards_ = hazards.size();
  return Population::replay(store_);
}

void Broker::step() {
  try {
    unstored_ ? wait_for_store() : take_messages();
    decide();
    if (private_redis_) private_redis_->revive();
    commit();
    if (!std::exchange(outage_, "").empty()) note("the store is back");
  } catch (const PermanentlyUnavailable&) {
    throw;
  } catch (const Unavailable& error) {
    const std::string full = private_redis_ ? private_redis_->lack_of_room() : "";
    if (std::exchange(outage_, full.empty() ? error.what() : full).empty()) announce_outage();
  }
}

void Broker::measure_store(MetricsPage& page) {
  if (outage_.empty() && now() >= memory_due_) {
    memory_ = store_.memory();
    memory_due_ = now() + kMemoryInterval;
  }
  page.add("store_up", "1 unless Redis is failing, which pauses all work.", outage_.empty());
  page.add("store_outages_total", "Times that Redis began to fail.", outages_);
  page.add("store_write_duration_seconds", "How long Redis took to store a batch.", appends_);
  page.add("store_entries_total", "Entries in the log.", store_.length());
  page.add("store_memory_bytes", "Memory that Redis uses.", memory_.used_bytes);
  page.add("store_memory_limit_bytes", "Redis's maxmemory.", memory_.limit_bytes);
  page.add("store_unsafe_settings", "Settings by which Redis could lose results.", hazards_);
}

void Broker::announce_outage() {
  ++outages_;
  note("{}. Work is paused until the store is back", outage_);
  for (const auto& [peer, body] : unstored_.value().messages) {
    if (!body->isAccepted()) continue;
    reply(peer, [&](FromBroker::Builder out) {
      out.setUnavailable(outage_ + ". This request will take effect then, unless the broker ends");
    });
  }
}

void Broker::take_messages() {
  const Instant rested = now();
  std::this_thread::sleep_for(settled_ + kGathering - rested);
  std::optional<Frame> frame = socket_.receive(kPoll);
  idle_ += now() - rested;
  for (const Instant deadline = now() + kLongestGathering; frame;
       frame = socket_.receive(Seconds{0})) {
    handle(*frame);
    if (now() > deadline) break;
  }
}

void Broker::wait_for_store() {
  // Nothing is acknowledged, so workers keep their results and send them again.
  for (const Instant end = now() + kRetryPause; now() < end;) {
    if (const auto frame = socket_.receive(kPoll))
      reply(frame->peer, [&](FromBroker::Builder out) { out.setUnavailable(outage_); });
  }
}

void Broker::change(const std::function<void(Core&)>& how) {
  if (private_redis_) private_redis_->revive();
  if (unstored_) commit();
  how(core_);
  commit();
}

void Broker::keep(std::string_view piece) {
  store_.append({.blobs = {{content_hash(piece), std::string{piece}}}});
}

void Broker::decide() {
  if (unstored_) return;
  const Instant before = std::exchange(settled_, now());
  if (settled_ - before > kDeafness) core_.excuse(settled_);
  unstored_ = core_.settle(settled_, settled_ - before - std::exchange(idle_, {}));
}

void Broker::commit() {
  decide();
  if (!unstored_->batch.empty() || now() - appended_ > kEpochInterval) {
    const Instant began = now();
    store_.append(unstored_->batch);
    appended_ = now();
    if (!unstored_->batch.empty()) appends_.add(appended_ - began);
  }
  const Actions actions = std::exchange(unstored_, std::nullopt).value();
  for (const auto& [peer, body] : actions.messages) socket_.send({peer, body.bytes()});
  for (const std::string& line : actions.notes) log_line(line);
}

void Broker::handle(const Frame& frame) {
  const auto refuse = [&](const char* reason) {
    reply(frame.peer, [&](FromBroker::Builder message) { message.setRefused(reason); });
  };
  try {
    answer(frame.peer, *read_to_broker(frame.bytes));
  } catch (const InputError& error) {
    refuse(error.what());
  } catch (const Malformed& error) {
    refuse(error.what());
  } catch (const PermanentlyUnavailable&) {
    throw;
  } catch (const Unavailable& error) {
    reply(frame.peer, [&](FromBroker::Builder message) { message.setUnavailable(error.what()); });
  }
}

void Broker::answer(const std::string& peer, ToBroker::Reader message) {
  if (message.isKeep()) {
    keep(view(message.getKeep()));
    reply(peer, [](FromBroker::Builder out) { out.setAccepted(0); });
  } else if (message.isFetch()) {
    const std::string hash = str(message.getFetch());
    const Record<Task>* task = core_.task_with_hash(hash);
    const auto blob = task != nullptr ? task->bytes() : store_.find_blob(hash);
    if (!blob) throw InputError{"this broker's store has no blob {}", hash};
    reply(peer, [&](FromBroker::Builder out) { out.setBlob(as_data(*blob)); });
  } else if (message.isRead()) {
    std::vector<Record<Entry>> page;
    std::size_t bytes = 0;
    for (Record<Entry>& entry : store_.entries(message.getRead())) {
      bytes += page.emplace_back(std::move(entry))->totalSize().wordCount * sizeof(capnp::word);
      if (bytes > kMostPageBytes) break;
    }
    reply(peer, [&](FromBroker::Builder out) { fill(out.initEntries(page.size()), page); });
  } else {
    core_.hear(peer, message, now());
  }
}

void Broker::reply(const std::string& peer, const std::function<void(FromBroker::Builder)>& fill) {
  socket_.send({peer, Record<FromBroker>::build(fill).bytes()});
}

}  // namespace cultivar
