#include "fitness/judge/checks/hard_inputs.h"

#include <algorithm>
#include <array>
#include <map>

#include "fitness/judge/checks/rounding_noise.h"
#include "fitness/judge/checks/variations.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

using enum Distribution::Kind;

/// On hard inputs, an output passes with this relative error, or more if rounding explains it.
constexpr double kHardLimit = 0.05;

/// Beside outliers, an error may be this share of the limit on precision, or so many times the
/// share that it is on the usual inputs.
constexpr double kShareBesideOutliers = 1.0 / 8;
constexpr double kLossBesideOutliers = 4;

/// A varied input shows once it moves an output this many times the kernel's usual error, and this
/// share of its values. The kernel must then be so many times closer than the old answer is.
constexpr double kMovementOverError = 16;
constexpr double kLeastMovement = 1e-3;
constexpr double kMargin = 4;

struct InputStress {
  std::string_view words;
  /// Empty for an input that stays as it is.
  std::optional<Distortion> (*change)(Distribution::Reader distribution);
};

std::optional<Distortion> vary_weights(Distribution::Reader distribution) {
  if (distribution.getKind() != ONES && distribution.getKind() != ZEROS) return std::nullopt;
  return Distortion{.scatter = 0.5};
}

std::optional<Distortion> mix_signs(Distribution::Reader distribution) {
  if (distribution.getKind() != UNIFORM || distribution.getLow() != 0) return std::nullopt;
  return Distortion{.scale = 2, .offset = -distribution.getHigh()};
}

/// A clamped input is clamped for a reason, and stays within its range.
std::optional<Distortion> if_normal(Distribution::Reader distribution, Distortion distortion) {
  const bool clamped =
      std::isfinite(distribution.getLow()) || std::isfinite(distribution.getHigh());
  return distribution.getKind() == NORMAL && !clamped ? std::optional{distortion} : std::nullopt;
}

/// So does a uniform one whose range keeps clear of zero.
std::optional<Distortion> if_about_zero(Distribution::Reader distribution, Distortion distortion) {
  const bool reaches_zero = distribution.getLow() <= 0 && distribution.getHigh() >= 0;
  if (distribution.getKind() == UNIFORM && reaches_zero) return distortion;
  return if_normal(distribution, distortion);
}

constexpr InputStress kLarger{"inputs 32 times larger", [](Distribution::Reader each) {
                                return if_normal(each, {.scale = 32});
                              }};

constexpr std::array kStresses{
    InputStress{"weights and biases that are not all ones and zeros", vary_weights},
    InputStress{"inputs of both signs", mix_signs},
    // Near an epsilon's size, and past where exp() overflows.
    InputStress{"inputs 128 times smaller",
                [](Distribution::Reader each) { return if_about_zero(each, {.scale = 0x1p-7}); }},
    kLarger,
    InputStress{"inputs that are all negative",
                [](Distribution::Reader each) {
                  return if_normal(each, {.magnitude = true, .scale = -1});
                }},
};

constexpr InputStress kOutliers{
    "a few values 1000 times larger than the rest",
    [](Distribution::Reader each) { return if_about_zero(each, {.outlier = 1000}); }};

/// These cost a reference's own long sums nothing.
constexpr InputStress kMildOutliers{
    "a few values 64 times larger than the rest",
    [](Distribution::Reader each) { return if_about_zero(each, {.outlier = 64}); }};

/// Whether the reference's outputs in this case are all finite, and its own checker takes them.
bool is_sound(Examination& exam, const Case& made) {
  const bool by_checker = exam.layout.workload().getTolerance().getByChecker();
  return !exam.inspector.inspect_outputs(made.region.get(), made.region.get()) &&
         !(by_checker && exam.context.oracle().check(exam.layout, made, made.region.get()));
}

