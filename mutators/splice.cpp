#include "mutators/splice.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "mutators/shared_source.h"
#include "protocol/fields.h"
#include "support/source/annotations.h"
#include "support/source/enclosure.h"
#include "support/text.h"
#include "tasks/kernel/joining.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/python_text.h"
#include "tasks/kernel/signature.h"
#include "tasks/kernel/wrapping.h"
#include "tasks/repository/bundle.h"
#include "tasks/repository/graft.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

using Parts = std::map<std::uint64_t, Record<Kernel>>;
using Table = std::vector<std::uint64_t>;

/// What the splice's own names start with. A part may itself be a splice, which has taken one.
std::string free_prefix(const Parts& parts) {
  std::string prefix = "SPLICE_";
  const auto has_it = [&](const Parts::value_type& part) {
    return source_of(*part.second).find(prefix) != std::string_view::npos;
  };
  for (int level = 2; std::ranges::any_of(parts, has_it); ++level)
    prefix = fmt::format("SPLICE{}_", level);
  return prefix;
}

/// Whether a call has that workload's shape. `values` has the code for any axis that is not known
/// by its own name.
std::string shape_test(Task::Reader task, Target target, unsigned workload,
                       const std::map<std::string, std::string>& values = {}) {
  const std::vector<Parameter> parameters = parameters_of(task, target);
  const std::size_t first_axis = task.getInputs().size() + task.getOutputs().size();
  std::vector<std::string> tests;
  for (const NamedValue& axis : variable_axes(task, task.getWorkloads()[workload])) {
    const std::string& name = parameters[first_axis + tests.size()].name;
    tests.push_back(
        fmt::format("{} == {}", values.contains(name) ? values.at(name) : name, axis.value));
  }
  return join(tests, " && ");
}

std::string native_dispatch(Task::Reader task, Target target, const Table& table,
                            std::uint64_t fallback, const std::string& function,
                            const std::set<std::uint64_t>& lacking_it = {}) {
  const auto space_of = [&](std::uint64_t part) {
    return lacking_it.contains(part) ? "" : fmt::format("variant_{}", part);
  };
  std::vector<Branch> branches;
  for (unsigned i = 0; i < table.size(); ++i) {
    if (const std::string test = shape_test(task, target, i); !test.empty())
      branches.push_back({test, space_of(table[i])});
  }
  branches.push_back({"", space_of(fallback)});
  return dispatching_function(task, target, function, branches);
}

/// The lines that compile a family's source once for each of its variants.
std::string inclusions_of(const SharedSource& family, unsigned number, std::string_view prefix) {
  std::string text = fmt::format("\n#define {}FAMILY {}\n", prefix, number);
  for (const std::uint64_t id : family.variants) {
    text += fmt::format(R"(#define {0}VARIANT variant_{1}
#define {0}CHOICE(v{2}) v{1}
#include {0}FILE
#undef {0}CHOICE
#undef {0}VARIANT
)",
                        prefix, id, fmt::join(family.variants, ", v"));
  }
  return text + fmt::format("#undef {}FAMILY\n", prefix);
}

std::string native_source(Task::Reader task, Target target, const Parts& parts, const Table& table,
                          std::uint64_t fallback) {
  const std::string prefix = free_prefix(parts);
  const TextFiles headers = headers_of(task, *parts.at(fallback));
  std::string inclusions;
  std::string sources;
  std::set<std::uint64_t> unprepared;
  for (unsigned number = 1; const SharedSource& family : share_sources(parts, prefix + "CHOICE")) {
    const Enclosure enclosure = enclose(family.text, prefix + "VARIANT", headers);
    inclusions += inclusions_of(family, number, prefix);
    sources += fmt::format("\n#elif {}FAMILY == {}  // variant_{}\n\n{}\n", prefix, number++,
                           fmt::join(family.variants, ", variant_"), enclosure.text);
    if (!enclosure.prepares) unprepared.insert(family.variants.begin(), family.variants.end());
  }
  const bool prepares = has_constants(task) && unprepared.size() < parts.size();
  return fmt::format(
      R"(// Each shape goes to the variant that was fastest on it.
//
// The variants of a family differ only in their knobs, so its source stands here once, and
// {0}CHOICE lists a knob's value in each. This file includes itself for each variant.

#ifndef {0}FAMILY

#ifdef __FILE_NAME__
#define {0}FILE __FILE_NAME__
#else
#define {0}FILE __FILE__
#endif
{1}
{2}{3}{4}{5}
#endif
)",
      prefix, inclusions, includes_of(task, target),
      prepares ? native_dispatch(task, target, table, fallback, "prepare", unprepared) : "",
      native_dispatch(task, target, table, fallback, "run"), sources);
}

