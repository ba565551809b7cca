#include "tasks/repository/call.h"

#include <algorithm>
#include <utility>

#include "protocol/fields.h"
#include "support/source/declarations.h"
#include "support/text.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/signature.h"
#include "tasks/repository/bundle.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

Target native_target(Task::Reader task) {
  return facts_of(task.getLanguages()[0]).target.value_or(Target::CPU);
}

/// The values of the constant axes, by name.
std::map<std::string, std::string> constant_axes(Task::Reader task) {
  std::map<std::string, std::string> values;
  for (const Axis::Reader axis : task.getAxes()) {
    if (axis.isConstant()) values[str(axis.getName())] = std::to_string(axis.getConstant());
  }
  return values;
}

/// Where the parenthesis after the function's name is, or else zero.
std::size_t start_of_arguments(Tokens call) {
  if (!call.empty() && call.back() == ";") call = call.first(call.size() - 1);
  auto name = call.begin();
  for (std::size_t i = 0; i < call.size(); ++i) {
    if (call[i] == "(") i = closing_bracket(call, i);
    if (i < call.size() && call[i] == "=") name = call.subspan(i + 1).begin();
  }
  const auto open = std::ranges::find(name, call.end(), "(", &Token::text);
  const auto is_of_name = [](Token each) { return each.kind == Token::Kind::word || each == "::"; };
  const auto at = static_cast<std::size_t>(open - call.begin());
  const bool is_plain = open != name && std::all_of(name, open, is_of_name) &&
                        std::ranges::count(call, ";", &Token::text) == 0 &&
                        closing_bracket(call, at) + 1 == call.size();
  return is_plain ? at : 0;
}

std::vector<Tokens> listed_within(Tokens tokens, std::size_t open) {
  return comma_separated(tokens.subspan(open + 1, closing_bracket(tokens, open) - open - 1));
}

Tokens without_cast(Tokens value) {
  if (value.size() > 3 && value[0] == "(" && closing_bracket(value, 0) + 2 == value.size())
    return value.last(1);
  const bool is_named_cast = value.size() > 4 && value[0].text.ends_with("_cast") &&
                             std::ranges::count(value, "(", &Token::text) == 1 &&
                             value[value.size() - 3] == "(";
  return is_named_cast ? value.subspan(value.size() - 2, 1) : value;
}

std::string name_of_parameter(Tokens parameter) {
  std::string_view name;
  for (std::size_t i = 1; i < parameter.size() && parameter[i] != "="; ++i) {
    if (parameter[i] == "[" || parameter[i] == "(") {
      i = closing_bracket(parameter, i);
    } else if (!parameter[i].text.starts_with("__")) {
      name = parameter[i].kind == Token::Kind::word ? parameter[i].text : "";
    }
  }
  if (name.empty()) throw InputError{"the parameter `{}` has no plain name", written(parameter)};
  return std::string{name};
}

/// It has no default arguments, since the definition gives those.
std::string prototype_of(const Declaration& function, const std::vector<Tokens>& parameters) {
  std::string text;
  const char* copied = function.head.begin();
  const auto leave_out = [&](std::string_view part) {
    if (part.empty() || part.begin() < copied || part.end() > function.head.end()) return;
    text.append(std::exchange(copied, part.end()), part.begin());
  };
  leave_out(function.scope);
  for (const Tokens parameter : parameters)
    leave_out(written({std::ranges::find(parameter, "=", &Token::text), parameter.end()}));
  text.append(copied, function.head.end());
  if (function.scope.empty()) return text + ";";
  return fmt::format("namespace {} {{\n{};\n}}",
                     function.scope.substr(0, function.scope.size() - 2), text);
}

/// Matches the call's arguments against the function's parameters, as a pattern.
class Matcher {
 public:
  Matcher(Task::Reader task, Recognition& found) : task_{task}, found_{found} {
    for (const Parameter& each : parameters_and_stream(task, native_target(task)))
      names_.push_back(each.name);
    found_.values = constant_axes(task);
  }

