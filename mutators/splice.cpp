#include "mutators/splice.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "mutators/tokens.h"
#include "protocol/fields.h"
#include "support/text.h"
#include "tasks/language.h"
#include "tasks/signature.h"
#include "tasks/workload.h"

namespace cultivar {
namespace {

using Parts = std::map<std::uint64_t, Record<Kernel>>;
using Table = std::vector<std::uint64_t>;

/// A part's settings are final, and its names may be another part's too.
std::string without_knobs(Kernel::Reader kernel) {
  std::string source{trim(source_of(kernel))};
  for (const auto& [mark, inert] :
       {std::pair{"knob:", "chosen from"}, {"require:", "given"}, {"EVOLVE-BLOCK", "block"}}) {
    source = replace_all(source, mark, inert);
  }
  return source + "\n";
}

/// A native file, made fit to stand in a namespace beside others like it.
struct Enclosed {
  std::string body;
  std::vector<std::string> includes;
  bool prepares = false;

  explicit Enclosed(const std::string& source) {
    std::vector<Token> tokens = tokens_of(source, Syntax::c);
    std::erase_if(tokens, [](const Token& token) {
      return token.kind == Token::Kind::comment || token.kind == Token::Kind::line_end;
    });
    const auto at = [&](std::size_t i) {
      return i < tokens.size() ? tokens[i].text : std::string_view{};
    };
    const char* copied = source.data();
    std::set<std::string_view> macros;
    for (std::size_t i = 0; i < tokens.size(); ++i) {
      if (at(i) == "#" && at(i + 1) == "define") macros.insert(at(i + 2));
      prepares |= at(i) == "void" && at(i + 1) == "prepare";
      // C linkage would reach out of the namespace.
      const bool is_own = at(i + 2) == "{" || at(i + 2) == "__global__" || at(i + 3) == "run" ||
                          at(i + 3) == "prepare";
      if (at(i) != "extern" || at(i + 1) != "\"C\"" || !is_own) continue;
      body.append(copied, at(i).begin()).append(at(i + 2) == "{" ? "inline namespace entry " : "");
      copied = at(i + 2).data();
    }
    body += copied;
    for (const std::string_view macro : macros) body += fmt::format("#undef {}\n", macro);
    find_includes(source);
  }

