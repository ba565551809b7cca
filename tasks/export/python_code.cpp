#include "tasks/export/python_code.h"

#include <set>

#include "protocol/fields.h"
#include "support/hash.h"
#include "support/installation.h"
#include "support/text.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/signature.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

void add_module(const std::string& name, std::set<std::string>& added, std::string& text) {
  if (!added.insert(name).second) return;
  constexpr std::string_view kImport = "from cultivar_export.";
  const std::string source = read_text(helper_path(fmt::format("cultivar_export/{}.py", name)));
  std::string own;
  for (const std::string_view line : split(source, '\n')) {
    if (line.starts_with(kImport)) {
      add_module(std::string{split(line.substr(kImport.size()), ' ').front()}, added, text);
    } else {
      own.append(line).append("\n");
    }
  }
  text += fmt::format("{}\n\n\n", trim(own));
}

/// Every name has a prefix, so that the kernel's macros cannot reach it.
std::string entry_source(Task::Reader task, Target target, const std::string& kernel_file) {
  std::vector<std::string> parameters;
  std::vector<std::string> names;
  for (const Parameter& each : parameters_and_stream(task, target)) {
    names.push_back(fmt::format("cultivar_{}", names.size()));
    parameters.push_back(each.type + " " + names.back());
  }
  return fmt::format(
      R"(#include "{file}"
{includes}
#define CULTIVAR_ENTRY extern "C" __attribute__((visibility("default")))
{declaration}
static void (*const cultivar_own_prepare)({parameters}) = {prepare};

CULTIVAR_ENTRY int cultivar_prepares() {{ return cultivar_own_prepare != nullptr; }}

CULTIVAR_ENTRY const char* cultivar_prepare({parameters}) {{
  if (cultivar_prepares()) cultivar_own_prepare({names});
  return {error};
}}

CULTIVAR_ENTRY const char* cultivar_run({parameters}) {{
  run({names});
  return {error};
}}
)",
      fmt::arg("file", kernel_file), fmt::arg("includes", includes_of(task, target)),
      fmt::arg("declaration",
               has_constants(task)
                   ? fmt::format("extern \"C\" __attribute__((weak)) void prepare({});",
                                 join(parameters, ", "))
                   : ""),
      fmt::arg("prepare", has_constants(task) ? "prepare" : "nullptr"),
      fmt::arg("parameters", join(parameters, ", ")), fmt::arg("names", join(names, ", ")),
      fmt::arg("error",
               target == Target::CUDA
                   ? "cudaPeekAtLastError() ? cudaGetErrorString(cudaGetLastError()) : nullptr"
                   : "nullptr"));
}

std::string name_for(const TextFiles& files, const std::string& options = "") {
  return "cultivar_" + content_hash(python_files(files) + options).substr(0, 16);
}

}  // namespace

std::string python_modules(const std::vector<std::string>& names) {
  std::set<std::string> added;
  std::string text;
  for (const std::string& name : names) add_module(name, added, text);
  return std::string{trim(text)} + "\n";
}

void check_callable(const Winner& winner) {
  if (winner.device->getTarget() != Target::NEURON) return;
  throw InputError{
      "{}: an NKI kernel is called as it is, from PyTorch, JAX or NumPy; use --format source",
      winner.task->getName()};
}

CarriedCode carried(const Winner& winner, std::string_view variable, Architecture architecture) {
  check_callable(winner);
  TextFiles files = files_of(winner);
  const std::string main = relative_path_of(winner.kernel->getFiles()[0]);
  const auto statement = [&] { return fmt::format("{} = {}\n", variable, python_files(files)); };
  if (winner.kernel->getLanguage() == Language::PYTHON) {
    const std::string name = name_for(files);
    files[name + ".py"] = std::move(files.extract(main).mapped());
    return {statement(),
            fmt::format(R"(import_apart(_write_files("{0}", {1}), "{0}", {1}))", name, variable)};
  }

  const Target target = winner.device->getTarget();
  NativeBuild build = native_build(winner);
  build.sources[0] = fmt::format("cultivar_entry{}", facts_of(winner.kernel->getLanguage()).suffix);
  files[build.sources[0]] = entry_source(*winner.task, target, main);
  const std::string code = architecture == Architecture::tested
                               ? replace_all(view(winner.device->getArchitecture()), "sm_", "")
                               : "";
  const std::string options = fmt::format(
      "{}, {}, {}, {}", python_strings(build.sources), python_strings(build.flags),
      python_strings(build.link_flags), target == Target::CUDA ? python_string(code) : "None");
  return {statement(), fmt::format(R"(build_library(_write_files("{0}", {1}), "{0}", {2}))",
                                   name_for(files, options), variable, options)};
}

std::string ctypes_of(Task::Reader task, Target target) {
  std::vector<std::string> types;
  for (const Parameter& each : parameters_of(task, target))
    types.push_back("ctypes.c_" +
                    (each.by_value ? each.type.substr(0, each.type.find("_t")) : "void_p"));
  if (takes_stream(task, target)) types.emplace_back("ctypes.c_void_p");
  return fmt::format("[{}]", join(types, ", "));
}

}  // namespace cultivar
