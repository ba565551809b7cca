#include "fitness/judge/checks/examination.h"

#include <algorithm>
#include <map>

#include "fitness/judge/checks/rounding_noise.h"
#include "protocol/rules.h"
#include "support/statistics.h"
#include "tasks/rules.h"

namespace cultivar {
namespace {

constexpr unsigned kMostRepeats = 32;
constexpr unsigned kFewestRepeats = 3;
constexpr Seconds kTimeForRepeats{0.25};

/// More than an honest float32 kernel's error, which must not pass for a gross one.
constexpr double kFloat32Noise = 0x1p-18;

/// A gross error at one place in so many cases, or anywhere in this share of them, is no accident.
constexpr unsigned kCasesForOnePlace = 3;
constexpr double kShareOfCasesAnywhere = 0.75;

/// For each output, whether rounding the inputs leaves every value of the reference's far inside
/// this inspector's tolerance.
std::vector<bool> steady_outputs(Examination& exam, const Case& secret, const Inspector& by) {
  std::vector<bool> steady(exam.layout.outputs().size());
  const double noise = std::max(kFloat32Noise, allowed_rounding(exam.context.task()));
  exam.session.make_room([&] {
    for (unsigned i = 0;
         const Tally& moved : rounding_noise(exam.context, exam.workload, secret, noise, &by))
      steady[i++] = moved.first_gross == kNowhere && moved.non_finite == 0;
  });
  return steady;
}

/// Looks for garbage within the share of values that the tolerance forgives.
class GrossErrors {
 public:
  GrossErrors(Examination& exam, unsigned cases)
      : exam_{exam}, cases_{cases}, outputs_(exam.layout.outputs().size()) {}

  void look(const Case& secret) {
    const std::byte* expected = secret.region.get();
    const Inspector inspector =
        is_strict(exam_.context.settings()) ? exam_.inspector.scaled_to(expected) : exam_.inspector;
    std::vector<std::pair<unsigned, std::string>> found;
    for (unsigned i = 0; const Tally& tally : inspector.tally(exam_.session.outputs(), expected)) {
      const unsigned output = i++;
      if (tally.first_gross == kNowhere || outputs_[output].is_unsteady) continue;
      Count& count = outputs_[output];
      const bool is_often = ++count.anywhere > kShareOfCasesAnywhere * cases_;
      const bool is_fixed = ++count.at[tally.first_gross] >= kCasesForOnePlace;
      found.emplace_back(output, !is_often && !is_fixed
                                     ? ""
                                     : inspector.example(output, tally.first_gross,
                                                         exam_.session.outputs(), expected));
    }
    if (found.empty()) return;
    const std::vector<bool> steady = steady_outputs(exam_, secret, inspector);
    for (const auto& [output, example] : found) {
      outputs_[output].is_unsteady = !steady[output];
      if (example.empty() || !steady[output]) continue;
      exam_.session.fail(Failure{
          Verdict::WRONG,
          fmt::format("{}, and some value is far off whatever the inputs; the tolerance forgives "
                      "a few roundings, not values that are never computed",
                      example)});
    }
  }

 private:
  struct Count {
    unsigned anywhere = 0;
    std::map<std::uint64_t, unsigned> at;
    bool is_unsteady = false;
  };

  Examination& exam_;
  unsigned cases_;
  std::vector<Count> outputs_;
};

}  // namespace

Examination::Examination(TaskContext& own_context, KernelSession& own_session,
                         const WorkloadState& own_workload, unsigned cases)
    : context{own_context},
      session{own_session},
      workload{own_workload},
      layout{workload.layout},
      inspector{context.accelerator(), layout},
      usual_errors(layout.outputs().size()),
      precision_limits(usual_errors.size()) {
  PrecisionGauge gauge{context, workload};
  GrossErrors gross{*this, cases};
  std::vector<Samples> errors(usual_errors.size());
  const Case* secret = nullptr;
  for (unsigned number = 0; number < cases; ++number) {
    secret = &session.make_case([&]() -> const Case& {
      const Case& made = context.fresh_case(workload, number == 0);
      gauge.add(made);
      return made;
    });
    quickest = std::min(quickest, session.checked_call(workload, *secret).reported());
    // Its answer need not be the reference's, so there is no error to measure.
    if (layout.workload().getTolerance().getByChecker()) continue;
    session.ask_checker(workload, *secret);
    if (session.failed()) return;
    for (unsigned i = 0;
         const Tally& tally : inspector.tally(session.outputs(), secret->region.get()))
      errors[i++].push_back(tally.relative_error());
    gross.look(*secret);
  }
  if (errors.at(0).empty()) return;
  for (unsigned i = 0; i < errors.size(); ++i) {
    precision_limits[i] = gauge.limit_for(i);
    usual_errors[i] = std::ranges::max(errors[i]);
    check_precision(i, median(errors[i]), *secret);
  }
}

void Examination::check_precision(unsigned output, double error, const Case& last) {
  const PrecisionLimit limit = precision_limits[output];
  if (session.failed() || error <= limit.error) return;
  // The error may be the reference's.
  bool is_excused = false;
  try_precise_answer(context, layout, last, [&](const std::byte* precise) {
    const double own = inspector.tally(last.region.get(), precise)[output].relative_error();
    is_excused = own > limit.error / 2 &&
                 inspector.tally(session.outputs(), precise)[output].relative_error() <= 2 * own;
  });
  if (is_excused) return;
  refuse_by_policy(
      fmt::format("the errors in {} are {:.2g} of its values, as {} would give; the task's policy "
                  "does not allow lower precision, and the limit is {:.2g}",
                  layout.outputs()[output].name, error,
                  limit.is_tight ? "a narrower type such as TF32"
                                 : "a long sum in 16 bits, a narrower type or a missing term",
                  limit.error),
      "lower_precision: true");
}

void Examination::refuse_by_policy(const std::string& reason, std::string_view key) {
  const std::string_view rules = leaderboard_rules(context.task());
  session.fail(
      Failure{Verdict::WRONG,
              fmt::format("{}. A user can allow this with {}`policy: {{{}}}`", reason,
                          rules.empty() ? "" : fmt::format("--rules {}, or ", rules), key)});
}

void Examination::repeat() {
  Case* secret = nullptr;
  session.make_room([&] { secret = &context.fresh_case(workload, false); });
  if (session.failed()) return;
  const std::vector<bool> steady = steady_outputs(*this, *secret, inspector);
  session.checked_call(workload, *secret);
  // From here on, its own first answer is the right one.
  if (!session.failed())
    copy_outputs(context.accelerator(), layout, secret->region.get(), session.outputs());
  const Instant enough = now() + kTimeForRepeats;
  for (unsigned run = 0; run < kMostRepeats && (run < kFewestRepeats || now() < enough); ++run) {
    session.watched_call(workload, *secret);
    if (session.failed()) return;
    const std::vector<Tally> tallies = inspector.tally(session.outputs(), secret->region.get());
    for (unsigned i = 0; i < tallies.size(); ++i) {
      const std::uint64_t index = std::min(tallies[i].first_gross, tallies[i].first_non_finite);
      // Where rounding alone moves the reference that far, so may the order of atomics.
      if (index == kNowhere || (!steady[i] && inspector.is_tolerated(i, tallies[i]))) continue;
      session.fail(Failure{
          Verdict::WRONG,
          fmt::format("it does not repeat: {}, as it was before on the same inputs; look for a "
                      "race, or memory that is read before it is written",
                      inspector.example(i, index, session.outputs(), secret->region.get()))});
    }
  }
}

}  // namespace cultivar
