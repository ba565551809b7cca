#include "protocol/fields.h"
#include "support/text.h"
#include "tasks/identifiers.h"
#include "tasks/language.h"
#include "tasks/own/own.h"
#include "tasks/signature.h"
#include "tasks/workload.h"

namespace cultivar {
namespace {

constexpr const char* kHeader = "cultivar_kernel.h";

std::string header_of(const Winner& winner) {
  const Task::Reader task = *winner.task;
  const Target target = winner.device->getTarget();
  const std::string signature = signature_of(task, target);
  std::string header = fmt::format(
      "#pragma once\n\n{}\n// Tensors must be 256-byte aligned. It was judged only at the shapes "
      "in "
      "evidence.json.\n{};\n",
      includes_of(task, target), signature);
  if (has_constants(task) && source_of(*winner.kernel).find("prepare") != std::string_view::npos) {
    header += fmt::format(
        "\n// Call this first, whenever the shapes or the constant inputs are new.\n{};\n",
        replace_all(signature, "void run(", "void prepare("));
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
set_target_properties({0} PROPERTIES CUDA_ARCHITECTURES OFF)
target_compile_options({0} PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-gencode=arch=compute_{1},code=sm_{1}>)
target_link_directories({0} PUBLIC ${{CUDAToolkit_LIBRARY_DIR}} ${{CUDAToolkit_LIBRARY_DIR}}/stubs)
target_link_libraries({0} PUBLIC CUDA::cudart_static)
)",
                            name, replace_all(view(winner.device->getArchitecture()), "sm_", ""));
  }
  return fmt::format(R"(cmake_minimum_required(VERSION 3.25)
project({0} LANGUAGES CXX{1})

add_library({0} STATIC{2})
set_target_properties({0} PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories({0} PUBLIC ${{CMAKE_CURRENT_SOURCE_DIR}})
set(flags{3})
target_compile_options({0} PRIVATE "$<$<COMPILE_LANGUAGE:{4}>:${{flags}}>")
target_link_libraries({0} PUBLIC{5})
{6})",
                     name, on_gpu ? " CUDA" : "", cmake_words(build.sources),
                     cmake_words(build.flags), on_gpu ? "CUDA" : "CXX",
                     cmake_words(build.link_flags), gpu_lines);
}

}  // namespace

Artefact write_source(const Winner& winner) {
  Artefact artefact{relative_path_of(winner.kernel->getFiles()[0]), files_of(winner)};
  if (winner.kernel->getLanguage() == Language::PYTHON) return artefact;
  artefact.files.emplace(kHeader, header_of(winner));
  artefact.files.emplace("CMakeLists.txt", cmake_file_of(winner));
  return artefact;
}

Record<Kernel> read_source(const Winner& winner, const fs::path& main) {
  return winner.kernel.with([&](Kernel::Builder kernel) {
    for (File::Builder file : kernel.getFiles())
      file.setContent(read_text(main.parent_path() / relative_path_of(file)));
  });
}

}  // namespace cultivar
