#include "tasks/export/native_guard.h"

#include "protocol/fields.h"
#include "support/hash.h"
#include "support/installation.h"
#include "support/source/annotations.h"
#include "support/source/enclosure.h"
#include "support/text.h"
#include "tasks/export/native_checks.h"
#include "tasks/kernel/identifiers.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/signature.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

/// Every name that it writes has a prefix, so that no macro or name of a kernel's can reach it.
class GuardWriter {
 public:
  GuardWriter(const Winner& winner, Place place)
      : winner_{winner},
        task_{*winner.task},
        target_{winner.device->getTarget()},
        place_{place},
        name_{"cultivar_" + content_hash(winner.kernel.bytes()).substr(0, 8)} {
    std::vector<std::string> declarations;
    for (const Parameter& each : parameters_and_stream(task_, target_)) {
      names_.push_back("cultivar_" + each.name);
      declarations.push_back(each.type + " " + names_.back());
    }
    parameters_ = join(declarations, ", ");
    if (has_constants(task_)) functions_.emplace_back("prepare");
  }

  /// Either kernel may include its own file, as a splice does, and must then find only itself.
  [[nodiscard]] std::string write(Kernel::Reader other) const {
    std::string rename;
    std::string restore;
    for (const std::string& function : functions_) {
      rename += fmt::format("#pragma push_macro(\"{0}\")\n#undef {0}\n#define {0} {1}_{0}\n",
                            function, name_);
      restore += fmt::format("#undef {0}\n#pragma pop_macro(\"{0}\")\n", function);
    }
    const bool has_other = other.getLanguage() == winner_.kernel->getLanguage();
    const std::string others = has_other ? enclosed(other) : "// Nothing does.";
    const std::string_view source = source_of(*winner_.kernel);
    return fmt::format(
        R"(// A guard holds the kernel in this file to the calls that it was tested on.

#pragma push_macro("{name}_outermost")
#undef {name}_outermost
#ifndef {name}_part
#define {name}_outermost
#define {name}_part 1
{rename}#endif

// ---- What takes the calls that the kernel was not tested on

#if {name}_part == 1
{other}
#endif

// ---- The guard

#ifdef {name}_outermost
{guard}
#undef {name}_part
#define {name}_part 2
#endif

// ---- The kernel

#if {name}_part == 2
{kernel}{end}#endif

// ---- The functions that a program calls

#ifdef {name}_outermost
#undef {name}_part
{restore}{entries}#endif
#undef {name}_outermost
#pragma pop_macro("{name}_outermost")
)",
        fmt::arg("name", name_), fmt::arg("rename", rename), fmt::arg("other", others),
        fmt::arg("guard", guard(has_other)), fmt::arg("kernel", source),
        fmt::arg("end", source.ends_with('\n') ? "" : "\n"), fmt::arg("restore", restore),
        fmt::arg("entries", entries()));
  }

 private:
  [[nodiscard]] std::string enclosed(Kernel::Reader other) const {
    const TextFiles files = files_of(winner_);
    std::string source{source_of(other)};
    // The winner may include these too, and they cannot be read twice in one scope.
    for (const auto& [path, text] : files) {
      if (text.find("#pragma once") == std::string::npos &&
          text.find("#ifndef") == std::string::npos)
        source =
            replace_all(source, fmt::format("#include \"{}\"", path), fmt::format("{}\n", text));
    }
    // Its settings are final, and may have the names of the winner's.
    return enclose(without_annotations(source), name_ + "_other", files).text;
  }

  /// The members of a `Call`, after the first.
  [[nodiscard]] std::string call_members() const {
    const std::vector<Parameter> parameters = parameters_of(task_, target_);
    const unsigned inputs = task_.getInputs().size();
    std::vector<std::string> tensors;
    std::vector<std::string> constants;
    std::vector<std::string> values;
    for (unsigned i = 0; i < parameters.size(); ++i) {
      if (!parameters[i].by_value) tensors.push_back(names_[i]);
      if (i < inputs && parameters[i].by_value) values.push_back("bits_of(" + names_[i] + ")");
      if (i < inputs && task_.getInputs()[i].getConstant()) constants.push_back(names_[i]);
      if (i >= inputs + task_.getOutputs().size()) values.push_back(names_[i]);
    }
    return fmt::format("{{{}}}, {{{}}}, {{{}}}, {}", join(tensors, ", "), join(constants, ", "),
                       join(values, ", "),
                       takes_stream(task_, target_) ? names_.back() : "nullptr");
  }

  /// It is written where `run` and `prepare` are macros for the kernel's own two functions.
  [[nodiscard]] std::string guard(bool has_other) const {
    const bool prepares = has_constants(task_);
    std::string text = includes_of(task_, target_);
    // Overloading prefers the other code's own, if it has one.
    if (has_other && prepares)
      text += fmt::format(
          "\nnamespace {}_other {{\ntemplate <typename... Any>\nvoid prepare(Any...) {{}}\n}}\n",
          name_);
    text += fmt::format("\nextern \"C\" void run({});\n", parameters_);
    if (prepares)
      text += fmt::format("extern \"C\" __attribute__((weak)) void prepare({});\n", parameters_);
    const auto code = [&](const std::string& scope) {
      return fmt::format("{{{}, {}run, {{}}, false, false}}",
                         prepares ? scope + "prepare" : "nullptr", scope);
    };
    const NativeChecks checks{winner_, names_};
    const std::string own =
        fmt::format(R"(
using Function = void({parameters});

inline const char* check(bool only_prepares, {unused}) {{
{axes}  if (only_prepares) return nullptr;
{others}  return nullptr;
}}

inline Guard<Function>& guard() {{
  static Guard<Function> only({task}, {capability}, {kernel}, {other}, {portable});
  return only;
}}

inline const char* why_untested({parameters}) {{
  return guard().why_untested({{check(false, {names}), {members}}});
}}

inline void serve(bool only_prepares, {parameters}) {{
  guard().serve({{check(only_prepares, {names}), {members}}}, only_prepares,
                [&](Function* function) {{ function({names}); }});
}}
)",
                    fmt::arg("parameters", parameters_),
                    fmt::arg("unused", "[[maybe_unused]] " +
                                           replace_all(parameters_, ", ", ", [[maybe_unused]] ")),
                    fmt::arg("axes", checks.of_axes()),
                    fmt::arg("others", checks.of_scalars() + checks.of_places()),
                    fmt::arg("task", fmt::format("\"{}\"", task_identifier(view(task_.getName())))),
                    fmt::arg("capability", compute_capability(winner_).value_or(0)),
                    fmt::arg("kernel", code("")),
                    fmt::arg("other", has_other ? code(name_ + "_other::") : "{}"),
                    fmt::arg("portable", place_ == Place::patch),
                    fmt::arg("names", join(names_, ", ")), fmt::arg("members", call_members()));
    return text + "\n" + enclose(read_text(helper_path("export_guard.h")) + own, name_, {}).text;
  }

  [[nodiscard]] std::string entries() const {
    std::vector<std::string> prefixes{""};
    if (place_ == Place::library) prefixes.push_back(symbol_prefix(task_) + "_");
    std::string text;
    for (const std::string& prefix : prefixes) {
      for (const std::string& function : functions_) {
        text +=
            fmt::format("\nextern \"C\" void {}{}({}) {{\n  {}::serve({}, {});\n}}\n", prefix,
                        function, parameters_, name_, function == "prepare", join(names_, ", "));
      }
    }
    if (place_ != Place::library) return text;
    return text + fmt::format(
                      "\nextern \"C\" const char* {}why_untested({}) {{\n  return "
                      "{}::why_untested({});\n}}\n",
                      prefixes.back(), parameters_, name_, join(names_, ", "));
  }

  const Winner& winner_;
  Task::Reader task_;
  Target target_;
  Place place_;
  std::string name_;
  std::vector<std::string> functions_{"run"};
  std::vector<std::string> names_;
  std::string parameters_;
};

}  // namespace

std::string symbol_prefix(Task::Reader task) {
  const std::string name = task_identifier(view(task.getName()));
  // Its header must not take the place of cultivar_kernel.h.
  return "cultivar_" + (name == "kernel" ? "task_kernel" : name);
}

std::string guarded_native(const Winner& winner, Kernel::Reader other, Place place) {
  return GuardWriter{winner, place}.write(other);
}

}  // namespace cultivar
