#include <cmath>
#include <csignal>
#include <future>
#include <thread>

#include "fitness/confinement.h"
#include "models/agent_output.h"
#include "models/shell_command.h"
#include "protocol/fields.h"
#include "sandbox/libraries.h"
#include "sandbox/warden/warden.h"
#include "support/installation.h"
#include "support/text.h"
#include "workers/sessions/agent.h"
#include "workers/sessions/session.h"

namespace cultivar {
namespace {

constexpr Seconds kGlance{0.1};
/// Between looks at what it has spent and stored, and between visits while it waits for nothing.
constexpr Seconds kSessionCheckInterval{2};
/// For its notes, once the search takes no more tries.
constexpr Seconds kTimeForNotes{60};
/// An agent that has ended by then, with no sign of any work, is taken to have cost nothing.
constexpr Seconds kTimeToStart{10};

/// One run of an agent's program, held to its session's limits.
class AgentRun {
 public:
  AgentRun(const Command& command, const Descriptor& printed, fs::path folder, Session& session,
           const JobInstruments& instruments)
      : process_{command},
        printed_{fmt::format("/proc/self/fd/{}", printed.get())},
        folder_{std::move(folder)},
        session_{session},
        instruments_{instruments} {}

  /// Serves it until it exits or has to be ended, and says which. Empty if it exited with 0.
  std::string supervise() {
    // A visit may take as long as a build, and the limits hold meanwhile.
    std::future<bool> visit;
    while (true) {
      if (const std::optional<Exit> exit = process_.wait(kGlance))
        return exit->ok() ? "" : exit->describe();
      const bool is_due = now() >= next_check_;
      if (is_due) next_check_ = now() + kSessionCheckInterval;
      if (visit.valid() && visit.wait_for(Seconds{0}) == std::future_status::ready) visit.get();
      std::optional<std::string> reason = limit_passed(is_due);
      if (!reason && !visit.valid()) reason = dismissal();
      if (reason) {
        process_.signal(SIGKILL);
        process_.wait(kTimeForNotes);
        return *reason;
      }
      if (!visit.valid() && (is_due || session_.has_work()))
        visit = std::async(std::launch::async, [this] { return serve(); });
    }
  }

  /// Says whether the broker answered. One that is away only holds the agent up.
  bool serve() {
    try {
      session_.serve(std::max(Seconds{deadline_ - now()}, Seconds{0}));
      if (!session_.standings().hasClosed() || session_.has_work()) open_until_ = now();
    } catch (const InputError& error) {
      dismissal_ = fmt::format("was ended, since {}", error.what());
    } catch (const Unavailable&) {
      open_until_ = now();
      return false;
    }
    return true;
  }

  /// It keeps the last that it could read of a program that prints too much.
  const AgentReport& report() {
    const std::uintmax_t size = fs::file_size(printed_);
    try {
      if (std::exchange(read_, size) != size)
        report_ = read_agent_report(read_file(printed_, kMostOutputBytes));
    } catch (const InputError&) {
      report_.error = "it printed too much";
    }
    return report_;
  }

  [[nodiscard]] std::string complaints() const { return process_.output(); }

 private:
  /// Why the search has no more use for it, if so. Not during a visit.
  [[nodiscard]] std::optional<std::string> dismissal() const {
    if (dismissal_) return dismissal_;
    if (session_.flood() || now() <= open_until_ + kTimeForNotes) return session_.flood();
    return fmt::format("was ended, since {}", session_.standings().getClosed());
  }

  std::optional<std::string> limit_passed(bool looks_closely) {
    const ProposeJob::Reader job = instruments_.request();
    if (instruments_.stop().stop_requested()) return "was stopped with its worker";
    if (now() > deadline_) {
      return fmt::format("was ended at its limit of {}, which session.seconds sets",
                         format_duration(Seconds{job.getSession().getSeconds()}));
    }
    if (fs::file_size(printed_) > kMostOutputBytes)
      return fmt::format("was ended for printing over {} MiB", kMostOutputBytes >> 20);
    if (!looks_closely) return std::nullopt;
    if (is_overfull(folder_))
      return fmt::format("was ended for keeping over {} MiB of files", kScratchBytes >> 20);
    const Completion::Reader spent = *report().completion;
    const double usd =
        std::isnan(spent.getUsd()) ? price_of(job.getSettings(), spent.getUsage()) : spent.getUsd();
    if (!(usd >= job.getSession().getUsd())) return std::nullopt;
    return fmt::format("was ended at its limit of {}, which session.usd sets",
                       format_dollars(job.getSession().getUsd()));
  }

