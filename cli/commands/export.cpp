#include <algorithm>

#include "broker/client.h"
#include "cli/commands.h"
#include "cli/config.h"
#include "cli/snapshot.h"
#include "cli/wiring.h"
#include "mutators/identity.h"
#include "protocol/fault.h"
#include "protocol/fields.h"
#include "protocol/names.h"
#include "protocol/settings.h"
#include "results/reports.h"
#include "search/variant_sources.h"
#include "support/hash.h"
#include "support/log.h"
#include "support/text.h"
#include "tasks/kernel/language.h"
#include "tasks/rules.h"

namespace cultivar {
namespace {

constexpr Seconds kPatienceForJudge{3600};
constexpr const char* kEvidenceFile = "evidence.json";

/// Replaces an earlier export whole, since its other files would pass for part of this one.
void replace_files(const fs::path& folder, const Artefact& artefact) {
  std::map<fs::path, std::string> replaceable;
  if (const fs::path file = folder / kEvidenceFile; fs::exists(file)) {
    for (const Field& each : Field::parse(read_text(file), file).at("files", "[]").items()) {
      replaceable.emplace(folder / relative_path_of(*make_file(each.at("path", "").text(), "")),
                          each.at("blake2b", "").text());
    }
  }
  for (const auto& [path, content] : artefact.files)
    replaceable.emplace(folder / path, content_hash(content));
  for (const auto& [path, hash] : replaceable) {
    if (fs::exists(path) && content_hash(read_file(path)) != hash) {
      throw InputError{
          "{} is not from an export, or has been edited since; move it, or name another --output",
          path.string()};
    }
  }
  for (const auto& entry : replaceable) fs::remove(entry.first);
  write_files(folder, artefact);
}

/// Only what a leaderboard sees may tell two submissions apart.
Ticket ticket_for(const Winner& winner, const ExportFormat& format) {
  const std::string_view problem =
      view(format.benchmark == Benchmark::GPU_MODE ? winner.originals->getLeaderboard()
                                                   : winner.task->getName());
  return Ticket{fmt::format("{}\n{}\n{}\n{}", format.name, problem, lower_case(gpu_of(winner)),
                            identity_of(*winner.kernel))};
}

Record<Evidence> refused(const Search& search, const std::string& reason) {
  return Record<Evidence>::build([&](Evidence::Builder none) {
    none.setTask(search.task->getName());
    none.setReason(reason);
  });
}

class Exporter {
 public:
  Exporter(const Options& options, const Snapshot& snapshot)
      : options_{options},
        snapshot_{snapshot},
        submitting_{parse_duration(options.wait), options.publish},
        checkout_{checkout_of(options)} {
    if (std::error_code ignored; fs::is_regular_file(options.output, ignored))
      throw InputError{"{} is a file; give --output a folder", options.output};
    if (options.verify && options.broker.empty() && running_broker(options)) {
      throw InputError{
          "a harness would share its device with the search that is running in {}; wait for that, "
          "or leave out --verify",
          options.dir};
    }
  }

  /// Throws InputError where the variant cannot be exported as asked.
  Record<Evidence> export_variant(const Search& search, VariantId id) {
    const ExportFormat& format = format_for(*search.task);
    VariantSources variant_sources{search};
    const Winner winner = described(search, id, variant_sources);
    const Artefact artefact = format.write(winner);
    if (const auto rule = format.benchmark
                              ? broken_rule(*winner.task, artefact.files.at(artefact.main))
                              : std::nullopt)
      return refused(search, *rule);

    note("{}: judging #{} as {}", winner.task->getName(), id, format.name);
    const TempDir scratch;
    write_files(scratch.path(), artefact);
    // Only a leaderboard may have a kernel that has met no more than its own rules.
    const bool is_strict = !format.benchmark;
    const auto judged =
        judge(search, format.read_back(winner, scratch.path() / artefact.main), is_strict);
    const auto shown = report_in_full(
        search, id, *winner.kernel, [&](VariantId each) { return variant_sources.knobs_of(each); },
        snapshot_.archive());
    const fs::path folder = folder_for(search, format);
    const std::string refusal = refusal_of(judged->getMeasurements()[0], format);
    auto evidence = evidence_for(winner, *shown, artefact, *judged,
                                 view(settings_for(search, is_strict)->getJudge().getRules()))
                        .with([&](Evidence::Builder outcome) {
                          outcome.setFormat(std::string{format.name});
                          outcome.setExported(refusal.empty());
                          outcome.setReason(refusal);
                          if (refusal.empty()) outcome.setPath((folder / artefact.main).string());
                        });
    if (!refusal.empty()) return evidence;
    replace_files(folder, artefact);
    return hand_on(winner, format, folder, evidence);
  }

