#pragma once

#include <map>
#include <string>
#include <vector>

#include "protocol/task.capnp.h"
#include "support/files.h"

namespace cultivar {

struct GpuModeCase {
  std::string id;
  std::string json;      ///< Its keys, which is also a Python dict.
  std::string line;      ///< As its evaluator reads them.
  std::string unseeded;  ///< Equal for cases that differ only in their seeds.
};

struct TaskFile {
  /// Reads a task.yml and the files that it names. Throws InputError.
  explicit TaskFile(const fs::path& file);

  std::string description;
  std::map<std::string, std::string> files;  ///< By the name that its code imports.
  std::string evaluator;                     ///< One of those.
  std::vector<GpuModeCase> tests;
  std::vector<GpuModeCase> benchmarks;
  Objective objective = Objective::LAST;
};

/// From the competition that lists the folder of this task.yml. Empty if none is near.
std::string leaderboard_of(const fs::path& file);

}  // namespace cultivar
