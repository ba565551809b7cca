#pragma once

#include <string>

#include "protocol/task.capnp.h"
#include "tasks/kernel/language.h"

namespace cultivar {

/// Where its author finds a task's reference.
inline std::string reference_name(Task::Reader task) {
  const Language language = task.getReference().getLanguage();
  if (task.getBenchmark() != Benchmark::SOL_EXEC_BENCH) return "its reference";
  if (language == Language::PYTHON) return "the reference in definition.json";
  if (task.hasRepository()) return "the repository's function";
  return "reference" + std::string{facts_of(language).suffix};
}

}  // namespace cultivar