 private:
  [[nodiscard]] const ExportFormat& format_for(Task::Reader task) const {
    const ExportFormat& own = export_format(task);
    const ExportFormat& format = options_.format.empty() ? own : export_format(options_.format);
    if (format.benchmark && &format != &own)
      throw InputError{"it is not a problem of {}; use --format {}", format.name, own.name};
    if (options_.verify && format.verify == nullptr)
      throw InputError{"the format {} has no harness; leave out --verify", format.name};
    if (options_.submit && format.submit == nullptr)
      throw InputError{"the format {} has no service to send it to; leave out --submit",
                       format.name};
    return format;
  }

  Winner described(const Search& search, VariantId id, VariantSources& variant_sources) const {
    Winner winner = winner_of(
        search, id, [&](VariantId each) { return variant_sources.kernel_of(each); },
        snapshot_.archive());
    winner.gpu = options_.gpu;
    if (options_.leaderboard.empty() || winner.task->getBenchmark() != Benchmark::GPU_MODE)
      return winner;
    winner.originals = winner.originals.with(
        [&](Originals::Builder named) { named.setLeaderboard(options_.leaderboard); });
    return winner;
  }

  [[nodiscard]] fs::path folder_for(const Search& search, const ExportFormat& format) const {
    const auto stem_of = [](const Search& each) {
      return safe_file_name(view(each.task->getName()));
    };
    std::string name = stem_of(search);
    if (std::ranges::count(snapshot_.searches(), name, stem_of) > 1)
      name += safe_file_name(fmt::format("-{}-{}", search.device_class, search.id));
    const fs::path root = options_.output.empty() ? fs::path{"cultivar-export"} / format.name
                                                  : fs::path{options_.output};
    return root / name;
  }

  static std::string refusal_of(Measurement::Reader found, const ExportFormat& format) {
    if (found.getVerdict() != Verdict::PASS) {
      return fmt::format("as {}, its verdict is {}: {}", format.name, name_of(found.getVerdict()),
                         found.getReason());
    }
    if (!format.benchmark || found.getBenchmarkVerdict() == Verdict::PASS) return "";
    return fmt::format("its benchmark would refuse it: {}", found.getBenchmarkReason());
  }

  Evaluator& evaluator_for(Target target) {
    std::unique_ptr<Evaluator>& evaluator = evaluators_[target];
    try {
      if (!evaluator) evaluator = open_evaluator(options_, {target});
    } catch (const PermanentlyUnavailable& error) {
      throw PermanentlyUnavailable{
          "an export is judged once more, which needs its device: {}. Export on a host that has "
          "one, or from a cluster with --broker and no --verify",
          error.what()};
    }
    return *evaluator;
  }

  [[nodiscard]] Record<Settings> settings_for(const Search& search, bool is_strict) const {
    const Record<Settings> settings =
        with_overrides(Record<Settings>{search.plan->getSettings()}, overrides_of(options_));
    return is_strict ? under_strict_rules(settings) : settings;
  }