  /// The first mention of an argument of `run` gives its value. All else must be as written.
  void match(Tokens pattern, const std::string& value) {
    const auto brace = std::ranges::find(pattern, "{", &Token::text);
    if (brace != pattern.end()) return match_members(pattern, brace - pattern.begin(), value);
    const std::string name{written(without_cast(pattern))};
    if (std::ranges::count(names_, name) == 0 || !found_.values.emplace(name, value).second)
      fixed_.emplace_back(value, pattern);
  }

  void finish() {
    const unsigned inputs = task_.getInputs().size();
    for (unsigned i = 0; i < task_.getOutputs().size(); ++i) {
      if (const auto input = overwritten_by(task_, task_.getOutputs()[i])) {
        share(names_[*input], names_[inputs + i]);
        share(names_[inputs + i], names_[*input]);
      }
    }
    for (const auto& [value, pattern] : fixed_) {
      const std::string expected = in_own_terms(pattern);
      const bool is_exact = pattern.size() == 1 && (pattern[0].kind != Token::Kind::number ||
                                                    integer_literal(expected).has_value());
      found_.conditions.push_back(
          is_exact ? fmt::format("{} == {}", value, expected)
                   : fmt::format("{0} == (__typeof__({0}))({1})", value, expected));
    }
    for (std::size_t i = inputs + task_.getOutputs().size(); i < names_.size(); ++i)
      value_of(names_[i]);
  }

 private:
  void match_members(Tokens pattern, std::size_t brace, const std::string& value) {
    const std::vector<Tokens> members = listed_within(pattern, brace);
    if (main_file_of(task_).ends_with(".c") || pattern[0] == "&" || members.empty() ||
        members[0].empty() || members[0][0] == ".") {
      throw InputError{"`{}` is not a C++ struct with each of its members listed in order",
                       written(pattern)};
    }
    std::vector<std::string> names(members.size());
    for (std::size_t i = 0; i < names.size(); ++i) names[i] = fmt::format("{}_{}", value, i);
    found_.unpackings.push_back(fmt::format("const auto& [{}] = {};", join(names, ", "), value));
    for (std::size_t i = 0; i < names.size(); ++i) match(members[i], names[i]);
  }

  void share(const std::string& from, const std::string& to) {
    if (found_.values.contains(from)) found_.values.emplace(to, found_.values.at(from));
  }

  const std::string& value_of(const std::string& name) {
    if (found_.values.contains(name)) return found_.values.at(name);
    throw InputError{"`{}` is not passed as an argument, or a member of one, on its own", name};
  }

  std::string in_own_terms(Tokens pattern) {
    if (pattern.empty()) throw InputError{"an argument is missing"};
    std::string text;
    const char* copied = pattern[0].text.begin();
    for (const Token& token : pattern) {
      const std::string word{token.text};
      const bool is_ours = found_.values.contains(word) || std::ranges::count(names_, word) > 0;
      text.append(copied, token.text.begin()).append(is_ours ? value_of(word) : word);
      copied = token.text.end();
    }
    return text;
  }

  Task::Reader task_;
  Recognition& found_;
  std::vector<std::string> names_;
  std::vector<std::pair<std::string, Tokens>> fixed_;
};

}  // namespace