/// The fallback's files, whose function hands each other part the shapes that are its own.
Record<Kernel> grafted(Task::Reader task, Target target, const Parts& parts, const Table& table,
                       std::uint64_t fallback) {
  TextFiles files = unbundled(task, *parts.at(fallback));
  for (const auto& [id, part] : parts) {
    const auto on_its_shapes = [&](const Recognition& call, auto&&... /*unused*/) {
      std::vector<std::string> shapes;
      for (unsigned i = 0; i < table.size(); ++i) {
        if (table[i] == id) shapes.push_back("(" + shape_test(task, target, i, call.values) + ")");
      }
      return Detour{.condition = "(" + join(shapes, " || ") + ")"};
    };
    if (id == fallback) continue;
    try {
      files = graft(task, files, unbundled(task, *part), fmt::format("_v{}", id), on_its_shapes);
    } catch (const InputError&) {
      continue;  // The fallback keeps those shapes, as the splice's screen will show.
    }
  }
  for (auto& [path, text] : files) text = without_annotations(text);
  return bundle_of(task, files);
}

std::string python_table(Task::Reader task, const Table& table) {
  std::string text;
  for (unsigned i = 0; i < table.size(); ++i) {
    const Workload::Reader workload = task.getWorkloads()[i];
    std::vector<std::vector<std::int64_t>> shapes;
    for (const auto input : workload.getInputs()) shapes.push_back(to_vector(input.getDims()));
    for (const auto output : workload.getOutputs()) shapes.push_back(to_vector(output.getDims()));
    text += fmt::format("    ({}, variant_{}),\n", shapes, table[i]);
  }
  return text;
}

std::string python_source(Task::Reader task, const Parts& parts, const Table& table,
                          std::uint64_t fallback) {
  const std::string choice = free_prefix(parts) + "CHOICE";
  TextFiles sources;
  std::string loads;
  for (const SharedSource& family : share_sources(parts, choice)) {
    const std::string name = fmt::format("family_{}", sources.size() + 1);
    // With that mark, the splice would be taken for a wrapped solution.
    sources[name] = "\n" + replace_all(family.text, kWrappingMark, "\n\n");
    for (unsigned position = 0; const std::uint64_t id : family.variants)
      loads += fmt::format("variant_{} = load_variant(\"{}\", {})\n", id, name, position++);
  }
  return fmt::format(R"py(# Each shape goes to the variant that was fastest on it.
#
# The variants of a family differ only in their knobs, so its source stands here once, and
# {choice} lists a knob's value in each. Each variant is a module of its own.

import linecache
import re
import sys
import types

FAMILIES = {sources}


def load_variant(family, position):
    source = re.sub(
        r"{choice}\((.*?)\)", lambda values: values[1].split(", ")[position], FAMILIES[family]
    )
    module = types.ModuleType(f"{{__name__}}_{{family}}_{{position}}")
    module.__file__ = f"{{globals().get('__file__', __name__)}}_{{family}}_{{position}}.py"
    # Triton and its like read a function's source, and find it here.
    lines = source.splitlines(keepends=True)
    linecache.cache[module.__file__] = len(source), None, lines, module.__file__
    sys.modules[module.__name__] = module
    exec(compile(source, module.__file__, "exec", dont_inherit=True), vars(module))
    return module


{loads}
TABLE = [
{table}]


def variant_for(arguments):
    shapes = [list(getattr(argument, "shape", ())) for argument in arguments]
    fits = (variant for known, variant in TABLE if known[: len(shapes)] == shapes)
    return next(fits, variant_{fallback})


def prepare(*arguments):
    if hasattr(variant := variant_for(arguments), "prepare"):
        variant.prepare(*arguments)


def run(*arguments):
    return variant_for(arguments).run(*arguments)
)py",
                     fmt::arg("choice", choice), fmt::arg("sources", python_files(sources)),
                     fmt::arg("loads", loads), fmt::arg("table", python_table(task, table)),
                     fmt::arg("fallback", fallback));
}

}  // namespace

Record<Kernel> splice(Task::Reader task, const Parts& parts, const Table& table,
                      std::uint64_t fallback) {
  const Kernel::Reader model = *parts.at(fallback);
  const std::optional<Target> target = facts_of(model.getLanguage()).target;
  if (target && task.hasRepository()) return grafted(task, *target, parts, table, fallback);
  return with_source(model, target ? native_source(task, *target, parts, table, fallback)
                                   : python_source(task, parts, table, fallback));
}

}  // namespace cultivar
