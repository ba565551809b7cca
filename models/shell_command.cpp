#include "models/shell_command.h"

#include "protocol/fields.h"
#include "support/error.h"
#include "support/installation.h"
#include "support/process.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr std::size_t kShortestHiddenValue = 12;

std::string_view first_word(std::string_view line) {
  line = trim(line);
  return line.substr(0, line.find_first_of(" \t"));
}

}  // namespace

std::string program_name(std::string_view provider, std::string_view line) {
  const std::string_view program = first_word(line);
  // An assignment there would put a key into the model's name, and so into the store.
  if (program.empty() || program.find('=') != std::string_view::npos) {
    throw InputError{
        "write that model like '{}:PROGRAM ARGUMENTS', and name any variable that it needs in "
        "worker.command_variables",
        provider};
  }
  return fmt::format("{}:{}", provider, fs::path{program}.filename().string());
}

ShellCommand::ShellCommand(std::string_view line, WorkerSettings::Reader settings)
    : line_{trim(line)}, program_{first_word(line)} {
  // It runs in another folder, where a relative path would lead nowhere.
  if (program_.find('/') != std::string::npos && fs::path{program_}.is_relative() &&
      fs::exists(program_)) {
    line_ = fmt::format("'{}'/{}", replace_all(fs::current_path().string(), "'", R"('\'')"), line_);
  }
  for (const std::string_view name : split(view(settings.getCommandVariables()), ','))
    granted_.emplace_back(trim(name));
}

std::vector<std::string> ShellCommand::environment(std::vector<std::string> basic) const {
  basic.insert(basic.end(), granted_.begin(), granted_.end());
  return inherited(basic);
}

std::string ShellCommand::without_secrets(std::string text) const {
  for (const std::string& name : granted_) {
    const std::string value = environment_variable(name).value_or("");
    if (value.size() >= kShortestHiddenValue)
      text = replace_all(text, value, fmt::format("[{}]", name));
  }
  return text;
}

}  // namespace cultivar
