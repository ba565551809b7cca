#include "models/agent_output.h"
#include "models/backends.h"
#include "protocol/fields.h"
#include "support/installation.h"
#include "support/process.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr std::size_t kMostOutputBytes = std::size_t{64} << 20;
constexpr std::size_t kShortestHiddenValue = 12;

std::string_view first_word(std::string_view line) {
  line = trim(line);
  return line.substr(0, line.find_first_of(" \t"));
}

class CommandModel final : public Model {
 public:
  CommandModel(std::string_view line, WorkerSettings::Reader settings) : line_{trim(line)} {
    // It runs in another folder, where a relative path would lead nowhere.
    if (const std::string_view program = first_word(line_);
        program.find('/') != std::string_view::npos && fs::path{program}.is_relative() &&
        fs::exists(program)) {
      line_ =
          fmt::format("'{}'/{}", replace_all(fs::current_path().string(), "'", R"('\'')"), line_);
    }
    for (const std::string_view name : split(view(settings.getCommandVariables()), ','))
      granted_.emplace_back(trim(name));
    program_ = first_word(line);
  }

  void probe() override {
    const Command lookup{.arguments = {"/bin/sh", "-c", "command -v " + program_},
                         .environment = environment()};
    if (run_command(lookup, Seconds{30}).ok()) return;
    throw PermanentlyUnavailable{"cannot find the program {}; install it, or give its path",
                                 program_};
  }

  Response complete(const Request& request, const std::stop_token& stop) override {
    const TempDir folder;
    write_file(folder.path() / "prompt.md", prompt_as_text(request.prompt));
    make_folder(folder.path() / "work");
    const std::string script = fmt::format("(\n{}\n) <../prompt.md >../reply", line_);
    const Seconds timeout{request.settings.getTimeoutSeconds()};
    // Whatever it leaves running would disturb the judge.
    const Finished run = run_command({.arguments = {"/bin/sh", "-c", script},
                                      .environment = environment(),
                                      .folder = folder.path() / "work",
                                      .warded = true},
                                     timeout, stop);
    if (stop.stop_requested()) throw Unavailable{"{} was stopped", program_};
    if (!run.exit) {
      throw Unanswered{"{} gave no reply in {}; check it, or raise model.timeout_seconds", program_,
                       format_duration(timeout)};
    }
    const fs::path printed = folder.path() / "reply";
    if (fs::exists(printed) && fs::file_size(printed) > kMostOutputBytes)
      return oversized_completion();
    const std::string output = without_secrets(read_file(printed, kMostOutputBytes));
    const ModelAnswer answer = read_agent_output(output);
    const auto* failure = std::get_if<ModelFailure>(&answer);
    if (run.ok() && failure == nullptr) return std::get<Record<Completion>>(answer);
    throw Unanswered{
        "{} {}: {}; it runs in an empty folder, so give its files by absolute paths, and name any "
        "variable that it needs in worker.command_variables",
        program_, run.ok() ? "failed" : run.exit->describe(),
        failure != nullptr ? failure->cause : one_line(without_secrets(run.output) + output, 400)};
  }

 private:
  [[nodiscard]] std::vector<std::string> environment() const {
    std::vector<std::string> names{"PATH",          "HOME",          "USER",   "LOGNAME",
                                   "LANG",          "SHELL",         "TMPDIR", "XDG_CONFIG_HOME",
                                   "XDG_DATA_HOME", "XDG_CACHE_HOME"};
    names.insert(names.end(), granted_.begin(), granted_.end());
    return inherited(names);
  }

  [[nodiscard]] std::string without_secrets(std::string text) const {
    for (const std::string& name : granted_) {
      const std::string value = environment_variable(name).value_or("");
      if (value.size() >= kShortestHiddenValue)
        text = replace_all(text, value, fmt::format("[{}]", name));
    }
    return text;
  }

  std::string line_;
  std::string program_;
  std::vector<std::string> granted_;
};

}  // namespace

std::string command_name(std::string_view command_line) {
  const std::string_view program = first_word(command_line);
  // An assignment there would put a key into the model's name, and so into the store.
  if (program.empty() || program.find('=') != std::string_view::npos) {
    throw InputError{
        "write a command model like 'command:PROGRAM ARGUMENTS', and name any variable that it "
        "needs in worker.command_variables"};
  }
  return "command:" + fs::path{program}.filename().string();
}

std::unique_ptr<Model> open_command(std::string_view command_line, const Host& host) {
  return std::make_unique<CommandModel>(command_line, host.settings);
}

}  // namespace cultivar
