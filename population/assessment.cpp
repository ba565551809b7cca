#include "population/assessment.h"

#include <algorithm>

#include "protocol/fields.h"
#include "support/statistics.h"
#include "support/text.h"
#include "tasks/shapes/objective.h"

namespace cultivar {
namespace {

/// A workload is lost by at least this share, and by more than both sides' intervals together.
constexpr double kLeastLoss = 0.01;
/// It stands for the interval of a time that comes from one round.
constexpr double kMarginOfScreen = 0.1;

std::vector<Baseline> eligible(Task::Reader task, const Baselines& baselines) {
  std::vector<Baseline> all{{"the reference", baselines.reference},
                            {"torch.compile", baselines.compiled}};
  if (task.getPolicy().getLowerPrecision())
    all.push_back({"the reference with TF32", baselines.tf32});
  all.insert(all.end(), baselines.starts.begin(), baselines.starts.end());
  std::erase_if(
      all, [](const Baseline& each) { return each.measurement.getVerdict() != Verdict::PASS; });
  return all;
}

bool is_loss(Timing::Reader kernel, Timing::Reader baseline) {
  const auto margin = [](Timing::Reader each) {
    return std::isnan(each.getMargin()) ? kMarginOfScreen : double{each.getMargin()};
  };
  return std::log(kernel.getLatencyUs() / baseline.getLatencyUs()) >
         std::max(kLeastLoss, std::hypot(margin(kernel), margin(baseline)));
}

void compare_workloads(Assessment::Builder assessment, Task::Reader task,
                       Measurement::Reader kernel, const std::vector<Baseline>& rivals,
                       Measurement::Reader tf32) {
  const std::vector<unsigned> ranked = ranked_workloads(task);
  auto rows = assessment.initWorkloads(ranked.size());
  for (unsigned at = 0; const unsigned i : ranked) {
    const Baseline& best = *std::ranges::min_element(
        rivals, {}, [&](const Baseline& each) { return latency_on(i, each.measurement); });
    Assessment::Row::Builder row = rows[at++];
    row.setId(task.getWorkloads()[i].getId());
    name_axes(row, task, task.getWorkloads()[i].getAxes());
    row.setLatencyUs(latency_on(i, kernel));
    row.setBaseline(best.name);
    row.setBaselineLatencyUs(latency_on(i, best.measurement));
    row.setTf32LatencyUs(latency_on(i, tf32));
    row.setLoss(is_loss(kernel.getWorkloads()[i], best.measurement.getWorkloads()[i]));
  }
}

/// "2.31 times as fast as the reference (12.3 us against 28.4 us)"
std::string comparison_text(Assessment::Reader assessment, double latency_us) {
  const double ratio = assessment.getBaselineLatencyUs() / latency_us;
  return fmt::format("{:.{}f} times as {} as {} ({} against {})", std::max(ratio, 1 / ratio),
                     std::abs(std::log(ratio)) < 0.1 ? 3 : 2, ratio < 1 ? "slow" : "fast",
                     assessment.getBaseline(), format_latency(latency_us),
                     format_latency(assessment.getBaselineLatencyUs()));
}

std::string sentence_of(Assessment::Reader assessment, double latency_us) {
  const std::string comparison = comparison_text(assessment, latency_us);
  const auto losses = std::ranges::count_if(to_vector(assessment.getWorkloads()),
                                            &Assessment::Row::Reader::getLoss);
  if (assessment.getWorthShipping()) {
    return fmt::format("Worth shipping: it is {}, the strongest baseline{}.", comparison,
                       losses == 0
                           ? ""
                           : fmt::format(", though it loses on {} of {}", losses,
                                         counted(assessment.getWorkloads().size(), "workload")));
  }
  const bool is_slower = assessment.hasSpeedup() ? assessment.getSpeedup().getHigh() < 1
                                                 : latency_us > assessment.getBaselineLatencyUs();
  return fmt::format("Not worth shipping: it is {}{}.", comparison,
                     is_slower ? "" : ", and that difference may be noise");
}

}  // namespace

Record<Assessment> assess(Task::Reader task, Measurement::Reader kernel, Measurement::Reader audit,
                          const Baselines& baselines) {
  return Record<Assessment>::build([&](Assessment::Builder assessment) {
    auto shapes = assessment.initDrawnShapes(audit.getDrawnShapes().size());
    for (unsigned i = 0; const DrawnShape::Reader drawn : audit.getDrawnShapes()) {
      name_axes(shapes[i], task, drawn.getAxes());
      shapes[i].setLatencyUs(drawn.getLatencyUs());
      shapes[i++].setReferenceLatencyUs(drawn.getReferenceLatencyUs());
    }
    const std::vector<Baseline> rivals = eligible(task, baselines);
    if (rivals.empty()) return assessment.setSentence("No baseline has been timed.");

    const Baseline& best = *std::ranges::min_element(
        rivals, {}, [](const Baseline& each) { return each.measurement.getLatencyUs(); });
    assessment.setBaseline(best.name);
    assessment.setBaselineLatencyUs(best.measurement.getLatencyUs());
    assessment.setTf32LatencyUs(baselines.tf32.getLatencyUs());
    const auto speedup = speedup_of(kernel, best.measurement);
    if (speedup) assessment.setSpeedup(**speedup);
    const double least_gain =
        best.measurement.getLatencyUs() / kernel.getLatencyUs() / (1 + kMarginOfScreen);
    assessment.setWorthShipping((speedup ? (*speedup)->getLow() : least_gain) > 1);
    compare_workloads(assessment, task, kernel, rivals, baselines.tf32);
    assessment.setSentence(sentence_of(assessment, kernel.getLatencyUs()));
  });
}

Record<Assessment> assess(const Search& search, const VariantState& member) {
  Baselines baselines{search.reference.measurement, *search.compiled, *search.tf32};
  for (const VariantId id : search.starts) {
    const VariantState& start = search.members.at(id);
    if (start.passed() && id != member.id()) {
      baselines.starts.push_back(
          {"the starting kernel " + str(start.variant->getIdea()), start.measurement});
    }
  }
  const Record<Assessment> found =
      assess(*search.ruled_task, member.measurement, *member.audit, baselines);
  return found.with([&](Assessment::Builder assessment) {
    std::string sentence = str(found->getSentence());
    if (member.variant->getOperator() == Operator::START && found->getWorthShipping()) {
      assessment.setWorthShipping(false);
      sentence =
          fmt::format("Nothing new to ship: it is your own {}, which is {}.",
                      member.variant->getIdea(), comparison_text(*found, member.latency_us()));
    }
    if (member.evaluation != search.reference.evaluation) {
      sentence +=
          " That is provisional: it has not been timed beside every baseline, as a champion is "
          "when its search ends.";
    }
    assessment.setSentence(sentence);
  });
}

Record<Assessment> assess_export(Assessment::Reader searched, double kernel_us,
                                 CheckReport::Reader exported) {
  const Assessment::Reader own = exported.getAssessment();
  const double latency_us = exported.getLatencyUs();
  const bool loses = own.hasSpeedup() && own.getSpeedup().getHigh() < 1;
  const bool is_dearer =
      searched.getWorthShipping() && latency_us > (1 + kMarginOfScreen) * kernel_us;
  return Record<Assessment>{searched}.with([&](Assessment::Builder verdict) {
    if (!loses && !is_dearer) return;
    // The export was timed beside the reference alone, and the search may know a stronger baseline.
    const bool is_outdone = !loses && searched.getBaseline() != own.getBaseline() &&
                            searched.getBaselineLatencyUs() < own.getBaselineLatencyUs();
    const bool is_worth =
        own.getWorthShipping() &&
        (!is_outdone || searched.getBaselineLatencyUs() > (1 + kMarginOfScreen) * latency_us);
    verdict.setWorthShipping(is_worth);
    const Assessment::Reader beside = is_outdone ? searched : own;
    const bool is_unproven = !is_worth && latency_us < beside.getBaselineLatencyUs();
    verdict.setSentence(fmt::format(
        "{} shipping: it is {}{}. That is as exported, with all that a call of it costs.",
        is_worth ? "Worth" : "Not worth", comparison_text(beside, latency_us),
        is_unproven ? ", and that difference may be noise" : ""));
  });
}

std::optional<Record<Speedup>> speedup_of(Measurement::Reader kernel,
                                          Measurement::Reader baseline) {
  const Samples slow = to_vector(baseline.getRoundsUs());
  const Samples fast = to_vector(kernel.getRoundsUs());
  // A measurement beside itself has no uncertainty.
  const auto ratio = slow == fast && !fast.empty() ? Ratio{1, 1, 1} : ratio_of_means(slow, fast);
  if (!ratio) return std::nullopt;
  return Record<Speedup>::build([&](Speedup::Builder speedup) {
    speedup.setRatio(ratio->estimate);
    speedup.setLow(ratio->low);
    speedup.setHigh(ratio->high);
  });
}

double latency_on(unsigned workload, Measurement::Reader measurement) {
  const auto timings = measurement.getWorkloads();
  return workload < timings.size() ? timings[workload].getLatencyUs() : NAN;
}

}  // namespace cultivar
