#include "mutators/prompt/task_text.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "mutators/reply/markdown.h"
#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/text.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/signature.h"
#include "tasks/repository/bundle.h"
#include "tasks/shapes/ranges.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

constexpr unsigned kMostWorkloads = 64;
constexpr std::size_t kMostHeaderBytes = 48 << 10;

std::string with_description(const std::string& text, capnp::Text::Reader description) {
  return description.size() == 0 ? text : fmt::format("{}. {}", text, description);
}

std::string argument_text(Argument::Reader argument, const Parameter& parameter,
                          std::string_view role) {
  const std::vector<std::string> shape = to_strings(argument.getShape());
  std::string text =
      fmt::format("`{}`: {}, {}, ", parameter.name, role, name_of(argument.getDtype()));
  if (argument.getByValue()) {
    text += "a scalar passed by value";
  } else if (shape.empty()) {
    text += "rank 0, a pointer to one element";
  } else {
    text += fmt::format("rank {}, shape [{}]", shape.size(), join(shape, ", "));
  }
  if (argument.getConstant()) text += ", constant";
  if (argument.hasOverwrites())
    text +=
        fmt::format(", written in place: it is the same memory as `{}`", argument.getOverwrites());
  if (argument.getDtype() == Dtype::FLOAT4_E2M1) {
    text += " (each byte packs two values, the even one in the low nibble)";
  }
  if (argument.getDtype() == Dtype::FLOAT8_E8M0FNU) text += " (a byte b stands for 2^(b - 127))";
  return with_description(text, argument.getDescription());
}

std::string axis_text(Axis::Reader axis, Target target) {
  std::string value = "varies by workload";
  if (target != Target::NEURON) value += " and is passed to `run`";
  if (axis.isConstant()) value = fmt::format("is always {}", axis.getConstant());
  if (axis.isSetting()) value = "varies by workload, and only the generator is told";
  if (axis.isExpression()) value = fmt::format("equals `{}`", axis.getExpression());
  return with_description(fmt::format("axis `{}` {}", axis.getName(), value),
                          axis.getDescription());
}

std::string distribution_text(Distribution::Reader distribution) {
  using enum Distribution::Kind;
  const double low = distribution.getLow();
  const double high = distribution.getHigh();
  const std::string range = fmt::format("[{:g}, {:g})", low, high);
  std::string normal = "standard normal";
  if (std::isfinite(low) || std::isfinite(high)) {
    normal += fmt::format(" clamped to [{:g}, {:g}]", low, high);
  }
  switch (distribution.getKind()) {
    case NORMAL:
      return normal;
    case UNIFORM:
      return "uniform on " + range;
    case INTEGERS:
      return "whole numbers on " + range;
    case ONES:
      return "ones";
    case ZEROS:
      return "zeros";
    case CAUSAL_MASK:
      return "zero, with the dtype's minimum above the diagonal of the last two axes";
    case COSINE:
      return "cosine of a " + normal;
    case SINE:
      return "sine of a " + normal;
    case POSITIVE:
      return "abs(standard normal) + 0.1";
    case RUNNING_SUM:
      return "running sum along the last axis of uniforms on " + range;
    case SOFTMAX:
      return "softmax along the last axis of standard normals";
    case FAN_IN:
      return "standard normal / sqrt(the last axis)";
  }
  return "random";
}

std::string input_text(Task::Reader task, Input::Reader input) {
  if (input.isRandom()) return distribution_text(input.getRandom());
  if (input.isCustom()) return fmt::format("made by the reference's `{}`", task.getCustomInputs());
  if (input.isStored()) return "recorded data";
  const Scalar::Reader scalar = input.getScalar();
  if (scalar.isInteger()) return fmt::format("{}", scalar.getInteger());
  if (scalar.isBoolean()) return fmt::format("{}", scalar.getBoolean());
  return fmt::format("{}", scalar.getReal());
}

std::string tolerance_text(Tolerance::Reader tolerance) {
  if (tolerance.getByChecker()) return "whatever the reference's `check_implementation` accepts";
  std::string by_norm =
      fmt::format("norm(error) <= {:g} * norm(expected)", tolerance.getMaxRelativeL2());
  if (!std::isfinite(tolerance.getMaxAtol())) return by_norm;
  std::string text = fmt::format("abs(error) <= {:g} + {:g} * abs(expected) for {:g}% of elements",
                                 tolerance.getMaxAtol(), tolerance.getMaxRtol(),
                                 100 * tolerance.getRequiredMatchedRatio());
  if (std::isfinite(tolerance.getMaxErrorCap())) {
    text += fmt::format(", and never over {:g}", tolerance.getMaxErrorCap());
  }
  if (std::isfinite(tolerance.getMaxRelativeL2())) text += "; " + by_norm;
  if (tolerance.getAllowNonFinite())
    return text + "; inf, -inf and NaN where the reference has them";
  return tolerance.getAllowNegativeInf() ? text + "; -inf where the reference has it" : text;
}

