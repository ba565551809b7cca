#include "cli/completion.h"

#include "cli/commands.h"
#include "cli/output.h"
#include "protocol/settings.h"
#include "support/installation.h"
#include "support/text.h"

namespace cultivar {
namespace {

struct Choice {
  std::string word;
  std::string help;
};

/// The name that help gives a value is also the list of its choices, where it has any.
std::vector<Choice> values_of(const CLI::Option& option) {
  const std::string type = option.get_type_name();
  std::vector<Choice> choices;
  if (type == "KEY=VALUE") {
    for (const std::string& key : setting_keys()) choices.push_back({key + "="});
  } else if (type.find('|') != std::string::npos) {
    for (const std::string_view value : split(type, '|')) choices.push_back({std::string{value}});
  }
  return choices;
}

const CLI::App* command_named(const CLI::App& parent, const std::string& name) {
  const auto found =
      parent.get_subcommands([&](const CLI::App* each) { return each->get_name() == name; });
  return found.empty() ? nullptr : found[0];
}

std::vector<Choice> choices_after(const CLI::App& program, const std::vector<std::string>& words,
                                  bool wants_flag) {
  const CLI::App* command = &program;
  const CLI::Option* awaiting_value = nullptr;
  std::size_t positionals = 0;
  for (const std::string& word : words) {
    if (std::exchange(awaiting_value, nullptr) != nullptr) continue;
    if (word.starts_with('-')) {
      const CLI::Option* flag = command->get_option_no_throw(word);
      if (flag != nullptr && flag->get_items_expected_min() > 0) awaiting_value = flag;
    } else if (const CLI::App* inner = command_named(*command, word)) {
      command = inner;
    } else {
      ++positionals;
    }
  }
  if (awaiting_value != nullptr) return values_of(*awaiting_value);

  std::vector<Choice> choices;
  for (const CLI::Option* option : command->get_options()) {
    if (option->get_positional()) {
      if (!wants_flag && positionals-- == 0) return values_of(*option);
    } else if (wants_flag) {
      choices.push_back({option->get_name(), option->get_description()});
    }
  }
  if (wants_flag) return choices;
  for (const CLI::App* inner : command->get_subcommands({}))
    choices.push_back({inner->get_name(), inner->get_description()});
  return choices;
}

}  // namespace

void print_completions(const CLI::App& program, std::vector<std::string> words) {
  if (words.empty()) words.emplace_back();
  const std::string typed = words.back();
  words.pop_back();
  for (const Choice& choice : choices_after(program, words, typed.starts_with('-'))) {
    if (choice.word.starts_with(typed)) print(fmt::format("{}\t{}\n", choice.word, choice.help));
  }
}

ExitCode command::completion(const Options& options) {
  const std::vector<std::string> shells{"bash", "zsh", "fish"};
  if (std::ranges::count(shells, options.name) == 0) {
    throw InputError{"there is no completion for '{}'; {}", options.name,
                     suggestion(options.name, shells)};
  }
  print(read_text(helper_path("completion/cultivar." + options.name)));
  return kDone;
}

}  // namespace cultivar
