#pragma once

#include <map>
#include <memory>
#include <string>

#include "fitness/evaluator.h"
#include "models/model.h"
#include "protocol/wire.capnp.h"
#include "workers/sessions/agent.h"

namespace cultivar {

/// What a worker owns: a device, models, or both.
struct WorkerResources {
  std::string name;
  std::unique_ptr<Evaluator> evaluator;                  ///< Null without a device.
  std::map<std::string, std::shared_ptr<Model>> models;  ///< By the name that searches use.
  unsigned model_calls = 0;                              ///< How many at once.
  std::map<std::string, std::shared_ptr<Agent>> agents;  ///< The models that work in sessions.
  std::shared_ptr<Inspector> inspector;                  ///< For any that may use the instruments.

  /// Opens each `--model` and checks that it can be reached. Throws InputError or Unavailable.
  void add_models(const std::vector<std::string>& specs, const Host& host,
                  const SandboxSource& sandbox);
  [[nodiscard]] std::vector<std::string> model_names() const;

  /// Does one job, or throws. Any number of threads at once.
  void perform(Task::Reader task, Job::Reader job, Result::Builder result,
               const BrokerLine& broker) const;
};

}  // namespace cultivar