 private:
  /// Those that no condition governs. Once they are above the namespace, they are empty within it.
  void find_includes(std::string_view source) {
    int depth = 0;
    for (const std::string_view line : split(source, '\n')) {
      if (!trim(line).starts_with('#')) continue;
      const std::string_view directive = trim(trim(line).substr(1));
      depth += static_cast<int>(directive.starts_with("if")) -
               static_cast<int>(directive.starts_with("endif"));
      if (depth != 0 || !directive.starts_with("include")) continue;
      includes.emplace_back(line);
      body = replace_all(body, std::string{line} + "\n", "");
    }
  }
};

std::string native_dispatch(Task::Reader task, Target target, const Table& table,
                            std::uint64_t fallback, const std::string& function,
                            const std::set<std::uint64_t>& having_it) {
  const std::vector<Parameter> parameters = parameters_of(task, target);
  std::vector<std::string> names;
  names.reserve(parameters.size());
  for (const Parameter& parameter : parameters) names.push_back(parameter.name);
  const std::string arguments = join(names, ", ") + (takes_stream(task, target) ? ", stream" : "");
  const auto hand_to = [&](std::uint64_t part) {
    return having_it.contains(part)
               ? fmt::format("return variant_{}::{}({});", part, function, arguments)
               : "return;";
  };

  std::string text =
      replace_all(signature_of(task, target), "void run(", "void " + function + "(") + " {\n";
  for (unsigned i = 0; i < table.size(); ++i) {
    std::vector<std::string> tests;
    for (const NamedValue& axis : variable_axes(task, task.getWorkloads()[i])) {
      tests.push_back(fmt::format(
          "{} == {}", names[task.getInputs().size() + task.getOutputs().size() + tests.size()],
          axis.value));
    }
    if (!tests.empty())
      text += fmt::format("  if ({}) {}\n", join(tests, " && "), hand_to(table[i]));
  }
  return fmt::format("\n{}  {}\n}}\n", text, hand_to(fallback));
}

std::string native_source(Task::Reader task, Target target, const Parts& parts, const Table& table,
                          std::uint64_t fallback) {
  std::vector<std::string> includes{std::string{trim(includes_of(task, target))}};
  std::string bodies;
  std::set<std::uint64_t> all;
  std::set<std::uint64_t> preparing;
  for (const auto& [id, kernel] : parts) {
    const Enclosed part{without_knobs(*kernel)};
    for (const std::string& line : part.includes) {
      if (join(includes, "\n").find(line) == std::string::npos) includes.push_back(line);
    }
    bodies += fmt::format("\nnamespace variant_{0} {{\n\n{1}\n\n}}  // namespace variant_{0}\n", id,
                          trim(part.body));
    all.insert(id);
    if (part.prepares && has_constants(task)) preparing.insert(id);
  }
  return fmt::format(
      "// Each shape goes to the variant that was fastest on it.\n\n{}\n{}{}{}",
      join(includes, "\n"), bodies,
      preparing.empty() ? "" : native_dispatch(task, target, table, fallback, "prepare", preparing),
      native_dispatch(task, target, table, fallback, "run", all));
}

std::string python_source(Task::Reader task, const Parts& parts, const Table& table,
                          std::uint64_t fallback) {
  std::string text = "# Each shape goes to the variant that was fastest on it.\n\n";
  for (const auto& [id, kernel] : parts) text += fmt::format("import variant_{}\n", id);
  text += "\nTABLE = [\n";
  for (unsigned i = 0; i < table.size(); ++i) {
    std::vector<std::string> shapes;
    const auto add = [&](auto dims) {
      shapes.push_back(fmt::format("[{}]", fmt::join(to_vector(dims), ", ")));
    };
    for (const Input::Reader input : task.getWorkloads()[i].getInputs()) add(input.getDims());
    for (const Output::Reader output : task.getWorkloads()[i].getOutputs()) add(output.getDims());
    text += fmt::format("    ([{}], variant_{}),\n", join(shapes, ", "), table[i]);
  }
  return text + fmt::format(R"(]


def variant_for(arguments):
    shapes = [list(getattr(argument, "shape", ())) for argument in arguments]
    fits = (variant for known, variant in TABLE if known[: len(shapes)] == shapes)
    return next(fits, variant_{})


def prepare(*arguments):
    if hasattr(variant := variant_for(arguments), "prepare"):
        variant.prepare(*arguments)


def run(*arguments):
    return variant_for(arguments).run(*arguments)
)",
                            fallback);
}

}  // namespace

bool can_splice(Kernel::Reader first, Kernel::Reader second) {
  return with_source(first, "") == with_source(second, "");
}

Record<Kernel> splice(Task::Reader task, const Parts& parts, const Table& table,
                      std::uint64_t fallback) {
  const Kernel::Reader model = *parts.at(fallback);
  if (const auto target = facts_of(model.getLanguage()).target) {
    return with_source(model, native_source(task, *target, parts, table, fallback));
  }
  const Record<Kernel> dispatcher = with_source(model, python_source(task, parts, table, fallback));
  return dispatcher.with([&](Kernel::Builder kernel) {
    auto files = kernel.initFiles(model.getFiles().size() + parts.size());
    unsigned i = 0;
    for (const File::Reader file : dispatcher->getFiles()) files.setWithCaveats(i++, file);
    for (const auto& [id, part] : parts) {
      files[i].setPath(fmt::format("variant_{}.py", id));
      files[i++].setContent(without_knobs(*part));
    }
  });
}

}  // namespace cultivar
