#include "fitness/evaluator.h"

#include <optional>

#include "fitness/reference_name.h"
#include "protocol/fields.h"
#include "support/installation.h"
#include "support/text.h"

namespace cultivar {
namespace {

Record<Evaluation> compile_error(EvaluateJob::Reader job, unsigned culprit, const Build& build) {
  return Record<Evaluation>::build([&](Evaluation::Builder evaluation) {
    evaluation.setPurpose(job.getPurpose());
    auto measurements = evaluation.initMeasurements(job.getContenders().size());
    for (unsigned i = 0; i < measurements.size(); ++i) {
      measurements[i].setVariant(job.getContenders()[i].getVariant());
    }
    measurements[culprit].setVerdict(Verdict::COMPILE_ERROR);
    measurements[culprit].setReason(build.errors);
  });
}

/// The judge gives a sign of life between hand-overs, so this is longer than any few of them.
Seconds patience_for(JudgeSettings::Reader settings) {
  return Seconds{300 + (20 * settings.getReferenceTimeoutSeconds()) +
                 settings.getCallTimeoutSeconds()};
}

}  // namespace

Target best_target() {
  try {
    return JudgeProcess{Target::CUDA, false, {}}.device()->getTarget();
  } catch (const PermanentlyUnavailable&) {
    return Target::CPU;
  }
}

Evaluator::Evaluator(Target target, const Sandbox& sandbox, Record<WorkerSettings> settings)
    : sandboxed_{sandbox.enabled()},
      settings_{std::move(settings)},
      judge_{std::make_unique<JudgeProcess>(target, sandboxed_, *settings_)},
      builder_{judge_->device(), sandbox, settings_},
      device_{judge_->device().with([&](Device::Builder device) {
        device.setFingerprint(fmt::format("{}; {}; judge {}", device.asReader().getFingerprint(),
                                          builder_.compiler_version(), version()));
      })} {}

Record<Evaluation> Evaluator::evaluate(Task::Reader task, EvaluateJob::Reader job,
                                       const std::stop_token& stop) {
  const Instant started = now();
  const Seconds timeout{job.getSettings().getBuildTimeoutSeconds()};
  const fs::path reference = build_reference(task, timeout, stop);
  std::optional<Record<Evaluation>> found;
  std::vector<std::string> libraries;
  for (const Contender::Reader contender : job.getContenders()) {
    const bool is_reference = !contender.hasKernel();
    const Build build =
        is_reference ? Build{} : builder_.build(task, contender.getKernel(), timeout, stop);
    if (!is_reference && build.library.empty()) {
      found = compile_error(job, libraries.size(), build);
      break;
    }
    libraries.push_back(build.library);
  }
  const Seconds building = now() - started;

  if (!found) {
    const std::vector<std::string> readable{builder_.readable().begin(), builder_.readable().end()};
    found = judge(Record<ToJudge>::build([&](ToJudge::Builder message) {
                    auto order = message.initJudge();
                    order.setTask(task);
                    order.setJob(job);
                    order.setReference(reference.string());
                    fill(order.initLibraries(libraries.size()), libraries);
                    fill(order.initReadable(readable.size()), readable);
                  }),
                  stop);
  }
  return found->with([&](Evaluation::Builder evaluation) {
    evaluation.setDevice(*device_);
    evaluation.setBuildSeconds(static_cast<float>(building.count()));
  });
}

fs::path Evaluator::build_reference(Task::Reader task, Seconds timeout,
                                    const std::stop_token& stop) {
  if (task.getReference().getLanguage() == Language::PYTHON) return {};
  const Build build = builder_.build(task, task.getReference(), timeout, stop);
  if (build.library.empty()) {
    const std::string name = reference_name(task);
    throw InputError{
        "{}: {} does not compile; fix it and run again. The compiler said:\n{}", task.getName(),
        name, replace_all(build.errors, view(task.getReference().getFiles()[0].getPath()), name)};
  }
  return build.library;
}

Record<Evaluation> Evaluator::judge(const Record<ToJudge>& order, const std::stop_token& stop) {
  const std::scoped_lock turn{judge_turn_};
  if (stop.stop_requested()) throw Unavailable{"the worker is stopping"};
  const Instant started = now();
  // Taken out, so that an exception ends this judge and the next job gets a new one.
  std::unique_ptr<JudgeProcess> judge = std::move(judge_);
  if (!judge) judge = std::make_unique<JudgeProcess>(device_->getTarget(), sandboxed_, *settings_);
  const auto reply =
      judge->ask(order, patience_for(order->getJudge().getJob().getSettings()), stop);
  judge_ = std::move(judge);
  return Record<Evaluation>{reply->getEvaluation()}.with([&](Evaluation::Builder evaluation) {
    evaluation.setJudgeSeconds(static_cast<float>((now() - started).count()));
  });
}

}  // namespace cultivar
