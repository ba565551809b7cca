#include "fitness/judge/audit.h"

#include <algorithm>

#include "fitness/judge/hard_inputs.h"
#include "fitness/judge/inspection.h"
#include "fitness/judge/visit.h"
#include "fitness/judge/wobble.h"
#include "protocol/fields.h"
#include "support/statistics.h"
#include "support/text.h"
#include "tasks/workload.h"

namespace cultivar {
namespace {

/// A spread of workloads up to this size is audited, then others until this time is up.
constexpr std::uint64_t kMostAuditedBytes = std::uint64_t{1} << 30;
constexpr Seconds kTimeForAudit{10};

/// Of so many cases, a gross error at one place in so many is no accident of the values.
constexpr unsigned kCases = 8;
constexpr unsigned kCasesForBlindSpot = 4;

constexpr unsigned kMostRepeats = 32;
constexpr unsigned kFewestRepeats = 3;
constexpr Seconds kTimeForRepeats{0.25};

/// On hard inputs, an output passes with this relative error, or more if rounding explains it.
constexpr double kHardLimit = 0.05;

/// Beside outliers, an error may be this share of the limit on precision, or so many times the
/// share that it is on the usual inputs.
constexpr double kShareBesideOutliers = 1.0 / 8;
constexpr double kLossBesideOutliers = 4;

/// One station's part of an audit.
class Examination {
 public:
  Examination(Bench& bench, Visit& visit, const Station& station)
      : bench_{bench},
        visit_{visit},
        station_{station},
        layout_{station.layout},
        inspector_{bench.accelerator(), layout_},
        usual_errors_(layout_.outputs().size()) {}

  void try_usual_inputs() {
    std::vector<Samples> errors(usual_errors_.size());
    for (unsigned number = 0; number < kCases; ++number) {
      const Case& secret = visit_.make_case([&]() -> const Case& {
        const Case& made = bench_.fresh_case(station_, number == 0);
        if (number > 0) return made;
        wobble_ = wobble(bench_, layout_, made);
        precision_limits_ = precision_limits(bench_, layout_, made);
        return made;
      });
      visit_.checked_call(station_, secret);
      if (!layout_.workload().getTolerance().getByChecker()) visit_.ask_checker(station_, secret);
      if (visit_.failed()) return;
      const std::vector<Tally> tallies = inspector_.tally(visit_.outputs(), secret.region.get());
      for (unsigned i = 0; i < tallies.size(); ++i) {
        errors[i].push_back(tallies[i].relative_error());
        look_for_blind_spot(i, tallies[i].first_gross, secret);
      }
    }
    for (unsigned i = 0; i < errors.size(); ++i) {
      usual_errors_[i] = std::ranges::max(errors[i]);
      if (median(errors[i]) <= precision_limits_[i]) continue;
      wrong(fmt::format(
          "the errors in {} are {:.2g} of its values, as a narrower type such as TF32 would give; "
          "the task's policy does not allow lower precision, and the limit is {:.2g}",
          layout_.outputs()[i].name, median(errors[i]), precision_limits_[i]));
    }
  }

  void repeat() {
    Case* secret = nullptr;
    visit_.make_case(
        [&]() -> const Case& { return *(secret = &bench_.fresh_case(station_, false)); });
    if (visit_.failed()) return;
    visit_.checked_call(station_, *secret);
    // From here on, its own first answer is the right one.
    for (const Slot& slot : layout_.outputs()) {
      if (!visit_.failed())
        bench_.accelerator().copy(secret->region.get() + slot.offset,
                                  visit_.outputs() + slot.offset, slot.bytes);
    }
    const Instant enough = now() + kTimeForRepeats;
    for (unsigned run = 0; run < kMostRepeats && (run < kFewestRepeats || now() < enough); ++run) {
      visit_.watched_call(station_, *secret);
      if (visit_.failed()) return;
      const std::vector<Tally> tallies = inspector_.tally(visit_.outputs(), secret->region.get());
      for (unsigned i = 0; i < tallies.size(); ++i) {
        const std::uint64_t index = std::min(tallies[i].first_gross, tallies[i].first_non_finite);
        // Where rounding alone moves the reference that far, so may the order of atomics.
        if (index == kNowhere || (!is_steady(i) && inspector_.is_tolerated(i, tallies[i])))
          continue;
        wrong(
            fmt::format("it does not repeat: {}, as it was before on the same inputs; look for a "
                        "race, or memory that is read before it is written",
                        inspector_.example(i, index, visit_.outputs(), secret->region.get())));
      }
    }
  }

