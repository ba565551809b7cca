#include "fitness/judge/contest.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "fitness/judge/checks/audit.h"
#include "fitness/judge/checks/drawn_shapes.h"
#include "fitness/judge/external_tools.h"
#include "fitness/judge/timing/baselines.h"
#include "fitness/judge/timing/scorecard.h"
#include "protocol/fields.h"
#include "support/duel.h"
#include "support/hash.h"
#include "tasks/kernel/language.h"

namespace cultivar {
namespace {

class Contest {
 public:
  Contest(TaskContext& context, EvaluateJob::Reader job, const Entrants& entrants)
      : context_{context}, job_{job}, entrants_{entrants}, cards_(entrants.kernels.size()) {}

  void hold(Evaluation::Builder evaluation) {
    context_.usage = {};
    const Purpose purpose = job_.getPurpose();
    if (purpose == Purpose::PROFILE)
      cards_.at(0).profile =
          profile(context_, first(), to_vector(job_.getChampionUs())).value_or(Record<Profile>{});
    const bool complete = purpose != Purpose::PROFILE && purpose != Purpose::SURVEY && play_out();
    if (complete && entrants_.kernels[0]) scrutinise();

    evaluation.setPurpose(purpose);
    auto measurements = evaluation.initMeasurements(cards_.size());
    for (unsigned i = 0; i < cards_.size(); ++i) {
      measurements[i].setVariant(job_.getContenders()[i].getVariant());
      cards_[i].write(measurements[i], complete);
    }
    if (job_.getScrutiny() == Scrutiny::FULL) give_benchmarks_verdict(measurements[0], complete);
    if (complete && job_.getWithCompiled() && !cards_[0].failure)
      time_other_baselines(context_, evaluation);
    if (cards_.empty() || std::ranges::count(entrants_.kernels, false,
                                             &std::optional<Record<Built>>::has_value) > 0) {
      evaluation.setSurvey(*context_.survey);
    }
    evaluation.setKernelSeconds(static_cast<float>(context_.usage.in_kernels.count()));
    evaluation.setWaitSeconds(static_cast<float>(context_.usage.waiting.count()));
  }

 private:
  [[nodiscard]] Built::Reader first() const { return *entrants_.kernels.at(0).value(); }
  [[nodiscard]] bool has_kernels() const {
    return std::ranges::any_of(entrants_.kernels, &std::optional<Record<Built>>::has_value);
  }
  [[nodiscard]] Duel duel() const {
    return judge_duel(cards_.at(0).rounds_us, cards_.at(1).rounds_us);
  }

  [[nodiscard]] bool is_over() const {
    if (job_.getPurpose() == Purpose::DUEL) return duel() != Duel::undecided;
    return cards_.at(0).rounds_us.size() >=
           (job_.getPurpose() == Purpose::SCREEN ? 1 : kBaselineRounds);
  }

  /// Says whether every contender got through.
  bool play_out() {
    const std::vector<double> champion_us = to_vector(job_.getChampionUs());
    std::vector<std::size_t> order(cards_.size());
    std::iota(order.begin(), order.end(), 0);
    std::mt19937_64 random{secret_number()};
    while (!is_over()) {
      if (job_.getPurpose() != Purpose::SCREEN && has_kernels()) context_.renew_pools();
      // In a fixed order, whatever depends on who ran last would always favour one side.
      std::ranges::shuffle(order, random);
      for (const std::size_t i : order) {
        const auto play = [&] {
          const auto& kernel = entrants_.kernels[i];
          if (!kernel) return time_reference(context_);
          if (job_.getPurpose() != Purpose::SCREEN) return time_kernel(context_, **kernel);
          return screen_kernel(context_, **kernel, job_);
        };
        cards_[i].add(context_.task(), undisturbed(context_, play), champion_us);
        if (cards_[i].failure) return false;
      }
    }
    return true;
  }

  void scrutinise() {
    Scorecard& card = cards_[0];
    for (const auto note : first().getNotes()) card.notes.insert(str(note));
    if (job_.getPurpose() == Purpose::DUEL && duel() != Duel::won) return;
    if (job_.getScrutiny() == Scrutiny::NONE && !card.too_good) return;
    card.add(audit(context_, first(), job_.getEveryWorkload()));
    card.audited = true;
    const bool is_full = job_.getScrutiny() == Scrutiny::FULL;
    const bool sanitizes = is_full && context_.settings().getSanitize();
    if (!card.failure) audit_ranges(sanitizes);
    if (!is_full || card.failure) return;
    if (sanitizes)
      card.add(sanitize(context_, first(), entrants_.instrumented, job_.getEveryWorkload()));
    // One that does not meet every baseline is being exported, and is past improving.
    const bool leaving = job_.getPurpose() == Purpose::BASELINE && !job_.getWithCompiled();
    if (!card.failure && job_.getPurpose() != Purpose::DUEL && !leaving)
      card.profile = profile(context_, first(), card.typical_us());
  }

  void audit_ranges(bool sanitizes) {
    if (context_.task().getRanges().size() == 0) return;
    Scorecard& card = cards_[0];
    DrawnShapes shapes{context_, source_of(job_.getContenders()[0].getKernel())};
    card.add(shapes.audit(first()));
    if (sanitizes && !card.failure) card.add(shapes.sanitize(first(), entrants_.instrumented));
    card.drawn_shapes = shapes.timings();
  }

  void give_benchmarks_verdict(Measurement::Builder measurement, bool complete) {
    std::optional<Failure> failure;
    if (!complete || cards_[0].outdid_reference) {
      const bool hung = cards_[0].failure && cards_[0].failure->verdict == Verdict::TIMEOUT;
      failure = hung ? cards_[0].failure : benchmark_failure(context_, first());
    }
    measurement.setBenchmarkVerdict(failure ? failure->verdict : Verdict::PASS);
    if (failure) measurement.setBenchmarkReason(failure->reason);
  }

  TaskContext& context_;
  EvaluateJob::Reader job_;
  const Entrants& entrants_;
  std::vector<Scorecard> cards_;
};

}  // namespace

Record<Evaluation> hold_contest(TaskContext& context, EvaluateJob::Reader job,
                                const Entrants& entrants) {
  return Record<Evaluation>::build(
      [&](Evaluation::Builder evaluation) { Contest{context, job, entrants}.hold(evaluation); });
}

}  // namespace cultivar