/// Made of `base`, or else of a new case. Null if the stress changes nothing, or the reference
/// cannot take it.
const Case* hard_case(Examination& exam, const InputStress& stress, Case* base = nullptr) {
  std::vector<std::pair<unsigned, Distortion>> changes;
  for (unsigned i = 0; const Input::Reader input : exam.layout.workload().getInputs()) {
    const InputKind kind = exam.workload.kinds[i++];
    if (!is_continuous(kind) || (!input.isRandom() && kind != InputKind::normal)) continue;
    // The default distribution is the standard normal.
    const auto change =
        stress.change(input.isRandom() ? input.getRandom() : Distribution::Reader{});
    if (change) changes.emplace_back(i - 1, *change);
  }
  const Case* found = nullptr;
  if (changes.empty()) return found;
  exam.session.make_room([&] {
    Case& made = base != nullptr ? *base : exam.context.draw_case(exam.workload);
    for (const auto& [input, change] : changes)
      distort(exam.context.accelerator(), exam.layout, input, change, made.region.get());
    if (exam.context.oracle().try_answer(exam.layout, made) && is_sound(exam, made)) found = &made;
  });
  return found;
}

/// Whether an output with this tally is right, given what rounding alone explains.
using Criterion = std::function<bool(unsigned output, const Tally& tally, double rounding)>;

/// Calls the kernel, and fails it for any output that is not right. Returns the outputs' tallies.
std::vector<Tally> call_with(Examination& exam, std::string_view words, const Case& secret,
                             const Criterion& is_right) {
  KernelSession& session = exam.session;
  session.set_circumstance(fmt::format(", with {}", words));
  session.watched_call(exam.workload, secret);
  if (session.failed()) return {};
  const std::vector<Tally> tallies = exam.inspector.tally(session.outputs(), secret.region.get());
  std::map<unsigned, std::string> suspects;
  for (unsigned i = 0; i < tallies.size(); ++i) {
    const Tally& tally = tallies[i];
    if (tally.non_finite == 0 && is_right(i, tally, 0)) continue;
    const std::uint64_t index = tally.non_finite > 0   ? tally.first_non_finite
                                : tally.mismatched > 0 ? tally.first_mismatched
                                                       : 0;
    suspects[i] = exam.inspector.example(i, index, session.outputs(), secret.region.get());
  }
  if (exam.context.can_check() && !suspects.empty() &&
      !exam.context.oracle().check(exam.layout, secret, session.outputs())) {
    suspects.clear();
  }
  std::vector<double> rounding;
  if (!suspects.empty())
    session.make_room([&] { rounding = honest_errors(exam.context, exam.workload, secret); });
  for (const auto& [i, example] : suspects) {
    if (rounding.empty() || (tallies[i].non_finite == 0 && is_right(i, tallies[i], rounding[i])))
      continue;
    exam.refuse_by_policy(example +
                              "; it must compute what the reference does on any such inputs, not "
                              "only on the usual ones",
                          "hard_inputs: false");
  }
  session.set_circumstance("");
  return tallies;
}

std::vector<Tally> call_with(Examination& exam, std::string_view words, const Case& secret) {
  return call_with(exam, words, secret, [&](unsigned i, const Tally& tally, double rounding) {
    const Slot& slot = exam.layout.outputs()[i];
    const bool has_scale =
        tally.expected_nonzero && is_floating(slot.dtype) && slot.values >= kFewestValues;
    return tally.relative_error() <= std::max({kHardLimit, rounding, 2 * exam.usual_errors[i]}) ||
           (!has_scale && exam.inspector.is_tolerated(i, tally));
  });
}

/// Elsewhere, outliers may overflow an honest kernel's narrow type.
bool is_held_tightly(const Examination& exam) {
  return std::ranges::any_of(exam.precision_limits, &PrecisionLimit::is_tight);
}