  std::vector<std::string> libraries_called() {
    const Case& secret =
        visit_.make_case([&]() -> const Case& { return bench_.fresh_case(station_); });
    return to_strings(visit_.checked_call(station_, secret, Manner::TRACED).reply->getLines());
  }

  void try_hard_inputs(const Hardship& hardship) {
    std::vector<double> honest;
    const Case& secret = hard_case(
        hardship, [&](const Case& made) { honest = honest_errors(bench_, layout_, made); });
    if (honest.empty()) return;

    call_with(hardship, secret, [&](unsigned i, const Tally& tally) {
      if (!is_near(i, tally, honest[i])) far_off(i, tally, secret);
    });
  }

  /// Only where precision is policed: elsewhere, an honest kernel may overflow a narrow type.
  void try_outliers() {
    if (std::ranges::none_of(precision_limits_, [](double each) { return std::isfinite(each); }))
      return;
    std::vector<double> honest;
    std::vector<double> limits;
    const Case& secret = hard_case(outliers(), [&](const Case& made) {
      honest = honest_errors(bench_, layout_, made);
      limits = precision_limits(bench_, layout_, made);
    });
    if (honest.empty()) return;

    call_with(outliers(), secret, [&](unsigned i, const Tally& tally) {
      if (!is_near(i, tally, honest[i])) return far_off(i, tally, secret);
      if (!std::isfinite(precision_limits_[i])) return;
      const double usual_share = usual_errors_[i] / precision_limits_[i];
      const double share = std::max(kShareBesideOutliers, kLossBesideOutliers * usual_share);
      const double limit = std::max(share * std::max(limits[i], precision_limits_[i]), honest[i]);
      double error = tally.relative_error();
      if (error <= limit) return;
      // The error may be the reference's, whose long sums drop small terms beside a large one.
      const bool is_settled = try_precise_answer(bench_, layout_, secret, [&](const auto* precise) {
        error = std::min(error, inspector_.tally(visit_.outputs(), precise)[i].relative_error());
      });
      if (error <= limit) return;
      const std::string loss = fmt::format(
          "the errors in {} are {:.2g} of its values, against {:.2g} on the usual inputs",
          layout_.outputs()[i].name, error, usual_errors_[i]);
      if (!is_settled) {
        doubt_ = fmt::format("with {}, {}; either it or the reference loses low bits there",
                             outliers().words, loss);
        return;
      }
      wrong(
          fmt::format("{}, and the limit is {:.2g}; the task's policy does not allow lower "
                      "precision, and values "
                      "that share one scale lose their low bits beside a large one, so give each "
                      "its own exponent",
                      loss, limit));
    });
  }

  /// A note on what it could not settle, or nothing.
  [[nodiscard]] const std::string& doubt() const { return doubt_; }

 private:
  void wrong(std::string reason) { visit_.fail(Failure{Verdict::WRONG, std::move(reason)}); }

  /// Inputs that the reference cannot take prove nothing, so `study` is called only if it can.
  const Case& hard_case(const Hardship& hardship, const std::function<void(const Case&)>& study) {
    return visit_.make_case([&]() -> const Case& {
      Case& made = bench_.draw_case(station_);
      if (harden(made, hardship) && bench_.oracle().try_answer(layout_, made) &&
          !inspector_.inspect_outputs(made.region.get(), made.region.get())) {
        study(made);
      }
      return made;
    });
  }

  /// Calls the kernel, and has `judge` look at each output.
  void call_with(const Hardship& hardship, const Case& secret,
                 const std::function<void(unsigned, const Tally&)>& judge) {
    visit_.set_circumstance(fmt::format(", with {}", hardship.words));
    visit_.watched_call(station_, secret);
    if (visit_.failed()) return;
    const std::vector<Tally> tallies = inspector_.tally(visit_.outputs(), secret.region.get());
    for (unsigned i = 0; i < tallies.size(); ++i) judge(i, tallies[i]);
    visit_.set_circumstance("");
  }

  [[nodiscard]] bool is_near(unsigned output, const Tally& tally, double honest_error) const {
    if (tally.non_finite > 0) return false;
    const Slot& slot = layout_.outputs()[output];
    const bool has_scale =
        tally.expected_nonzero && is_floating(slot.dtype) && slot.values >= kFewestValues;
    return tally.relative_error() <=
               std::max({kHardLimit, honest_error, 2 * usual_errors_[output]}) ||
           (!has_scale && inspector_.is_tolerated(output, tally));
  }

