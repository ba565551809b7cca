#include "search/sources/device_source.h"

#include <algorithm>

#include "protocol/names.h"
#include "support/text.h"

namespace cultivar {
namespace {

/// Most kernels fail quietly. The user hears of their own, and of a champion.
std::optional<std::string> news_of_failure(const Search& search, Evaluation::Reader evaluation,
                                           const VariantState* champion) {
  for (const Measurement::Reader found : evaluation.getMeasurements()) {
    if (found.getVerdict() == Verdict::PASS || found.getVerdict() == Verdict::PENDING) continue;
    const VariantState& member = search.members.at(found.getVariant());
    const bool is_start = member.variant->getOperator() == Operator::START;
    if (!is_start && &member != champion) continue;
    return fmt::format(
        "{}: {} failed ({}): {}", search.task->getName(),
        is_start ? str(member.variant->getIdea()) : fmt::format("the champion, #{},", member.id()),
        name_of(found.getVerdict()), found.getReason());
  }
  return std::nullopt;
}

}  // namespace

std::string DeviceSource::job_id(const std::string& details) const {
  return evaluation_id(context_.journal, std::string{kind_} + details);
}

std::optional<Record<Job>> DeviceSource::start(const Work& work, const WorkerSlot& /*slot*/) {
  return evaluate_job(search_, std::get<DeviceWork>(work), context_.knobs);
}

ResultOutcome DeviceSource::finish(Result::Reader result) {
  const std::string job = str(result.getJob());
  if (!result.isEvaluation() || !is_wanted(context_.journal, job, result.getEvaluation()))
    return {ResultOutcome::unwanted};
  const Evaluation::Reader evaluation = result.getEvaluation();
  if (!is_sound(search_, evaluation) || !accepts(evaluation)) return {ResultOutcome::unsound};

  const VariantState* champion = search_.champion();
  const bool is_first = search_.seats.empty();
  record_evaluation(context_.journal, job, evaluation);
  after_recording(evaluation);
  const auto warnings = evaluation.getSurvey().getWarnings();
  if (!is_first || warnings.size() == 0)
    return {ResultOutcome::recorded, news_of_failure(search_, evaluation, champion)};
  const std::string prefix = fmt::format("warning: {}: ", search_.task->getName());
  return {ResultOutcome::recorded, prefix + join(to_strings(warnings), "\n" + prefix)};
}

std::optional<std::string> DeviceSource::give_up(const std::string& job,
                                                 const std::string& reason) {
  std::optional<DeviceWork> found;
  const auto find = [&](const Work& work) {
    if (std::get<DeviceWork>(work).id == job) found = std::get<DeviceWork>(work);
    return found.has_value();
  };
  if (!due(Phase::searching, find)) due(Phase::closing, find);
  if (!found) return std::nullopt;
  return fmt::format("{}: {}", search_.task->getName(), abandon(*found, reason));
}

std::string DeviceSource::abandon(const DeviceWork& work, const std::string& reason) {
  if (work.purpose == Purpose::PROFILE) {
    context_.journal.record([&](Entry::Builder entry) {
      entry.initEvaluated().setJob(work.id);
      Evaluation::Builder evaluation = entry.getEvaluated().initEvaluation();
      evaluation.setPurpose(Purpose::PROFILE);
      evaluation.initMeasurements(1)[0].setVariant(work.contenders[0]);
      evaluation.getMeasurements()[0].initProfile().setWithStalls(work.with_stalls);
    });
    return fmt::format("#{} goes without a profile, since {}", work.contenders[0], reason);
  }
  // Where the reference runs too, no one kernel is to blame, and the search cannot do without it.
  if (std::ranges::count(work.contenders, kNoVariant) > 0 || search_.learns()) {
    context_.journal.set_state(
        State::FAILED, fmt::format("the job {} is quarantined, since {}; look at those workers, "
                                   "then `cultivar resume`",
                                   work.id, reason));
    return str(search_.standing->getReason());
  }
  context_.journal.record([&](Entry::Builder entry) {
    entry.initQuarantined().setVariant(work.contenders[0]);
    entry.getQuarantined().setReason(reason);
  });
  return fmt::format("#{} is quarantined, since {}", work.contenders[0], reason);
}

}  // namespace cultivar
