#include "app/exporter.h"

#include <algorithm>

#include "app/host.h"
#include "app/location.h"
#include "broker/client.h"
#include "mutators/identity.h"
#include "protocol/fields.h"
#include "protocol/json.h"
#include "protocol/names.h"
#include "protocol/settings.h"
#include "results/evidence.h"
#include "results/reports.h"
#include "support/hash.h"
#include "support/log.h"
#include "support/text.h"
#include "tasks/field.h"
#include "tasks/kernel/kernel_files.h"
#include "tasks/kernel/language.h"
#include "tasks/model/export.h"
#include "tasks/model/region.h"
#include "tasks/repository/repository.h"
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
      replaceable.emplace(folder / relative_path_of(each.at("path", "").text()),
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

const ExportFormat& format_for(const ExportRequest& request, Task::Reader task) {
  const ExportFormat& own = export_format(task);
  const ExportFormat& format = request.format.empty() ? own : export_format(request.format);
  if (format.benchmark && &format != &own)
    throw InputError{"it is not a problem of {}; use --format {}", format.name, own.name};
  if (task.hasRepository() && format.read_back != own.read_back)
    throw InputError{"its kernel is part of a repository; use --format patch or unguarded-patch"};
  if (request.verify && format.verify == nullptr)
    throw InputError{"the format {} has no harness; leave out --verify", format.name};
  if (request.submit && format.submit == nullptr)
    throw InputError{"the format {} has no service to send it to; leave out --submit", format.name};
  return format;
}

Winner as_requested(Winner winner, const ExportRequest& request) {
  winner.gpu = request.gpu;
  if (request.leaderboard.empty() || winner.task->getBenchmark() != Benchmark::GPU_MODE)
    return winner;
  winner.originals = winner.originals.with(
      [&](Originals::Builder named) { named.setLeaderboard(request.leaderboard); });
  return winner;
}

fs::path root_for(const ExportRequest& request, std::string_view format) {
  return request.output.empty() ? fs::path{"cultivar-export"} / format : fs::path{request.output};
}

fs::path folder_for(const ExportRequest& request, const Snapshot& snapshot, const Search& search,
                    const ExportFormat& format) {
  const auto stem_of = [](const Search& each) {
    return safe_file_name(view(each.task->getName()));
  };
  std::string name = stem_of(search);
  if (std::ranges::count(snapshot.searches(), name, stem_of) > 1)
    name += safe_file_name(fmt::format("-{}-{}", search.device_class, search.id));
  return root_for(request, format.name) / name;
}

std::string refusal_of(Measurement::Reader found, const ExportFormat& format, Task::Reader task) {
  if (found.getVerdict() != Verdict::PASS) {
    const bool blames_guard = task.hasRepository() && &format == &export_format(task);
    return fmt::format(
        "as {}, its verdict is {}: {}{}", format.name, name_of(found.getVerdict()),
        found.getReason(),
        blames_guard ? "\nIf the guard is the cause, use --format unguarded-patch" : "");
  }
  if (!format.benchmark || found.getBenchmarkVerdict() == Verdict::PASS) return "";
  return fmt::format("its benchmark would refuse it: {}", found.getBenchmarkReason());
}

}  // namespace

Record<Evidence> refused(const Search& search, const std::string& reason) {
  return Record<Evidence>::build([&](Evidence::Builder none) {
    none.setTask(search.task->getName());
    none.setReason(reason);
  });
}

Exporter::Exporter(const ExportRequest& request, const Location& location, const HostSetup& host,
                   const Snapshot& snapshot)
    : request_{request},
      location_{location},
      host_{host},
      snapshot_{snapshot},
      checkout_{checkout_at(request.harness)} {
  if (std::error_code ignored; fs::is_regular_file(request.output, ignored))
    throw InputError{"{} is a file; give --output a folder", request.output};
  if (request.verify && location.broker.empty() && PrivateRedis::is_owned(location.dir)) {
    throw InputError{
        "a harness would share its device with the search that is running in {}; wait for that, "
        "or leave out --verify",
        location.dir};
  }
}

bool Exporter::leaves_to_model(const Search& search, VariantId id) const {
  if (request_.format != kModelFormat || !region_pattern(*search.task)) return false;
  // `cultivar.apply` takes the folder even if no region has a winner.
  fs::create_directories(root_for(request_, kModelFormat));
  return id == kNoVariant ||
         identity_of(*search.kernel_of(id)) == identity_of(*reference_as_kernel(*search.task));
}