/// A table of what differs between workloads, after a list of what they share.
std::string workloads_text(Task::Reader task, const std::vector<Parameter>& parameters) {
  const auto workloads = task.getWorkloads();
  const std::vector<unsigned> shown = shown_workloads(task);
  std::vector<std::string> shared;
  std::vector<std::vector<std::string>> rows{{"#"}};
  for (const unsigned index : shown) rows.push_back({std::to_string(index + 1)});

  const auto add_column = [&](const std::string& title, const auto& cell) {
    rows[0].push_back(title);
    for (std::size_t row = 0; row < shown.size(); ++row) {
      rows[row + 1].push_back(cell(workloads[shown[row]]));
    }
  };
  const auto add_fact = [&](const std::string& title, const auto& cell) {
    const std::string first = cell(workloads[0]);
    for (const Workload::Reader workload : workloads) {
      if (cell(workload) != first) return add_column(title, cell);
    }
    shared.push_back(fmt::format("{}: {}", title, first));
  };

  for (unsigned axis = 0; axis < task.getAxes().size(); ++axis) {
    if (task.getAxes()[axis].isConstant()) continue;
    add_column(str(task.getAxes()[axis].getName()),
               [&](Workload::Reader workload) { return std::to_string(workload.getAxes()[axis]); });
  }
  add_column("MB in and out", [&](Workload::Reader workload) {
    return fmt::format("{:.4g}", static_cast<double>(bytes_of(task, workload)) / 1e6);
  });
  for (unsigned input = 0; input < task.getInputs().size(); ++input) {
    add_fact(fmt::format("`{}`", parameters[input].name), [&](Workload::Reader workload) {
      return input_text(task, workload.getInputs()[input]);
    });
    if (!workloads[0].getInputs()[input].hasStrides()) continue;
    add_fact(fmt::format("strides of `{}`, in elements", parameters[input].name),
             [&](Workload::Reader workload) {
               return fmt::format(
                   "[{}]", fmt::join(to_vector(workload.getInputs()[input].getStrides()), ", "));
             });
  }
  add_fact("tolerance",
           [](Workload::Reader workload) { return tolerance_text(workload.getTolerance()); });
  add_fact("weight in the score",
           [](Workload::Reader workload) { return fmt::format("{:g}", workload.getWeight()); });

  std::string text = shared.empty() ? "" : paragraph("In every workload:") + bullets(shared);
  if (shown.size() < workloads.size()) {
    text += paragraph(fmt::format("These are {} of the {} workloads. The others have other sizes.",
                                  shown.size(), workloads.size()));
  }
  return text + table(rows);
}

std::string_view objective_text(Objective objective) {
  switch (objective) {
    case Objective::MEAN:
      return "the weighted mean of their latencies, so the slowest workloads matter most";
    case Objective::LAST:
      return "the latency of the last one";
    case Objective::GEOMETRIC_MEAN:
      break;
  }
  return "the weighted geometric mean of their latencies, so 10% off a small workload is worth as "
         "much as 10% off a large one";
}

std::string ranges_text(Task::Reader task) {
  std::vector<std::string> ranges;
  for (const AxisRange::Reader range : task.getRanges()) ranges.push_back(describe(range));
  if (ranges.empty()) return "";
  return paragraph(
             "It must also be correct when a workload's axes take any of these values, in "
             "any combination:") +
         bullets(ranges) +
         paragraph(
             "A winner is audited at secret shapes among those, with the ends, odd sizes and "
             "the thresholds in its own source. They are not ranked, but their speed is "
             "reported, so give them a sound general path.");
}

std::string reference_text(Kernel::Reader reference) {
  // Those files may be long, and every request shows a version of them.
  if (is_bundle(source_of(reference)))
    return paragraph(
        "The repository's function, as it was before the search, is the right answer.");
  return paragraph("It defines the right answer, not the way to compute it.") +
         fenced(source_of(reference), facts_of(reference.getLanguage()).fence);
}

std::string headers_text(Task::Reader task) {
  std::string text;
  for (const File::Reader header : task.getHeaders()) {
    const std::string_view content = view(header.getContent());
    const bool fits = text.size() + content.size() <= kMostHeaderBytes;
    const std::string path = str(header.getPath());
    text +=
        paragraph(fmt::format("`{}`{}", task.hasRepository() ? path : "#include \"" + path + "\"",
                              fits ? "" : " (too long to show)"));
    if (fits) text += fenced(content, "cpp");
  }
  return text;
}

}  // namespace

std::vector<unsigned> shown_workloads(Task::Reader task) {
  const std::size_t total = task.getWorkloads().size();
  std::vector<unsigned> shown(std::min<std::size_t>(total, kMostWorkloads));
  for (std::size_t i = 1; i < shown.size(); ++i) shown[i] = i * (total - 1) / (shown.size() - 1);
  return shown;
}

std::string task_text(Task::Reader task, Target target) {
  const std::vector<Parameter> parameters = parameters_of(task, target);
  std::vector<std::string> terms;
  const unsigned inputs = task.getInputs().size();
  for (unsigned i = 0; i < inputs + task.getOutputs().size(); ++i)
    terms.push_back(
        argument_text(argument_at(task, i), parameters[i], i < inputs ? "input" : "output"));
  for (const Axis::Reader axis : task.getAxes()) terms.push_back(axis_text(axis, target));

  return section(fmt::format("Task: {}", task.getName()), paragraph(view(task.getDescription())) +
                                                              bullets(terms) +
                                                              paragraph(view(task.getNotes()))) +
         section("Reference", reference_text(task.getReference())) +
         section("Workloads", paragraph(fmt::format(
                                  "A kernel must be correct on every workload. Its score is {}.",
                                  objective_text(task.getObjective()))) +
                                  workloads_text(task, parameters)) +
         section("Ranges", ranges_text(task)) +
         section(task.hasRepository() ? "Read-only files of the repository"
                                      : "Read-only headers that you may include",
                 headers_text(task));
}

}  // namespace cultivar
