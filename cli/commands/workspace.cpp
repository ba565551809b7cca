// The commands that an agent runs in its workspace.

#include "workers/sessions/workspace.h"

#include <nlohmann/json.hpp>

#include <set>
#include <thread>

#include "app/host.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "mutators/identity.h"
#include "mutators/prompt/result_text.h"
#include "mutators/prompt/tools.h"
#include "mutators/reply/tried_kernel.h"
#include "protocol/fields.h"
#include "support/log.h"
#include "support/text.h"
#include "tasks/kernel/language.h"

namespace cultivar {
namespace {

constexpr Seconds kResultPollInterval{0.05};

/// One command, with the kernel that it names.
class WorkspaceCommand {
 public:
  WorkspaceCommand(const Options& options, Instrument instrument)
      : options_{options}, instrument_{instrument} {
    const auto language = language_with_suffix(fs::path{options.path}.extension().string());
    if (!language) {
      throw InputError{"cannot tell the language of {}; end its name in .cpp, .cu or .py",
                       options.path};
    }
    const std::string source = read_text(options.path, Workspace::kMostSourceBytes);
    try {
      kernel_ = kernel_from_file(manifest_->getTask(), manifest_->getJob(), *language, source);
    } catch (const InputError& error) {
      throw InputError{"{}: {}", options.path, error.what()};
    }
  }

  [[nodiscard]] ExitCode run() const {
    if (!manifest_->getTravels()) return await(enqueue());
    if (!is_tried(instrument_)) return show(build());
    return queue_for_next_round();
  }

 private:
  [[nodiscard]] QueuedKernel enqueue() const {
    return workspace_.enqueue(instrument_, kernel_->getLanguage(), std::string{source_of(*kernel_)},
                              options_.idea);
  }

  [[nodiscard]] Record<BuildReport> build() const {
    return Inspector{sandbox_source(options_.host), worker_settings_of(options_.host)}.inspect(
        manifest_->getTask(), manifest_->getJob(), *kernel_,
        instrument_ == Instrument::DISASSEMBLE);
  }

  [[nodiscard]] ExitCode show(const Record<BuildReport>& report) const {
    print(options_.json ? to_json(report) + "\n" : result_text(*report));
    return report->getVerdict() == Verdict::PASS ? kDone : kKernelFailed;
  }

  [[nodiscard]] std::optional<nlohmann::json> result_in(const std::string& file) const {
    auto json = nlohmann::json::parse(workspace_.result(file).value_or(""), nullptr,
                                      /*allow_exceptions=*/false);
    if (!json.is_object()) return std::nullopt;
    return std::make_optional(std::move(json));
  }

  /// Prints its result, if that is whole.
  [[nodiscard]] std::optional<ExitCode> show(const QueuedKernel& queued) const {
    const auto report = result_in(queued.name + ".json");
    if (!report || !report->value("complete", true)) return std::nullopt;
    if (report->value("refused", false)) throw InputError{"{}", report->value("reason", "")};
    print(workspace_.result(queued.name + (options_.json ? ".json" : ".md")).value_or(""));
    if (!options_.json && is_tried(instrument_)) print(workspace_.result("STATUS.md").value_or(""));
    return report->value("verdict", "") == "pass" ? kDone : kKernelFailed;
  }

  /// The worker ends this process with its session.
  [[nodiscard]] ExitCode await(const QueuedKernel& queued) const {
    while (true) {
      if (const std::optional<ExitCode> code = show(queued)) return *code;
      std::this_thread::sleep_for(kResultPollInterval);
    }
  }

  /// Once the search has taken all that is queued, and this kernel. Below zero if it cannot.
  [[nodiscard]] std::int64_t tries_left() const {
    const ProposeJob::Reader job = manifest_->getJob();
    std::set<std::string> untaken{identity_of(*kernel_)};
    for (const QueuedKernel& each : workspace_.queued()) {
      try {
        if (!is_tried(each.instrument)) continue;
        untaken.insert(identity_of(
            *kernel_from_file(manifest_->getTask(), job, each.language, workspace_.source(each))));
      } catch (const InputError&) {
        continue;  // The search refuses it too.
      }
    }
    for (const Parent::Reader parent : job.getParents())
      untaken.erase(identity_of(parent.getKernel()));
    const nlohmann::json status = result_in("STATUS.json").value_or(nlohmann::json::object());
    for (const auto& taken : status.value("tries", nlohmann::json::array()))
      untaken.erase(taken.value("identity", ""));
    return status.value("tries_left", std::int64_t{job.getSession().getTries()}) -
           std::ssize(untaken);
  }

  [[nodiscard]] ExitCode queue_for_next_round() const {
    if (workspace_.finished())
      throw InputError{"this session has finished, and takes no more tries"};
    const std::int64_t left = tries_left();
    if (left < 0) throw InputError{"no try is left; read results/STATUS.md for what to do next"};
    try {
      const Record<BuildReport> built = build();
      if (built->getVerdict() != Verdict::PASS) {
        note(
            "{} does not build, so it is not queued and uses no try. If this machine only lacks a "
            "library that TASK.md offers, copy the file into queue/ under a new name",
            options_.path);
        return show(built);
      }
    } catch (const Unavailable& error) {
      note("warning: {} is queued without a build: {}", options_.path, error.what());
    }
    const QueuedKernel queued = enqueue();
    if (const std::optional<ExitCode> code = show(queued)) return *code;
    const auto report = Record<TryReport>::build([&](TryReport::Builder waiting) {
      waiting.setStanding(fmt::format(
          "It is queued, and the next round brings results/{}.md. You have {} left. Once you have "
          "queued this round's kernels, bring NOTES.md up to date and stop.",
          queued.name, tries_text(left)));
    });
    print(options_.json ? to_json(report) + "\n" : result_text(manifest_->getTask(), *report));
    return kDone;
  }

  const Options& options_;
  Instrument instrument_;
  Workspace workspace_ = Workspace::around(fs::current_path());
  Record<WorkspaceManifest> manifest_ = workspace_.manifest();
  Record<Kernel> kernel_;
};

}  // namespace

ExitCode command::use_instrument(const Options& options, Instrument instrument) {
  return WorkspaceCommand{options, instrument}.run();
}

ExitCode command::finish(const Options& options) {
  const Workspace workspace = Workspace::around(fs::current_path());
  if (!workspace.manifest()->getTravels()) {
    print("This session ends when you exit, and NOTES.md is read then.\n");
    return kDone;
  }
  workspace.finish(std::isnan(options.usd) ? workspace.finished().value_or(NAN) : options.usd);
  print(
      "The session has finished. The next round judges what is still queued, and reads "
      "NOTES.md.\n");
  return kDone;
}

}  // namespace cultivar
