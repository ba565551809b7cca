#include "protocol/fields.h"
#include "support/text.h"
#include "tasks/export/native_guard.h"
#include "tasks/export/python_guard.h"
#include "tasks/kernel/identifiers.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/signature.h"
#include "tasks/own/own.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

/// The signature of `run`, under another name.
std::string declared(const Winner& winner, const std::string& opening) {
  std::vector<std::string> parameters;
  for (const Parameter& each : parameters_and_stream(*winner.task, winner.device->getTarget()))
    parameters.push_back(each.type + " " + each.name);
  return fmt::format("{}(\n    {})", opening, join(parameters, ",\n    "));
}

std::string header_of(const Winner& winner) {
  const Task::Reader task = *winner.task;
  const std::string prefix = symbol_prefix(task);
  const bool has_reference = task.getReference().getLanguage() != Language::PYTHON;
  std::string header = fmt::format(
      R"(#pragma once

{}
// The kernel takes the shapes that evidence.json lists, in tensors that are aligned to 256 bytes.
// Any other call {}. Any thread may call it.
{};

// Null if the kernel would take this call, and else why not.
{};
)",
      includes_of(task, winner.device->getTarget()),
      has_reference ? "goes to the task's reference" : "throws std::invalid_argument",
      declared(winner, fmt::format("extern \"C\" void {}_run", prefix)),
      declared(winner, fmt::format("extern \"C\" const char* {}_why_untested", prefix)));
  if (!has_constants(task)) return header;
  return header +
         fmt::format(R"(
// Prepares the constant inputs for calls with these addresses and axes. Call it again after you
// change their values. Any other call prepares them for itself, and undoes this one.
{};
)",
                     declared(winner, fmt::format("extern \"C\" void {}_prepare", prefix)));
}

/// Each file that includes it gets its own `run`, so that others may include another export's.
std::string short_names_of(const Winner& winner) {
  const Task::Reader task = *winner.task;
  std::vector<std::string> names;
  for (const Parameter& each : parameters_and_stream(task, winner.device->getTarget()))
    names.push_back(each.name);
  const std::string prefix = symbol_prefix(task);
  std::string header = fmt::format("#pragma once\n\n#include \"{}.h\"\n", prefix);
  for (const std::string function : {"run", "prepare"}) {
    if (function == "prepare" && !has_constants(task)) continue;
    header += fmt::format("\n{} {{\n  {}_{}({});\n}}\n",
                          declared(winner, "static inline void " + function), prefix, function,
                          join(names, ", "));
  }
  return header;
}

std::string cmake_words(const std::vector<std::string>& words) {
  std::string text;
  for (std::string word : words) {
    for (const char* special : {"\\", "\"", "$", ";"})
      word = replace_all(word, special, fmt::format("\\{}", special));
    text += fmt::format(" \"{}\"", word);
  }
  return text;
}

std::string cmake_file_of(const Winner& winner) {
  const bool on_gpu = winner.device->getTarget() == Target::CUDA;
  NativeBuild build = native_build(winner);
  const std::string name = task_identifier(view(winner.task->getName()));
  std::string gpu_lines;
  if (on_gpu) {
    std::erase_if(build.flags,
                  [](const std::string& flag) { return flag.starts_with("-U__CUDA_NO"); });
    gpu_lines = fmt::format(R"(find_package(CUDAToolkit REQUIRED)
set_target_properties({0}_objects PROPERTIES CUDA_ARCHITECTURES OFF)
target_compile_options({0}_objects PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-gencode=arch=compute_{1},code=sm_{1}>)
target_include_directories({0} PUBLIC ${{CUDAToolkit_INCLUDE_DIRS}})
target_link_directories({0} PUBLIC ${{CUDAToolkit_LIBRARY_DIR}} ${{CUDAToolkit_LIBRARY_DIR}}/stubs)
target_link_libraries({0} PUBLIC CUDA::cudart_static)
)",
                            name, replace_all(view(winner.device->getArchitecture()), "sm_", ""));
  }
  return fmt::format(R"(cmake_minimum_required(VERSION 3.25)
project({0} LANGUAGES CXX{1})

add_library({0}_objects OBJECT{2})
set_target_properties({0}_objects PROPERTIES POSITION_INDEPENDENT_CODE ON INTERPROCEDURAL_OPTIMIZATION OFF)
target_include_directories({0}_objects PRIVATE ${{CMAKE_CURRENT_SOURCE_DIR}})
set(flags{3})
target_compile_options({0}_objects PRIVATE "$<$<COMPILE_LANGUAGE:{4}>:${{flags}}>")
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  target_compile_options({0}_objects PRIVATE
    $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=>-fno-gnu-unique $<$<COMPILE_LANGUAGE:CXX>:-fno-lto>)
endif()

# The kernel's own symbols are made local, so that they cannot meet another's of the same name.
add_custom_command(OUTPUT {0}.o
  COMMAND ${{CMAKE_LINKER}} -r --force-group-allocation -o {0}.o $<TARGET_OBJECTS:{0}_objects>
  COMMAND ${{CMAKE_OBJCOPY}} -G {7}_run -G {7}_prepare -G {7}_why_untested
          -G run -W run -G prepare -W prepare {0}.o
  DEPENDS {0}_objects $<TARGET_OBJECTS:{0}_objects>
  COMMAND_EXPAND_LISTS VERBATIM)
add_library({0} STATIC ${{CMAKE_CURRENT_BINARY_DIR}}/{0}.o)
set_target_properties({0} PROPERTIES LINKER_LANGUAGE CXX)
target_include_directories({0} PUBLIC ${{CMAKE_CURRENT_SOURCE_DIR}})
target_link_libraries({0} PUBLIC{5})
{6})",
                     name, on_gpu ? " CUDA" : "", cmake_words(build.sources),
                     cmake_words(build.flags), on_gpu ? "CUDA" : "CXX",
                     cmake_words(build.link_flags), gpu_lines, symbol_prefix(*winner.task));
}

}  // namespace

Artefact write_source(const Winner& winner) {
  Artefact artefact{relative_path_of(winner.kernel->getFiles()[0]), files_of(winner)};
  const Kernel::Reader reference = winner.task->getReference();
  std::string& main = artefact.files.at(artefact.main);
  if (winner.device->getTarget() == Target::NEURON) return artefact;
  if (winner.kernel->getLanguage() == Language::PYTHON) {
    main = guarded_functions(winner, reference, true);
    return artefact;
  }
  main = guarded_native(winner, reference, Place::library);
  artefact.files.emplace(symbol_prefix(*winner.task) + ".h", header_of(winner));
  artefact.files.emplace("cultivar_kernel.h", short_names_of(winner));
  artefact.files.emplace("CMakeLists.txt", cmake_file_of(winner));
  return artefact;
}

Record<Kernel> read_source(const Winner& winner, const fs::path& main) {
  return with_moving_constants(*winner.task, *winner.kernel.with([&](Kernel::Builder kernel) {
    for (File::Builder file : kernel.getFiles())
      file.setContent(read_text(main.parent_path() / relative_path_of(file)));
  }));
}

}  // namespace cultivar
