#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <variant>

#include "protocol/propose.capnp.h"
#include "protocol/record.h"
#include "protocol/settings.capnp.h"
#include "protocol/wire.capnp.h"

namespace cultivar {

struct Request {
  std::string id;  ///< The job's: safe as a file name, and the same each time the job is tried.
  Prompt::Reader prompt;
  ModelSettings::Reader settings;
  Job::Reader job;
  Task::Reader task;
};

/// For a model that takes one text and no tools.
std::string prompt_as_text(Prompt::Reader prompt);

/// The request is written down and has no reply yet. Ask again later.
struct Deferred {
  std::string advice;  ///< Where requests are and where replies go, in one line.
};

using Response = std::variant<Record<Completion>, Deferred>;

/// A way to reach one model. Any number of threads may call it at once.
class Model {
 public:
  virtual ~Model() = default;

  /// Checks, at no cost, that the model can be reached. Throws Unavailable.
  virtual void probe() = 0;

  /// Throws PermanentlyUnavailable when someone must act (a bad key, no such model), OutOfCredit,
  /// Unanswered, or Unavailable when a later try may work or `stop` was requested. No message holds
  /// a key.
  virtual Response complete(const Request& request, const std::stop_token& stop) = 0;

  /// One that runs on this host's cores leaves them alone from each `true` to its `false`.
  virtual void hold_still(bool /*still*/) {}
};

/// The worker that opens a model.
struct Host {
  WorkerSettings::Reader settings;
  bool times_kernels = true;  ///< So no model may use its GPUs.
};

/// What a search calls the model that `--model SPEC` names: the spec without its address or folder.
/// "openai:big@http://host/v1" is "openai:big", and "exchange:DIR" is "exchange". A name is its own
/// name. Throws InputError.
std::string model_name(std::string_view spec);

/// Contacts nothing. Throws InputError, also for an agent, which a worker opens by itself.
std::unique_ptr<Model> open_model(std::string_view spec, const Host& host = {});

}  // namespace cultivar
