#pragma once

#include <optional>
#include <string>
#include <vector>

#include "protocol/record.h"
#include "protocol/task.capnp.h"
#include "support/files.h"
#include "tasks/kernel/python_text.h"

namespace cultivar {

/// What a solution.json says of how to build and call it.
struct SolSolution {
  std::vector<std::string> languages;
  TextFiles sources;
  std::string entry_file;
  std::string function;
  bool passes_destinations = true;
  std::vector<std::string> cflags;
  std::vector<std::string> cuda_cflags;
  std::vector<std::string> ld_flags;

  [[nodiscard]] bool is_python() const { return entry_file.ends_with(".py"); }
};

/// SOL-ExecBench's or FlashInfer's, as a Python kernel. One in C++ is built by PyTorch, from
/// sources that are strings in that kernel's text. Throws InputError.
Record<Kernel> read_sol_solution(const fs::path& file, Task::Reader task);

/// The C++ solution, as it now is, if PyTorch binds it and the kernel still has the form that
/// reading one gave it.
std::optional<SolSolution> native_solution_in(Kernel::Reader kernel, Task::Reader task);

}  // namespace cultivar
