#include "models/agent_output.h"
#include "models/backends.h"
#include "models/shell_command.h"
#include "protocol/fields.h"
#include "support/process.h"
#include "support/text.h"

namespace cultivar {
namespace {

class CommandModel final : public Model {
 public:
  CommandModel(std::string_view line, WorkerSettings::Reader settings) : command_{line, settings} {}

  void probe() override {
    const Command lookup{.arguments = {"/bin/sh", "-c", "command -v " + command_.program()},
                         .environment = environment()};
    if (run_command(lookup, Seconds{30}).ok()) return;
    throw PermanentlyUnavailable{"cannot find the program {}; install it, or give its path",
                                 command_.program()};
  }

  Response complete(const Request& request, const std::stop_token& stop) override {
    const TempDir folder;
    write_file(folder.path() / "prompt.md", prompt_as_text(request.prompt));
    make_folder(folder.path() / "work");
    const std::string script = fmt::format("(\n{}\n) <../prompt.md >../reply", command_.line());
    const Seconds timeout{request.settings.getTimeoutSeconds()};
    // Whatever it leaves running would disturb the judge.
    const Finished run = run_command({.arguments = {"/bin/sh", "-c", script},
                                      .environment = environment(),
                                      .folder = folder.path() / "work",
                                      .warded = true},
                                     timeout, stop);
    if (stop.stop_requested()) throw Unavailable{"{} was stopped", command_.program()};
    if (!run.exit) {
      throw Unanswered{"{} gave no reply in {}; check it, or raise model.timeout_seconds",
                       command_.program(), format_duration(timeout)};
    }
    const fs::path printed = folder.path() / "reply";
    if (fs::exists(printed) && fs::file_size(printed) > kMostOutputBytes)
      return oversized_completion();
    const std::string output = command_.without_secrets(read_file(printed, kMostOutputBytes));
    const ModelAnswer answer = read_agent_output(output);
    const auto* failure = std::get_if<ModelFailure>(&answer);
    if (run.ok() && failure == nullptr) return std::get<Record<Completion>>(answer);
    throw Unanswered{
        "{} {}: {}; it runs in an empty folder, so give its files by absolute paths, and name any "
        "variable that it needs in worker.command_variables",
        command_.program(), run.ok() ? "failed" : run.exit->describe(),
        failure != nullptr ? failure->cause
                           : one_line(command_.without_secrets(run.output) + output, 400)};
  }

 private:
  [[nodiscard]] std::vector<std::string> environment() const {
    return command_.environment({"PATH", "HOME", "USER", "LOGNAME", "LANG", "SHELL", "TMPDIR",
                                 "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"});
  }

  ShellCommand command_;
};

}  // namespace

std::unique_ptr<Model> open_command(std::string_view command_line, const Host& host) {
  return std::make_unique<CommandModel>(command_line, host.settings);
}

}  // namespace cultivar