Record<Evidence> Exporter::export_variant(const Search& search, VariantId id) {
  const ExportFormat& format = format_for(request_, *search.task);
  const Winner winner = as_requested(winner_of(search, id, snapshot_.archive()), request_);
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
  Record<Settings> settings =
      with_overrides(Record<Settings>{search.plan->getSettings()}, host_.overrides);
  if (is_strict) settings = under_strict_rules(settings);
  const auto judged = judge(search, format.read_back(winner, scratch.path() / artefact.main),
                            settings->getJudge(), is_strict);
  const auto shown = report_in_full(search, id);
  const fs::path folder = folder_for(request_, snapshot_, search, format);
  const std::string refusal = refusal_of(judged->getMeasurements()[0], format, *search.task);
  auto evidence =
      evidence_for(winner, *shown, artefact, *judged, view(settings->getJudge().getRules()))
          .with([&](Evidence::Builder outcome) {
            outcome.setFormat(std::string{format.name});
            outcome.setExported(refusal.empty());
            outcome.setReason(refusal);
            if (refusal.empty()) outcome.setPath((folder / artefact.main).string());
          });
  if (!refusal.empty()) return evidence;
  replace_files(folder, artefact);
  if (!artefact.caveat.empty()) note("{}: {}", winner.task->getName(), artefact.caveat);
  if (winner.task->hasRepository()) note("run `git apply` in {}", winner.originals->getRoot());
  for (const std::string& file : changed_in(str(winner.originals->getRoot()), *winner.task)) {
    note(
        "warning: {} has changed since the search began. The patch is against the older text, so "
        "run your tests after you apply it, and search again if it does not apply",
        file);
  }
  return hand_on(winner, format, folder, evidence);
}

Evaluator& Exporter::evaluator_for(Target target) {
  std::unique_ptr<Evaluator>& evaluator = evaluators_[target];
  try {
    if (!evaluator) evaluator = open_evaluator(with_kept_folders(host_, snapshot_), {target});
  } catch (const PermanentlyUnavailable& error) {
    throw PermanentlyUnavailable{
        "an export is judged once more, which needs its device: {}. Export on a host that has "
        "one, or from a cluster with --broker and no --verify",
        error.what()};
  }
  return *evaluator;
}

/// By a running broker's workers, whose devices a judge of our own would disturb, or else here.
Record<Evaluation> Exporter::judge(const Search& search, const Record<Kernel>& kernel,
                                   JudgeSettings::Reader settings, bool is_strict) {
  if (const auto broker = running_broker(location_)) {
    const auto check = Record<AdhocCheck>::build([&](AdhocCheck::Builder ask) {
      ask.setSearch(search.id);
      ask.setKernel(*kernel);
      ask.setThorough(true);
      ask.setStrict(is_strict);
    });
    return BrokerClient{*broker}.run_adhoc_check(*check, kPatienceForJudge);
  }
  return evaluator_for(search.target)
      .evaluate(*search.task, *audit_job(*kernel, settings), {},
                [&](const std::string& hash) { return snapshot_.archive().blob(hash); });
}

/// The evidence is saved after each step, since the next may throw.
Record<Evidence> Exporter::hand_on(const Winner& winner, const ExportFormat& format,
                                   const fs::path& folder, Record<Evidence> evidence) {
  const auto save = [&] { write_file(folder / kEvidenceFile, to_json(evidence) + "\n"); };
  const fs::path main = str(evidence->getPath());
  save();
  if (request_.verify) {
    note("{}: wrote {}; running its benchmark's harness", winner.task->getName(), main.string());
    const HostPython host = harness_host(evaluator_for(winner.device->getTarget()));
    evidence = with_verification(evidence, *format.verify(winner, main, checkout_, host));
    save();
  }
  if (!request_.submit || !went_well(*evidence)) return evidence;
  note("{}: submitting {}", winner.task->getName(), main.string());
  const Record<Submitted> submitted =
      format.submit(winner, main, ticket_for(winner, format), {request_.wait, request_.publish});
  evidence = evidence.with([&](Evidence::Builder sent) { sent.setSubmission(*submitted); });
  save();
  return evidence;
}

}  // namespace cultivar