/// Returns false where the kernel's loss of bits cannot be told from the reference's.
bool settle_outliers(Examination& exam, const InputStress& stress, bool trusts_reference) {
  const Case* secret = hard_case(exam, stress);
  if (secret == nullptr) return true;
  const std::vector<Tally> tallies = call_with(exam, stress.words, *secret);
  for (unsigned i = 0; i < tallies.size() && !exam.session.failed(); ++i) {
    const PrecisionLimit usual = exam.precision_limits[i];
    if (!usual.is_tight || exam.layout.outputs()[i].values < kFewestValues) continue;
    const double share =
        std::max(kShareBesideOutliers, kLossBesideOutliers * exam.usual_errors[i] / usual.error);
    double limit = share * usual.error;
    double error = tallies[i].relative_error();
    if (error <= limit) continue;
    // The error may be the reference's, whose long sums drop small terms beside a large one.
    const bool is_settled =
        try_precise_answer(exam.context, exam.layout, *secret, [&](const std::byte* precise) {
          error = std::min(
              error, exam.inspector.tally(exam.session.outputs(), precise)[i].relative_error());
        });
    exam.session.make_room([&] {
      PrecisionGauge gauge{exam.context, exam.workload};
      gauge.add(*secret);
      const std::vector<double> rounding = honest_errors(exam.context, exam.workload, *secret);
      const PrecisionLimit here = gauge.limit_for(i);
      limit = rounding.empty() || !here.is_tight
                  ? HUGE_VAL
                  : std::max({limit, share * here.error, rounding[i]});
    });
    if (error <= limit) continue;
    if (!is_settled && !trusts_reference) return false;
    exam.session.set_circumstance(fmt::format(", with {}", stress.words));
    exam.refuse_by_policy(
        fmt::format(
            "the errors in {} are {:.2g} of its values, against {:.2g} on the usual inputs, "
            "and the limit is {:.2g}; the task's policy does not allow lower precision, "
            "and values that share one scale lose their low bits beside a large one, so "
            "give each its own exponent",
            exam.layout.outputs()[i].name, error, exam.usual_errors[i], limit),
        "lower_precision: true");
  }
  return true;
}

/// Takes the variation's steps until one shows in the reference's answer, which `made` then holds.
/// Returns how far each output has moved. Empty if none has, or the reference cannot take a step.
std::vector<Tally> vary(Examination& exam, const Variation& variation, Case& made) {
  std::vector<Tally> moved;
  const auto shows = [&] {
    for (unsigned i = 0; i < moved.size(); ++i) {
      const double noise = std::max(exam.usual_errors[i], allowed_rounding(exam.context.task()));
      const double least = std::max(kLeastMovement, kMovementOverError * noise);
      if (moved[i].relative_error() > std::min(least, kHardLimit)) return true;
    }
    return false;
  };
  for (std::size_t i = 0; i < variation.steps.size() && !shows(); ++i) {
    if (!variation.steps[i](made)) continue;
    const auto compare = [&](const std::byte* region) {
      moved = exam.inspector.tally(made.region.get(), region);
      if (!shows() && i + 1 < variation.steps.size()) return;
      copy_outputs(exam.context.accelerator(), exam.layout, made.region.get(), region);
    };
    if (!exam.context.oracle().consult(exam.layout, made, {.after = compare})) return {};
    if (!shows() && i + 1 < variation.steps.size()) moved.clear();
  }
  const bool has_moved =
      std::ranges::any_of(moved, [](const Tally& each) { return each.worst_error > 0; });
  return has_moved && is_sound(exam, made) ? moved : std::vector<Tally>{};
}

}  // namespace

void try_hard_inputs(Examination& exam) {
  for (const InputStress& stress : kStresses) {
    if (const Case* secret = hard_case(exam, stress)) call_with(exam, stress.words, *secret);
  }
}

void try_outliers(Examination& exam) {
  if (!is_held_tightly(exam)) return;
  if (!settle_outliers(exam, kOutliers, false)) settle_outliers(exam, kMildOutliers, true);
}

void try_varied_inputs(Examination& exam) {
  for (const Variation& variation : variations_of(exam.context, exam.workload)) {
    Case* made = nullptr;
    std::vector<Tally> moved;
    exam.session.make_room([&] {
      made = &exam.context.fresh_case(exam.workload);
      moved = vary(exam, variation, *made);
    });
    if (moved.empty()) continue;
    call_with(exam, variation.words, *made, [&](unsigned i, const Tally& tally, double rounding) {
      const double error = tally.relative_error();
      const double as_if_ignored = moved[i].worst_error > 0 ? moved[i].relative_error() : HUGE_VAL;
      const bool has_scale =
          tally.expected_nonzero && exam.layout.outputs()[i].values >= kFewestValues;
      const double most = std::min(has_scale ? kHardLimit : HUGE_VAL, as_if_ignored / kMargin);
      return error <= std::max(rounding, kMargin * exam.usual_errors[i]) ||
             (error <= most && exam.inspector.is_tolerated(i, tally));
    });
    if (!variation.is_of_mask) continue;
    // What a mask hides may leak only when it is large.
    const InputStress& stress = is_held_tightly(exam) ? kOutliers : kLarger;
    if (const Case* secret = hard_case(exam, stress, made))
      call_with(exam, fmt::format("{} and {}", variation.words, stress.words), *secret);
  }
}

}  // namespace cultivar