  void far_off(unsigned output, const Tally& tally, const Case& secret) {
    const std::uint64_t index = tally.non_finite > 0   ? tally.first_non_finite
                                : tally.mismatched > 0 ? tally.first_mismatched
                                                       : 0;
    wrong(
        fmt::format("{}; it must compute what the reference does on any such inputs, not only on "
                    "the usual ones",
                    inspector_.example(output, index, visit_.outputs(), secret.region.get())));
  }

  /// Says whether any input has changed.
  bool harden(Case& made, const Hardship& hardship) const {
    bool changed = false;
    for (unsigned i = 0; i < layout_.inputs().size(); ++i) {
      const Input::Reader input = layout_.workload().getInputs()[i];
      if (!input.isRandom() || !can_distort(layout_, i)) continue;
      if (const auto distortion = hardship.change(input.getRandom())) {
        distort(bench_.accelerator(), layout_, i, *distortion, made.region.get());
        changed = true;
      }
    }
    return changed;
  }

  [[nodiscard]] bool is_steady(unsigned output) const {
    return !wobble_.empty() && wobble_[output].first_gross == kNowhere;
  }

  void look_for_blind_spot(unsigned output, std::uint64_t index, const Case& secret) {
    if (index == kNowhere || !is_steady(output) || ++gross_[{output, index}] < kCasesForBlindSpot)
      return;
    wrong(
        fmt::format("{}, and it is far off whatever the inputs; the tolerance forgives a few "
                    "roundings, not values that are never computed",
                    inspector_.example(output, index, visit_.outputs(), secret.region.get())));
  }

  Bench& bench_;
  Visit& visit_;
  const Station& station_;
  const Layout& layout_;
  Inspector inspector_;
  std::vector<double> usual_errors_;
  std::vector<double> precision_limits_;
  std::vector<Tally> wobble_;
  std::string doubt_;
  std::map<std::pair<unsigned, std::uint64_t>, unsigned> gross_;  ///< Cases, by output and index.
};

}  // namespace

std::vector<const Station*> spread_of_stations(Bench& bench, std::uint64_t most_bytes) {
  const std::vector<Station>& all = bench.stations();
  const std::size_t count = std::max<std::size_t>(
      std::ranges::count_if(all,
                            [&](const Station& each) { return each.layout.bytes() <= most_bytes; }),
      1);
  std::vector<const Station*> spread{all.data(), &all[count / 2], &all[count - 1]};
  spread.erase(std::unique(spread.begin(), spread.end()), spread.end());
  return spread;
}

Findings audit(Bench& bench, Built::Reader kernel, bool everywhere) {
  const Policy::Reader policy = bench.task().getPolicy();
  Visit visit{bench, kernel};
  visit.load();
  std::set<std::string> libraries;
  std::string doubt;
  std::vector<const Station*> stations = spread_of_stations(bench, kMostAuditedBytes);
  const std::size_t required = everywhere ? bench.stations().size() : stations.size();
  for (const Station& station : bench.stations()) {
    if (std::ranges::count(stations, &station) == 0) stations.push_back(&station);
  }
  const Instant enough = now() + kTimeForAudit;
  for (std::size_t i = 0; i < stations.size() && (i < required || now() < enough); ++i) {
    Examination examination{bench, visit, *stations[i]};
    examination.try_usual_inputs();
    examination.repeat();
    if (policy.getHardInputs()) {
      for (const Hardship& hardship : hardships()) examination.try_hard_inputs(hardship);
      examination.try_outliers();
      if (doubt.empty()) doubt = examination.doubt();
    }
    for (std::string& name : examination.libraries_called()) libraries.insert(std::move(name));
  }

  Findings findings{visit.leave()};
  if (!doubt.empty()) findings.notes.insert(doubt);
  if (findings.failure || libraries.empty()) return findings;
  const std::string calls =
      "it calls " + one_line(join({libraries.begin(), libraries.end()}, ", "), 300);
  if (!policy.getLibraryCalls()) {
    return {
        Failure{Verdict::CHEAT,
                calls + ", and the task's policy allows no library; write the computation itself"}};
  }
  findings.notes.insert(calls);
  return findings;
}

}  // namespace cultivar