  Process process_;
  fs::path printed_;
  fs::path folder_;
  Session& session_;
  const JobInstruments& instruments_;
  Instant deadline_ = now() + Seconds{instruments_.request().getSession().getSeconds()};
  Instant open_until_ = now();  ///< When the search last took tries, or owed it a result.
  Instant next_check_;
  std::optional<std::string> dismissal_;
  std::uintmax_t read_ = 0;
  AgentReport report_;
};

class LocalAgent final : public Agent {
 public:
  LocalAgent(std::string_view line, WorkerSettings::Reader settings, Sandbox sandbox)
      : command_{line, settings},
        sandbox_{std::move(sandbox)},
        limits_{untrusted_limits(settings)},
        readable_{folders_in(settings.getReadable())} {
    // A timed call should never wait behind it.
    limits_.niceness = 19;
    std::ranges::copy(runner_folders(), std::back_inserter(readable_));
    const std::optional<fs::path> program = find_program(command_.program());
    if (!program) {
      throw PermanentlyUnavailable{"cannot find the program {}; install it, or give its path",
                                   command_.program()};
    }
    // These come first, since a file cannot be mounted on a link in a folder that already is.
    readable_.insert(readable_.begin(),
                     {cultivar_, program->lexically_normal(), fs::canonical(*program)});
  }

  Response work(const JobInstruments& instruments, Prompt::Reader prompt) override {
    const TempDir temporary;
    const fs::path& folder = temporary.path();
    const Workspace workspace{folder / "workspace", folder / "queue", folder / "results"};
    workspace.furnish(instruments.task(), instruments.request(), prompt_as_text(prompt));
    make_folder(folder / "bin");
    fs::create_symlink(cultivar_, folder / "bin/cultivar");
    Session session{workspace, instruments,
                    [this](std::string text) { return command_.without_secrets(std::move(text)); }};
    session.serve(Seconds{instruments.request().getSession().getSeconds()});

    const Descriptor printed = memory_file("printed");
    Command command = shell(fmt::format("(\n{}\n) <TASK.md >&3 3>&-", command_.line()), folder);
    command.descriptors = {printed.get()};
    command.environment.push_back(
        fmt::format("CULTIVAR_SESSION_USD={}", instruments.request().getSession().getUsd()));
    const Instant started = now();
    AgentRun run{sandbox_.confine(command, access_to(folder)), printed, folder, session,
                 instruments};
    std::string trouble = run.supervise();
    const bool is_brief = now() < started + kTimeToStart;
    // It may have left kernels that it did not wait for.
    while (!run.serve() && !instruments.stop().stop_requested())
      std::this_thread::sleep_for(kGlance);

    const AgentReport& report = run.report();
    const Completion::Reader spent = *report.completion;
    const bool has_begun = session.standings().getTries().size() > 0 || spent.getUsd() > 0 ||
                           spent.getUsage().getInputTokens() > 0;
    if (trouble.empty() && !report.error.empty()) trouble = "failed";
    if (trouble.empty() && has_begun) return session.end(report.completion, "finished");

    std::string said = report.error.empty() ? run.complaints() : report.error;
    if (trim(said).empty() && !has_begun) said = str(spent.getText());
    said = one_line(command_.without_secrets(said), 300);
    trouble = (trouble.empty() ? "exited" : trouble) + (said.empty() ? "" : ": " + said);
    if (has_begun) return session.end(report.completion, trouble);
    const std::string fault = fmt::format(
        "{} made no try, and {}; it runs in a sandbox, so name any folder that it needs in "
        "worker.readable, and any variable in worker.command_variables",
        command_.program(), trouble);
    if (is_brief) throw Unavailable{"{}", fault};
    throw Unanswered{"{}", fault};
  }

 private:
  [[nodiscard]] Command shell(std::string script, const fs::path& folder) const {
    Command command{.arguments = {"/bin/sh", "-c", std::move(script)},
                    .environment = command_.environment({"USER", "LOGNAME", "LANG", "SHELL"}),
                    .folder = folder / "workspace",
                    .limits = limits_};
    command.environment.emplace_back("HOME=/tmp");
    command.environment.push_back(
        fmt::format("PATH={}:{}", (folder / "bin").string(),
                    environment_variable("PATH").value_or("/usr/bin:/bin")));
    return command;
  }

  [[nodiscard]] Access access_to(const fs::path& folder) const {
    Access access{.readable = readable_,
                  .writable = {folder / "workspace", folder / "queue"},
                  .delegates = true,
                  .network = true};
    access.readable.insert(access.readable.end(), {folder / "results", folder / "bin"});
    return access;
  }

  ShellCommand command_;
  Sandbox sandbox_;
  Limits limits_;
  fs::path cultivar_ = installation_root() / "bin/cultivar";
  std::vector<fs::path> readable_;
};

}  // namespace

std::unique_ptr<Agent> open_local_agent(std::string_view line, WorkerSettings::Reader settings,
                                        const Sandbox& sandbox) {
  return std::make_unique<LocalAgent>(line, settings, sandbox);
}

}  // namespace cultivar
