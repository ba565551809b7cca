#include "fitness/judge/contest.h"

#include <algorithm>
#include <mutex>
#include <numeric>
#include <random>
#include <utility>

#include "fitness/judge/checks/audit.h"
#include "fitness/judge/checks/drawn_shapes.h"
#include "fitness/judge/stage.h"
#include "fitness/judge/timing/baselines.h"
#include "fitness/judge/timing/scorecard.h"
#include "fitness/judge/tools/profiler.h"
#include "fitness/judge/tools/sanitizers.h"
#include "fitness/trial.h"
#include "protocol/fields.h"
#include "support/duel.h"
#include "support/hash.h"
#include "tasks/shapes/objective.h"

namespace cultivar {
namespace {

constexpr Seconds kLongCase{0.005};
constexpr double kClearlyBetter = 0.95;

bool sanitizes(EvaluateJob::Reader job) {
  return job.getScrutiny() == Scrutiny::FULL && job.getSettings().getSanitize();
}

class Contest {
 public:
  Contest(TaskContext& context, EvaluateJob::Reader job, const Entrants& entrants,
          const InterimListener& listener)
      : context_{context},
        job_{job},
        entrants_{entrants},
        listener_{listener},
        cards_(entrants.kernels.size()) {}

  void hold(Evaluation::Builder evaluation) {
    context_.in_kernels = {};
    const Purpose purpose = job_.getPurpose();
    if (purpose == Purpose::PROFILE) {
      const Stage stage{"profiling"};
      const std::scoped_lock alone{context_.launcher().device_lock()};
      cards_.at(0).profile =
          Profiler{context_, first(), source(), job_.getWithStalls()}
              .finish(to_vector(job_.getChampionUs()))
              .value_or(Record<Profile>{})
              .with([&](Profile::Builder found) { found.setWithStalls(job_.getWithStalls()); });
    }
    const bool complete = purpose != Purpose::PROFILE && purpose != Purpose::SURVEY && play_out();
    if (complete && entrants_.kernels[0]) scrutinise();

    write_cards(evaluation, complete);
    if (job_.getScrutiny() == Scrutiny::FULL)
      give_benchmarks_verdict(evaluation.getMeasurements()[0], complete);
    if (complete && job_.getWithCompiled() && !cards_[0].failure)
      time_other_baselines(context_, entrants_.compiled, evaluation);
    if (cards_.empty() || std::ranges::count(entrants_.kernels, false,
                                             &std::optional<Record<Built>>::has_value) > 0) {
      evaluation.setSurvey(*context_.survey);
    }
    evaluation.setKernelSeconds(static_cast<float>(context_.in_kernels.count()));
  }

 private:
  void write_cards(Evaluation::Builder evaluation, bool complete) const {
    evaluation.setPurpose(job_.getPurpose());
    auto measurements = evaluation.initMeasurements(cards_.size());
    for (unsigned i = 0; i < cards_.size(); ++i) {
      measurements[i].setVariant(job_.getContenders()[i].getVariant());
      cards_[i].write(measurements[i], complete);
    }
  }

  void tell_listener() const {
    if (!listener_) return;
    listener_(*Record<Evaluation>::build(
        [&](Evaluation::Builder interim) { write_cards(interim, true); }));
  }

  [[nodiscard]] Built::Reader first() const { return *entrants_.kernels.at(0).value(); }
  [[nodiscard]] File::Reader source() const {
    return job_.getContenders()[0].getKernel().getFiles()[0];
  }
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

  /// By a round that counts for nothing else, unless the kernel fails. Says whether it passed.
  bool give_first_verdict() {
    const std::scoped_lock alone{context_.launcher().device_lock()};
    const Round round = time_kernel(context_, first(), nullptr);
    cards_[0].add(context_.task(), round);
    if (round.failure) return false;
    tell_listener();
    cards_[0] = {};
    return true;
  }

  void play_round(std::size_t contender) {
    const std::scoped_lock alone{context_.launcher().device_lock()};
    Scorecard& card = cards_[contender];
    bool is_retake = false;
    const auto play = [&] {
      if (std::exchange(is_retake, true) || context_.disturbed) card.gate_readings.clear();
      const auto& kernel = entrants_.kernels[contender];
      if (!kernel) return time_reference(context_);
      if (job_.getPurpose() != Purpose::SCREEN)
        return time_kernel(context_, **kernel, &card.gate_readings);
      return screen_kernel(context_, **kernel, job_);
    };
    card.add(context_.task(), undisturbed(context_, play), to_vector(job_.getFamilyUs()));
  }