  /// By a running broker's workers, whose devices a judge of our own would disturb, or else here.
  Record<Evaluation> judge(const Search& search, const Record<Kernel>& kernel, bool is_strict) {
    if (const auto broker = options_.redis.empty() ? running_broker(options_) : std::nullopt) {
      const auto check = Record<AdhocCheck>::build([&](AdhocCheck::Builder ask) {
        ask.setSearch(search.id);
        ask.setKernel(*kernel);
        ask.setThorough(true);
        ask.setStrict(is_strict);
      });
      const Record<Result> result =
          BrokerClient{*broker}.run_adhoc_check(*check, kPatienceForJudge);
      if (result->isFault()) raise_fault(result->getFault());
      return Record<Evaluation>{result->getEvaluation()};
    }
    const Record<Settings> settings = settings_for(search, is_strict);
    const auto job = Record<EvaluateJob>::build([&](EvaluateJob::Builder check) {
      check.setPurpose(Purpose::BASELINE);
      check.setScrutiny(Scrutiny::FULL);
      check.setSettings(settings->getJudge());
      check.initContenders(2)[0].setVariant(1);
      check.getContenders()[0].setKernel(*kernel);
    });
    return evaluator_for(search.target)
        .evaluate(*search.task, *job, {},
                  [&](const std::string& hash) { return snapshot_.archive().blob(hash); });
  }

  /// The evidence is saved after each step, since the next may throw.
  Record<Evidence> hand_on(const Winner& winner, const ExportFormat& format, const fs::path& folder,
                           Record<Evidence> evidence) {
    const auto save = [&] { write_file(folder / kEvidenceFile, to_json(evidence) + "\n"); };
    const fs::path main = str(evidence->getPath());
    save();
    if (options_.verify) {
      note("{}: wrote {}; running its benchmark's harness", winner.task->getName(), main.string());
      const HostPython host = harness_host(evaluator_for(winner.device->getTarget()));
      evidence = with_verification(evidence, *format.verify(winner, main, checkout_, host));
      save();
    }
    if (!options_.submit || !went_well(*evidence)) return evidence;
    note("{}: submitting {}", winner.task->getName(), main.string());
    const Record<Submitted> submitted =
        format.submit(winner, main, ticket_for(winner, format), submitting_);
    evidence = evidence.with([&](Evidence::Builder sent) { sent.setSubmission(*submitted); });
    save();
    return evidence;
  }

  const Options& options_;
  const Snapshot& snapshot_;
  SubmitOptions submitting_;
  fs::path checkout_;
  std::map<Target, std::unique_ptr<Evaluator>> evaluators_;
};

/// One task's failure must not cost the others their exports.
ExitCode export_search(const Options& options, Exporter& exporter, const Search& search,
                       VariantId id) {
  ExitCode code = kKernelFailed;
  Record<Evidence> evidence = refused(search, "it has no champion");
  try {
    if (id != kNoVariant) evidence = exporter.export_variant(search, id);
  } catch (const Error& error) {
    const std::string name = str(search.task->getName()) + ": ";
    const std::string_view cause = error.what();
    note("cultivar: {}{}", cause.starts_with(name) ? "" : name, cause);
    if (options.json && !wants_suite(options)) print(options, refused(search, error.what()));
    return dynamic_cast<const InputError*>(&error) != nullptr ? kBadInput : kMachineryFailed;
  }
  if (went_well(*evidence)) code = kDone;
  if (evidence->hasSubmission() &&
      evidence->getSubmission().getState() == Submitted::State::UNKNOWN)
    code = kMachineryFailed;
  // Stdout is then the suite's alone.
  wants_suite(options) ? note("{}", trim(plain_text(*evidence))) : print(options, evidence);
  return code;
}

}  // namespace

ExitCode command::export_winners(const Options& options) {
  if (!options.format.empty()) export_format(options.format);
  const SolBaselines baselines = baselines_of(options);
  const Snapshot snapshot{options};
  Exporter exporter{options, snapshot};
  if (!options.variant.empty()) {
    return export_search(options, exporter, snapshot.search_with(options.variant),
                         number_in(options.variant));
  }

  const std::vector<const Search*> searches = snapshot.searches(options.task);
  if (searches.empty()) throw InputError{"there is no search yet, and so nothing to export"};
  ExitCode worst = kDone;
  std::set<SearchId> failed;
  for (const Search* search : searches) {
    const VariantState* champion = search->champion();
    const ExitCode code = export_search(options, exporter, *search,
                                        champion != nullptr ? champion->id() : kNoVariant);
    if (code == kKernelFailed) failed.insert(search->id);
    worst = std::max(worst, code);
  }
  print_suites(options, report_suites(searches, baselines, failed));
  return worst;
}

}  // namespace cultivar
