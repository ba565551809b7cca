#include "workers/worker_resources.h"

#include "models/providers/answer.h"
#include "mutators/prompt/prompt.h"
#include "mutators/prompt/tools.h"
#include "mutators/reply/reply.h"
#include "protocol/fields.h"
#include "protocol/model_facts.h"
#include "support/text.h"
#include "tasks/kernel/language.h"
#include "tasks/rules.h"

namespace cultivar {
namespace {

constexpr Seconds kPatienceForTool{3600};

/// The reply has been paid for, so whatever goes wrong is only told to the model.
std::string tool_result(const JobInstruments& instruments, const InstrumentTool& tool,
                        ToolCall::Reader call) {
  constexpr double kMostParts = 1e6;
  const double part = parse_number(trim(argument_of(call, "part"))).value_or(1);
  try {
    return part_of(instruments.use(tool.instrument, argument_of(call, "code"),
                                   argument_of(call, "idea"), kPatienceForTool),
                   static_cast<std::size_t>(std::clamp(part, 1.0, kMostParts)), tool.name);
  } catch (const Error& error) {
    return fmt::format("{} could not be run: {}", tool.name, error.what());
  }
}

void read_completion(const JobInstruments& instruments, Completion::Reader completion,
                     Result::Proposed::Builder proposed) {
  const auto calls = completion.getCalls();
  const ToolCall::Reader call = calls.size() > 0 ? calls[calls.size() - 1] : ToolCall::Reader{};
  if (const InstrumentTool* tool = instrument_tool(view(call.getName()))) {
    proposed.getProposal().setOutcome(Outcome::INSPECTED);
    proposed.getProposal().setReason(
        fmt::format("it called {}, and has given no answer to {}", tool->name, kCheckTool));
    return proposed.getTranscript().setToolResult(tool_result(instruments, *tool, call));
  }
  proposed.setProposal(*read_reply(instruments.request(), completion));
  Proposal::Builder proposal = proposed.getProposal();
  const std::string_view source = source_of(proposal.asReader().getKernel());
  if (const auto rule = broken_rule(instruments.task(), source)) {
    proposal.setOutcome(Outcome::FORBIDDEN);
    proposal.setReason(*rule);
    proposal.disownKernel();
  }
}

}  // namespace

void WorkerResources::add_models(const std::vector<std::string>& specs, const Host& host,
                                 const SandboxSource& sandbox) {
  inspector = std::make_shared<Inspector>(sandbox, Record<WorkerSettings>{host.settings});
  for (const std::string& spec : specs) {
    const std::string known_as = model_name(spec);
    if (models.contains(known_as) || agents.contains(known_as))
      throw InputError{"--model names {} twice; a worker takes one address for each model",
                       known_as};
    if (is_agent(known_as)) {
      agents[known_as] = open_agent(spec, host.settings, sandbox);
    } else {
      models.emplace(known_as, open_model(spec, host)).first->second->probe();
    }
  }
}

std::vector<std::string> WorkerResources::model_names() const {
  std::vector<std::string> names;
  names.reserve(models.size() + agents.size());
  for (const auto& each : models) names.push_back(each.first);
  for (const auto& each : agents) names.push_back(each.first);
  return names;
}

void WorkerResources::perform(Task::Reader task, Job::Reader job, Result::Builder result,
                              const BrokerLine& broker) const {
  if (job.isEvaluate()) {
    if (!evaluator) throw Unavailable{"{} has no device", name};
    result.setEvaluation(
        *evaluator->evaluate(task, job.getEvaluate(), broker.stop(),
                             [&](const std::string& hash) { return broker.fetch_piece(hash); }));
    return result.getEvaluation().setWorker(name);
  }
  const ProposeJob::Reader request = job.getPropose();
  const std::string model = str(request.getModel());
  const Record<Prompt> prompt = prompt_for(task, request);
  const JobInstruments instruments{task, job, *inspector, broker};
  const Response response =
      request.hasSession()
          ? agents.at(model)->work(instruments, *prompt)
          : models.at(model)->complete(
                {str(job.getId()), *prompt, request.getSettings(), job, task}, broker.stop());
  if (const auto* deferred = std::get_if<Deferred>(&response))
    return result.setDeferred(deferred->advice);

  const Record<Completion> completion = within_size_limit(std::get<Record<Completion>>(response));
  auto proposed = result.initProposed();
  // The broker has a session's kernels already.
  if (!request.hasSession()) read_completion(instruments, *completion, proposed);
  proposed.getTranscript().setPrompt(*prompt);
  proposed.getTranscript().setCompletion(*completion);
  proposed.getTranscript().setModel(model);
}

}  // namespace cultivar
