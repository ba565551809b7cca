#include "results/plain_text.h"

#include <algorithm>
#include <cmath>

#include "protocol/budget_text.h"
#include "protocol/fields.h"
#include "protocol/names.h"
#include "protocol/profile_text.h"
#include "protocol/rules.h"
#include "results/assessment_text.h"
#include "support/text.h"
#include "tasks/shapes/ranges.h"

namespace cultivar {
namespace {

constexpr std::size_t kRemarkLength = 110;

template <typename List, typename Describe>
std::string joined(const List& list, std::string_view separator, const Describe& describe) {
  std::vector<std::string> pieces;
  for (const auto item : list) pieces.push_back(describe(item));
  return join(pieces, separator);
}

/// Its class of device or, until that is known, its target.
template <typename Report>
std::string device_text(Report report) {
  return report.getDeviceClass().size() > 0 ? str(report.getDeviceClass())
                                            : name_of(report.getTarget());
}

std::string counts_text(capnp::List<Count>::Reader counts) {
  return joined(counts, ", ", [](Count::Reader each) {
    return fmt::format("{} {}", each.getCount(), each.getName());
  });
}

std::string size_text(std::uint64_t bytes) {
  const bool small = bytes < (1 << 20);
  return fmt::format("{:.1f} {}", static_cast<double>(bytes) / (small ? 0x1p10 : 0x1p20),
                     small ? "KiB" : "MiB");
}

std::string speedup_text(Speedup::Reader speedup, std::string_view baseline, double latency_us) {
  return fmt::format("{:.3f}x (95% interval {:.3f} to {:.3f}) over {}, which takes {}",
                     speedup.getRatio(), speedup.getLow(), speedup.getHigh(), baseline,
                     format_latency(latency_us));
}

std::string figure(double value, const char* unit = "") {
  return std::isnan(value) ? "-" : fmt::format("{:.1f}{}", value, unit);
}

/// A splice's part, with those of its knobs that some other part of its family has set otherwise.
std::string part_text(VariantReport::Reader part, capnp::List<WorkloadReport>::Reader workloads) {
  std::string text = fmt::format("#{}", part.getId());
  for (unsigned i = 0; i < part.getKnobs().size(); ++i) {
    const KnobValue::Reader knob = part.getKnobs()[i];
    const auto differs = [&](WorkloadReport::Reader each) {
      const VariantReport::Reader other = each.getServedBy();
      return other.getFamily() == part.getFamily() &&
             other.getKnobs()[i].getValue() != knob.getValue();
    };
    if (std::ranges::any_of(to_vector(workloads), differs))
      text += fmt::format(" {}={}", knob.getName(), knob.getValue());
  }
  return text;
}

/// A column in which nothing is known is left out.
std::string timings_text(capnp::List<WorkloadReport>::Reader workloads) {
  std::vector<Row> rows{{"workload", "latency", "noise", "calls", "GB/s", "GFLOP/s", "bound",
                         "reference", "torch.compile", "with TF32", "served by"}};
  for (const WorkloadReport::Reader each : workloads) {
    rows.push_back({label_of(each), format_latency(each.getLatencyUs()),
                    figure(100 * each.getNoise(), "%"), std::to_string(each.getSamples()),
                    figure(each.getBytesPerSecond() / 1e9), figure(each.getFlopsPerSecond() / 1e9),
                    format_latency(each.getBoundUs()), format_latency(each.getReferenceLatencyUs()),
                    format_latency(each.getCompiledLatencyUs()),
                    format_latency(each.getTf32LatencyUs()),
                    each.hasServedBy() ? part_text(each.getServedBy(), workloads) : "-"});
  }
  return tabulate_sparse(std::move(rows), "  ");
}

std::string launches_text(capnp::List<Launch>::Reader launches) {
  return launches.size() == 0 ? "" : tabulate_sparse(launch_rows(launches), "  ");
}

template <typename Report>
std::string profile_text(Report report) {
  const Profile::Reader profile = report.getProfile();
  if (!profile.hasEvidence() || profile.getWorkload() >= report.getWorkloads().size()) return "";
  return fmt::format("\nOn {}: {}\n{}{}", label_of(report.getWorkloads()[profile.getWorkload()]),
                     bottleneck_text(profile), launches_text(profile.getLaunches()),
                     stalls_text(profile));
}

std::string labelled(const char* label, capnp::List<capnp::Text>::Reader lines) {
  return joined(lines, "", [&](auto each) { return fmt::format("{}: {}\n", label, each); });
}

std::string policy_text(Policy::Reader policy) {
  return fmt::format("lower precision {}, libraries {}, hard inputs {}",
                     policy.getLowerPrecision() ? "allowed" : "refused",
                     policy.getLibraryCalls() ? "allowed" : "refused",
                     policy.getHardInputs() ? "tried" : "not tried");
}

std::string rules_text(std::string_view leaderboard) {
  return fmt::format("{}, which tries no other inputs, shapes or streams than its own",
                     leaderboard);
}

const char* standing_of(VariantReport::Reader variant) {
  if (variant.getBanned()) return " banned";
  if (variant.getQuarantined()) return " quarantined";
  if (variant.getStale()) return " stale";
  if (variant.getChampion()) return " champion";
  return variant.getConfirmed() ? " confirmed" : "";
}

std::string variants_text(const std::vector<VariantReport::Reader>& variants,
                          const std::string& indent) {
  std::vector<Row> rows{{"id", "operator", "parents", "verdict", "latency", "remark"}};
  for (const VariantReport::Reader each : variants) {
    std::string remark =
        each.getIdea().size() > 0 ? str(each.getIdea()) : assignments(each.getKnobs());
    if (each.getReason().size() > 0) remark = str(each.getReason());
    rows.push_back(
        {std::to_string(each.getId()), name_of(each.getOperator()),
         joined(each.getParents(), ",", [](std::uint64_t id) { return std::to_string(id); }),
         name_of(each.getVerdict()), format_latency(each.getLatencyUs()) + standing_of(each),
         one_line(remark, kRemarkLength)});
  }
  return tabulate(std::move(rows), indent);
}

std::string model_cost(Summary::Reader search) {
  const std::string unanswered = search.getReservedUsd() > 0
                                     ? fmt::format("; calls with no reply may have cost up to {}",
                                                   format_dollars(search.getReservedUsd()))
                                     : "";
  if (search.getModelCalls() == 0) {
    if (search.getUsd() > 0)
      return fmt::format("no reply yet; {}{}", format_dollars(search.getUsd()), unanswered);
    return (search.getModels().size() == 0 ? "none was named, so only knobs were tuned"
                                           : "no reply yet") +
           unanswered;
  }
  const std::string tokens = search.getInputTokens() == 0
                                 ? "tokens not counted"
                                 : fmt::format("{} tokens in and {} out", search.getInputTokens(),
                                               search.getOutputTokens());
  return fmt::format(
      "{} ({}); {}; {}{}", counted(search.getModelCalls(), "call"),
      counts_text(search.getReplies()), tokens,
      std::isnan(search.getUsd()) ? "price not given" : format_dollars(search.getUsd()),
      unanswered);
}

std::string budget_text(Summary::Reader search) {
  const Budget::Reader budget = search.getBudget();
  std::vector<std::string> parts;
  if (budget.getSeconds() > 0) {
    parts.push_back(fmt::format("{} left of {}", time_left(search),
                                format_duration(Seconds{budget.getSeconds()})));
  }
  const std::string shared = search.getPooled() ? " to a pool" : "";
  if (budget.getUsd() > 0) {
    const std::string left = search.getPooled() ? "" : money_left(search) + " left of ";
    parts.push_back(left + format_dollars(budget.getUsd()) + shared);
  }
  if (budget.getCandidates() > 0)
    parts.push_back(counted(budget.getCandidates(), "candidate") + shared);
  return join(parts, "; ");
}

void add_champion(std::vector<Row>& rows, Summary::Reader search) {
  const Summary::Champion::Reader champion = search.getChampion();
  rows.push_back({"champion", fmt::format("#{}, from {}, at {}", champion.getId(),
                                          name_of(champion.getOperator()),
                                          format_latency(champion.getLatencyUs()))});
  if (champion.getOperator() == Operator::START) {
    rows.push_back({"speed-up", "nothing has proved faster than the starting kernel"});
  } else if (search.getBaseline() == "start" && champion.hasSpeedup()) {
    rows.push_back({"speed-up", speedup_text(champion.getSpeedup(), "the starting kernel",
                                             search.getStartLatencyUs())});
  }
  if (champion.hasSpeedupOverReference()) {
    rows.push_back({rows.size() == 1 ? "speed-up" : "",
                    speedup_text(champion.getSpeedupOverReference(), "the reference",
                                 search.getReferenceLatencyUs())});
  }
  if (champion.hasSpeedupOverCompiled()) {
    rows.push_back({"", speedup_text(champion.getSpeedupOverCompiled(), "torch.compile",
                                     search.getCompiledLatencyUs())});
  }
  if (!std::isnan(search.getBoundUs())) {
    rows.push_back(
        {"bound", fmt::format("{} at the speed of light", format_latency(search.getBoundUs()))});
  }
  std::ranges::copy(assessment_rows(champion.getAssessment()), std::back_inserter(rows));
  for (const auto note : champion.getNotes()) rows.push_back({"note", str(note)});
}

}  // namespace

std::string plain_text(TaskReport::Reader task) {
  std::vector<Row> rows{{"workload", "size", "weight", "atol", "rtol", "must match"}};
  for (const TaskReport::Row::Reader each : task.getWorkloads()) {
    const Tolerance::Reader tolerance = each.getTolerance();
    const double most_l2 = tolerance.getMaxRelativeL2();
    rows.push_back(
        {label_of(each), size_text(each.getBytes()), fmt::format("{:g}", each.getWeight()),
         fmt::format("{:g}", tolerance.getMaxAtol()), fmt::format("{:g}", tolerance.getMaxRtol()),
         tolerance.getByChecker()
             ? "its own checker"
             : fmt::format("{:g}%", 100 * tolerance.getRequiredMatchedRatio())});
    if (std::isfinite(most_l2)) rows.back().back() += fmt::format(", relative L2 to {:g}", most_l2);
  }
  const std::string facts = tabulate(
      {{"target", name_of(task.getTarget())},
       {"reference", str(task.getReference())},
       {"starts", task.getStarts().size() == 0 ? "none" : join(to_strings(task.getStarts()), ", ")},
       {"ranges", task.getRanges().size() == 0
                      ? "none, so a kernel is tested only at its workloads"
                      : joined(task.getRanges(), "; ", [](auto each) { return describe(each); })},
       {"objective", name_of(task.getObjective())},
       {"policy", policy_text(task.getPolicy())}},
      "  ");
  const std::string remarks =
      labelled("note", task.getLayout()) + labelled("warning", task.getWarnings());
  return printable(
      fmt::format("{}{}{}\n{}\n{}{}\n{}{}\n{}{}{}", task.getName(),
                  task.getDescription().size() > 0 ? ": " : "", task.getDescription(), facts,
                  task.getSignature(), task.getTarget() == Target::NEURON ? "" : ";",
                  task.getPythonSignature(), task.getPythonSignature().size() > 0 ? "\n" : "",
                  tabulate(std::move(rows), "  "), remarks.empty() ? "" : "\n", remarks));
}

std::string plain_text(CheckReport::Reader check) {
  std::string remarks =
      labelled("note", check.getNotes()) + labelled("warning", check.getSurvey().getWarnings());
  if (check.getBenchmarkVerdict() != check.getVerdict()) {
    remarks +=
        check.getBenchmarkVerdict() == Verdict::PASS
            ? "note: its benchmark, which goes by the tolerance alone, would not have noticed\n"
            : fmt::format(
                  "note: its benchmark, which goes by the tolerance alone, would say {}: {}\n",
                  name_of(check.getBenchmarkVerdict()), check.getBenchmarkReason());
  }
  if (check.getVerdict() != Verdict::PASS) {
    return printable(
        fmt::format("{}: {}\n{}", name_of(check.getVerdict()), check.getReason(), remarks));
  }
  std::string text = fmt::format("pass: {} on {}, audited\n{}\n",
                                 format_latency(check.getLatencyUs()), check.getDevice().getName(),
                                 speedup_text(check.getSpeedupOverReference(), "the reference",
                                              check.getReferenceLatencyUs()));
  if (check.hasSpeedupOverCompiled())
    text += speedup_text(check.getSpeedupOverCompiled(), "torch.compile",
                         check.getCompiledLatencyUs()) +
            "\n";
  if (view(check.getRules()) != kStrictRules)
    text += fmt::format("rules: {}\n", rules_text(view(check.getRules())));
  for (const Row& row : assessment_rows(check.getAssessment()))
    text += fmt::format("{}: {}\n", row[0], row[1]);
  text +=
      fmt::format("\n{}{}\nThe bound is for {}, as {}.{}", timings_text(check.getWorkloads()),
                  drawn_shapes_table(check.getAssessment()), ceilings_text(check.getSurvey()),
                  check.getDevice().getTarget() == Target::NEURON ? "published" : "measured here",
                  profile_text(check));
  if (const auto launches = check.getSurvey().getReference().getLaunches(); launches.size() > 0) {
    text += "The reference, there:\n" + launches_text(launches);
  }
  return printable(text + (text.ends_with('\n') ? "" : "\n") + remarks);
}

std::string interim_text(Evaluation::Reader interim) {
  const Measurement::Reader kernel = interim.getMeasurements()[0];
  const std::string latency = format_latency(kernel.getLatencyUs());
  if (kernel.getAudited()) return "audit: it found no fault";
  if (kernel.getRoundsUs().size() == 1) {
    return fmt::format("first round: right on {}, at {}; not yet audited",
                       counted(kernel.getWorkloads().size(), "workload"), latency);
  }
  return fmt::format("timing: {} over {}, and the reference takes {}", latency,
                     counted(kernel.getRoundsUs().size(), "round"),
                     format_latency(interim.getMeasurements()[1].getLatencyUs()));
}

std::string plain_text(BuildReport::Reader build) {
  if (build.getVerdict() != Verdict::PASS)
    return printable(fmt::format("{}: {}\n", name_of(build.getVerdict()), build.getReason()));
  return printable(fmt::format("it builds for {}, and has not been run\n{}{}{}",
                               build.getArchitecture(), launches_text(build.getFunctions()),
                               labelled("compiler", build.getWarnings()),
                               labelled("note", build.getNotes())));
}

std::string plain_text(Receipt::Reader receipt) {
  return printable(fmt::format("{} is search {}, for {} workers\n", receipt.getTask(),
                               receipt.getSearch(), device_text(receipt)));
}

std::string plain_text(const std::vector<Record<WorkerReport>>& workers) {
  std::vector<Row> rows{{"worker", "state", "device", "models", "jobs", "canary", "remark"}};
  for (const Record<WorkerReport>& each : workers) {
    rows.push_back({str(each->getName()), name_of(each->getState()),
                    or_dash(str(each->getDeviceClass())),
                    or_dash(join(to_strings(each->getModels()), ", ")),
                    std::to_string(each->getJobs()), format_latency(each->getCanaryUs()),
                    or_dash(one_line(view(each->getReason()), kRemarkLength))});
  }
  return workers.empty() ? "" : tabulate_sparse(std::move(rows));
}

std::string plain_text(Summary::Reader search) {
  std::vector<Row> rows;
  if (search.hasChampion()) {
    add_champion(rows, search);
  } else {
    rows.push_back({"champion", "none"});
  }
  if (view(search.getRules()) != kStrictRules)
    rows.push_back({"rules", rules_text(view(search.getRules()))});
  rows.push_back({"judged", fmt::format("{} in {}", counted(search.getEvaluated(), "variant"),
                                        format_duration(Seconds{search.getSeconds()}))});
  if (search.getEvaluated() > 0) {
    rows.back()[1] += fmt::format(" ({}; {})", counts_text(search.getOperators()),
                                  counts_text(search.getVerdicts()));
  }
  if (search.getQuarantined() > 0) {
    rows.push_back({"quarantined", counted(search.getQuarantined(), "variant") +
                                       ", which `submit` or `run` would try again"});
  }
  if (const std::string budget = budget_text(search); !budget.empty())
    rows.push_back({"budget", budget});
  if (search.getPriority() != 1)
    rows.push_back({"priority", fmt::format("{:g}", search.getPriority())});
  rows.push_back({"model", model_cost(search)});
  if (search.getAwaitedReplies() > 0)
    rows.push_back({"awaited", "replies to " + counted(search.getAwaitedReplies(), "request")});
  const bool has_ended =
      search.getState() == State::FINISHED || search.getState() == State::STOPPED;
  return printable(fmt::format(
      "{} on {} (search {}): {}{}{}\n{}{}", search.getTask(), device_text(search),
      search.getSearch(), name_of(search.getState()), search.getReason().size() > 0 ? "; " : "",
      search.getReason(), tabulate(std::move(rows), "  "),
      has_ended ? baselines_table(search.getChampion().getAssessment()) : ""));
}

std::string plain_text(const std::vector<Record<VariantReport>>& variants) {
  std::vector<VariantReport::Reader> readers;
  readers.reserve(variants.size());
  for (const Record<VariantReport>& variant : variants) readers.push_back(*variant);
  return variants_text(readers, "");
}

std::string plain_text(ShowReport::Reader shown) {
  const VariantReport::Reader variant = shown.getVariant();
  std::vector<Row> facts{{"operator", name_of(variant.getOperator())},
                         {"verdict", name_of(variant.getVerdict())}};
  if (variant.getVerdict() == Verdict::PASS) {
    facts.push_back({"latency", format_latency(variant.getLatencyUs()) +
                                    (variant.getConfirmed() ? ", confirmed" : ", screened") +
                                    (variant.getAudited() ? ", audited" : "")});
  }
  if (variant.getIdea().size() > 0)
    facts.push_back(
        {variant.getOperator() == Operator::START ? "file" : "idea", str(variant.getIdea())});
  if (shown.hasAttempt())
    std::ranges::copy(facts_of(shown.getAttempt()), std::back_inserter(facts));
  if (variant.getBanned()) facts.push_back({"note", "it is banned"});
  if (variant.getKnobs().size() > 0) facts.push_back({"knobs", assignments(variant.getKnobs())});
  for (const auto note : shown.getNotes()) facts.push_back({"note", str(note)});
  if (shown.hasDevice()) {
    facts.push_back(
        {"judged by", fmt::format("{} on {}", shown.getWorker(), shown.getDevice().getName())});
    facts.push_back({"with", str(shown.getDevice().getFingerprint())});
  }
  std::string text =
      fmt::format("#{} of {}{}\n{}\n", variant.getId(), variant.getTask(),
                  variant.getChampion() ? ", the champion" : "", tabulate(std::move(facts), "  "));
  if (variant.getVerdict() == Verdict::PASS)
    text += timings_text(shown.getWorkloads()) + drawn_shapes_table(shown.getAssessment()) +
            profile_text(shown) + "\n";
  if (variant.getReason().size() > 0) text += fmt::format("{}\n\n", variant.getReason());
  text += "Lineage\n" + variants_text(to_vector(shown.getLineage()), "  ");
  for (const File::Reader file : shown.getFiles()) {
    text += fmt::format("\n--- {}\n{}\n", file.getPath(), trim(view(file.getContent())));
  }
  return printable(text);
}

}  // namespace cultivar