  /// Says whether every contender got through.
  bool play_out() {
    const Stage stage{"timing"};
    if (listener_ && entrants_.kernels.at(0) && !give_first_verdict()) return false;
    std::vector<std::size_t> order(cards_.size());
    std::iota(order.begin(), order.end(), 0);
    std::mt19937_64 random{secret_number()};
    while (!is_over()) {
      if (job_.getPurpose() != Purpose::SCREEN && has_kernels()) context_.renew_pools();
      // In a fixed order, whatever depends on who ran last would always favour one side.
      std::ranges::shuffle(order, random);
      for (const std::size_t i : order) {
        play_round(i);
        if (cards_[i].failure) return false;
      }
      // Nsight Compute starts during the other rounds. Most duels need none.
      if (job_.getPurpose() == Purpose::BASELINE && entrants_.kernels[0]) start_profile();
    }
    tell_listener();
    return true;
  }

  /// A trial's source has been screened, so it is audited only if it is clearly better in all.
  [[nodiscard]] bool is_too_good(const Scorecard& card) const {
    if (!card.too_good || !is_trial(job_) || job_.getFamilyUs().size() == 0) return card.too_good;
    return card.rounds_us.at(0) <
           kClearlyBetter * objective_of(context_.task(), to_vector(job_.getFamilyUs()));
  }

  void scrutinise() {
    Scorecard& card = cards_[0];
    for (const auto note : first().getNotes()) card.notes.insert(str(note));
    if (job_.getPurpose() == Purpose::DUEL && duel() != Duel::won) return;
    if (job_.getScrutiny() == Scrutiny::NONE && !is_too_good(card)) return;
    // Autotuning takes the least of many times, which only long calls of ours could all spoil.
    std::unique_lock alone{context_.launcher().device_lock(), std::defer_lock};
    if (context_.workloads().back().case_time > kLongCase) alone.lock();
    {
      const Stage stage{"auditing"};
      start_profile();
      if (profiler_) profiler_->start_reading_counters();
      card.add(audit(context_, first(), job_.getEveryWorkload()));
      card.audited = true;
    }
    if (!card.failure) audit_ranges();
    if (!card.failure && sanitizes(job_)) {
      const Stage stage{"running the sanitizers"};
      card.add(sanitize(context_, first(), entrants_.instrumented, job_.getEveryWorkload()));
    }
    if (card.failure) return profiler_.reset();
    tell_listener();
    if (!profiler_) return;
    const Stage stage{"profiling"};
    card.profile = profiler_->finish(card.typical_us());
  }

  /// If the job brings one, and it has not been started.
  void start_profile() {
    if (job_.getScrutiny() == Scrutiny::FULL && !profiler_)
      profiler_.emplace(context_, first(), source(), false);
  }

  void audit_ranges() {
    if (context_.task().getRanges().size() == 0) return;
    const Stage stage{"auditing at other shapes"};
    if (profiler_) profiler_->read_counters();  // Those shapes are timed.
    Scorecard& card = cards_[0];
    DrawnShapes shapes{context_, view(source().getContent())};
    card.add(shapes.audit(first()));
    if (sanitizes(job_) && !card.failure)
      card.add(shapes.sanitize(first(), entrants_.instrumented));
    card.drawn_shapes = shapes.timings();
  }

  void give_benchmarks_verdict(Measurement::Builder measurement, bool complete) {
    std::optional<Failure> failure;
    if (!complete || cards_[0].outdid_reference) {
      const Stage stage{"asking what its benchmark would say"};
      const bool hung = cards_[0].failure && cards_[0].failure->verdict == Verdict::TIMEOUT;
      failure = hung ? cards_[0].failure : benchmark_failure(context_, first());
    }
    measurement.setBenchmarkVerdict(failure ? failure->verdict : Verdict::PASS);
    if (failure) measurement.setBenchmarkReason(failure->reason);
  }

  TaskContext& context_;
  EvaluateJob::Reader job_;
  const Entrants& entrants_;
  const InterimListener& listener_;
  std::vector<Scorecard> cards_;
  std::optional<Profiler> profiler_;
};

}  // namespace

void start_runners_ahead(TaskContext& context, EvaluateJob::Reader job) {
  if (job.getContenders().size() == 0 || !job.getContenders()[0].hasKernel()) return;
  const Language language = job.getContenders()[0].getKernel().getLanguage();
  context.start_runners_ahead(language);
  if (sanitizes(job))
    start_sanitizers_ahead(context, language, context.task().getRanges().size() > 0 ? 2 : 1);
}

Record<Evaluation> hold_contest(TaskContext& context, EvaluateJob::Reader job,
                                const Entrants& entrants, const InterimListener& listener) {
  return Record<Evaluation>::build([&](Evaluation::Builder evaluation) {
    Contest{context, job, entrants, listener}.hold(evaluation);
  });
}

}  // namespace cultivar
