#include "broker/client.h"
#include "cli/commands.h"
#include "cli/service.h"
#include "cli/wiring.h"
#include "protocol/fields.h"
#include "support/interrupt.h"
#include "support/log.h"
#include "workers/worker.h"

namespace cultivar {

ExitCode command::broker(const Options& options) {
  catch_interrupts();
  Service service{options, options.listen.empty() ? kDefaultBroker : options.listen};
  while (!interrupted()) service.step({});
  return kDone;
}

ExitCode command::worker(const Options& options) {
  const Endpoint broker = endpoint_of(options, options.broker);
  Equipment equipment = bare_equipment(options);
  equipment.add_models(options.models);
  std::vector<std::string> offers;
  if (!options.no_device) {
    const std::optional<Target> target = target_of(options);
    equipment.evaluator = open_evaluator(options, target ? *target : best_target());
    offers.push_back(str(equipment.evaluator->device()->getDeviceClass()));
  }
  for (const auto& [name, model] : equipment.models) offers.push_back(name);
  const std::string greeting =
      fmt::format("{} offers {} to {}", equipment.name, fmt::join(offers, ", "), broker.address);

  catch_interrupts();
  Worker worker{broker, std::move(equipment)};
  log_line(greeting);
  worker.run(interrupted);
  return kDone;
}

ExitCode command::submit(const Options& options) {
  // The host that submits says nothing of the cluster's devices.
  const auto submissions = submissions_of(options, [] { return Target::CUDA; });
  BrokerClient broker{endpoint_of(options, options.broker)};
  for (const Record<Submission>& submission : submissions) {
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