TextFiles calling_files(Task::Reader task, const std::string& name) {
  const Target target = native_target(task);
  const std::string_view call = view(task.getRepository().getCall());
  std::vector<std::string> parameters;
  std::vector<std::string> arguments;
  for (const Parameter& each : parameters_and_stream(task, target)) {
    // The function may take its inputs by pointers that are not const.
    const std::string type = replace_all(each.type, "const ", "");
    parameters.push_back(type + " " + each.name);
    arguments.push_back(fmt::format("({}){}", type, each.name));
  }
  const std::vector<Token> words = code_of(call);
  std::string constants;
  for (const auto& [axis, value] : constant_axes(task)) {
    if (std::ranges::count(words, axis, &Token::text) > 0)
      constants += fmt::format("  const int64_t {} = {};\n", axis, value);
  }
  const bool is_c = main_file_of(task).ends_with(".c");
  const std::string head = fmt::format("void cultivar_caller({})", join(parameters, ", "));
  // An axis may stand in braces for a member of any integer type.
  const std::string leniency =
      std::string{is_c ? "" : "#pragma GCC diagnostic ignored \"-Wnarrowing\"\n"} +
      (target == Target::CUDA ? "#pragma nv_diag_suppress 2361\n" : "");
  const std::string caller =
      fmt::format("#include \"{}\"\n#include <stdint.h>\n{}{}{} {{\n{}#line 1 \"call\"\n{};\n}}\n",
                  main_file_of(task), is_c ? "#include <stdbool.h>\n" : includes_of(task, target),
                  leniency, head, constants, call);
  const std::string run = fmt::format("{} {{\n  cultivar_caller({});\n}}\n",
                                      signature_of(task, target), join(arguments, ", "));
  if (!is_c) return {{name, caller + run}};
  return {{name, fmt::format("{}extern \"C\" {};\n{}", includes_of(task, target), head, run)},
          {"cultivar_caller.c", caller}};
}

bool passes_stream(Repository::Reader repository) {
  return std::ranges::count(code_of(view(repository.getCall())), "stream", &Token::text) > 0;
}

std::string called_function(std::string_view call) {
  const std::vector<Token> tokens = code_of(call);
  const std::size_t open = start_of_arguments(tokens);
  return open == 0 ? "" : std::string{tokens[open - 1].text};
}

Recognition recognise_call(Task::Reader task, std::string_view source) {
  const std::string_view call = view(task.getRepository().getCall());
  Recognition found{.function = called_function(call)};
  if (found.function.empty()) throw InputError{"`call` is not one call of a plain function"};
  const std::vector<Token> tokens = code_of(call);
  const std::vector<Tokens> arguments = listed_within(tokens, start_of_arguments(tokens));

  std::size_t definitions = 0;
  for (const Declaration& each : declarations_in(source)) {
    if (each.head.empty() || std::ranges::count(each.names, found.function) == 0) continue;
    const std::vector<Token> head = code_of(each.head);
    const std::size_t open =
        std::ranges::find(head, found.function, &Token::text) - head.begin() + 1;
    if (open >= head.size() || head[open] != "(") continue;
    const std::vector<Tokens> parameters = listed_within(head, open);
    if (parameters.size() != arguments.size() || ++definitions > 1) continue;
    if (head[0] == "template" ||
        std::ranges::count(Tokens{head}.subspan(open, closing_bracket(head, open) - open), "auto",
                           &Token::text) > 0)
      throw InputError{"{} is a template, and only one instance is tested", found.function};
    if (std::ranges::count(Tokens{head}.first(open), "constexpr", &Token::text) > 0)
      throw InputError{"{} is constexpr, and a guard is not", found.function};
    found.prototype = prototype_of(each, parameters);
    found.returns_void = std::ranges::count(Tokens{head}.first(open), "void", &Token::text) > 0 &&
                         std::ranges::count(Tokens{head}.first(open), "*", &Token::text) == 0;
    found.start = each.text.begin() - source.begin();
    found.body = source.find('{', each.head.end() - source.begin()) + 1;
    for (const Tokens parameter : parameters)
      found.parameters.push_back(name_of_parameter(parameter));
  }
  if (definitions != 1) {
    throw InputError{"{} has {} of {} with {}", main_file_of(task),
                     counted(definitions, "definition"), found.function,
                     counted(arguments.size(), "parameter")};
  }
  Matcher matcher{task, found};
  for (std::size_t i = 0; i < arguments.size(); ++i)
    matcher.match(arguments[i], found.parameters[i]);
  matcher.finish();
  return found;
}

}  // namespace cultivar
