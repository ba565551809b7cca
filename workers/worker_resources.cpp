#include "workers/worker_resources.h"

#include "models/providers/answer.h"
#include "mutators/prompt/prompt.h"
#include "mutators/reply/reply.h"
#include "protocol/fields.h"
#include "tasks/kernel/language.h"
#include "tasks/rules.h"

namespace cultivar {
namespace {

void propose(Model& model, Task::Reader task, Job::Reader job, Result::Builder result,
             const std::stop_token& stop) {
  const ProposeJob::Reader request = job.getPropose();
  const Record<Prompt> prompt = prompt_for(task, request);
  const Response response =
      model.complete({str(job.getId()), *prompt, request.getSettings(), job}, stop);
  if (const auto* deferred = std::get_if<Deferred>(&response)) {
    result.setDeferred(deferred->advice);
    return;
  }
  const Record<Completion> completion = within_size_limit(std::get<Record<Completion>>(response));
  auto proposed = result.initProposed();
  proposed.setProposal(*read_reply(request, *completion));
  Proposal::Builder proposal = proposed.getProposal();
  if (const auto rule = broken_rule(task, source_of(proposal.asReader().getKernel()))) {
    proposal.setOutcome(Outcome::FORBIDDEN);
    proposal.setReason(*rule);
    proposal.disownKernel();
  }
  proposed.getTranscript().setPrompt(*prompt);
  proposed.getTranscript().setCompletion(*completion);
  proposed.getTranscript().setModel(request.getModel());
}

}  // namespace

void WorkerResources::add_models(const std::vector<std::string>& specs, const Host& host) {
  for (const std::string& spec : specs) {
    const auto [entry, is_new] = models.emplace(model_name(spec), open_model(spec, host));
    if (!is_new)
      throw InputError{"--model names {} twice; a worker takes one address for each model",
                       entry->first};
    entry->second->probe();
  }
}

void WorkerResources::perform(Task::Reader task, Job::Reader job, Result::Builder result,
                              const std::stop_token& stop, const PieceSource& pieces) const {
  if (job.isPropose())
    return propose(*models.at(str(job.getPropose().getModel())), task, job, result, stop);
  if (!evaluator) throw Unavailable{"{} has no device", name};
  result.setEvaluation(*evaluator->evaluate(task, job.getEvaluate(), stop, pieces));
  result.getEvaluation().setWorker(name);
}

}  // namespace cultivar
