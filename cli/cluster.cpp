#include "broker/client.h"
#include "cli/commands.h"
#include "cli/local_workers.h"
#include "cli/service.h"
#include "cli/wiring.h"
#include "protocol/fields.h"
#include "support/interrupt.h"
#include "support/log.h"

namespace cultivar {

ExitCode command::broker(const Options& options) {
  catch_interrupts();
  Service service{options, options.listen.empty() ? kDefaultBroker : options.listen};
  while (!interrupted()) service.step({});
  return kDone;
}

ExitCode command::worker(const Options& options) {
  const Endpoint broker = endpoint_of(options, options.broker);
  std::vector<Equipment> equipment = equip_with_models(options);
  if (!options.no_device) {
    const std::optional<Target> target = target_of(options);
    equip_with_devices(equipment, options, target ? *target : best_target());
  }
  std::vector<std::string> greetings;
  for (const Equipment& each : equipment) {
    std::vector<std::string> offers;
    if (each.evaluator) offers.push_back(str(each.evaluator->device()->getDeviceClass()));
    for (const auto& [name, model] : each.models) offers.push_back(name);
    greetings.push_back(
        fmt::format("{} offers {} to {}", each.name, fmt::join(offers, ", "), broker.address));
  }

  catch_interrupts();
  LocalWorkers workers{broker, std::move(equipment)};
  for (const std::string& greeting : greetings) log_line(greeting);
  while (!interrupted()) {
    std::this_thread::sleep_for(Seconds{0.05});
    workers.check();
  }
  return kDone;
}

ExitCode command::submit(const Options& options) {
  // The host that submits says nothing of the cluster's devices.
  const auto submissions = submissions_of(options, [] { return Target::CUDA; });
  BrokerClient broker{endpoint_of(options, options.broker)};
  submissions.send_pieces([&](std::string_view piece) { broker.keep(piece); });
  for (const Record<Submission>& submission : submissions.list) {
    const auto receipt = Record<Receipt>::build([&](Receipt::Builder accepted) {
      accepted.setSearch(broker.submit(*submission));
      accepted.setTask(submission->getTask().getName());
      accepted.setTarget(submission->getTarget());
    });
    print(options, receipt);
  }
  return kDone;
}

ExitCode command::keygen(const Options& options) {
  if (fs::exists(options.path)) {
    throw InputError{"{} exists, and a cluster may depend on it; name a new file", options.path};
  }
  write_file(options.path, make_key() + "\n", fs::perms::owner_read | fs::perms::owner_write);
  note("wrote {}; whoever holds it can run code on the cluster's workers", options.path);
  return kDone;
}

}  // namespace cultivar
