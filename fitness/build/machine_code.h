#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "protocol/judge.capnp.h"
#include "protocol/record.h"
#include "sandbox/sandbox.h"

namespace cultivar {

/// One built kernel, unpacked for the disassemblers, which read it in a sandbox.
/// Every function throws InputError if there is no machine code, or no program to read it.
class MachineCode {
 public:
  /// `compiler` built it, and the toolkit's other programs are looked for beside that first.
  MachineCode(Built::Reader built, Target target, fs::path compiler, const Sandbox& sandbox,
              WorkerSettings::Reader settings, std::stop_token stop);

  /// The instructions of each function, with the lines of source that they come from on a GPU.
  [[nodiscard]] std::string listing() const;
  /// What each of a GPU's functions needs.
  [[nodiscard]] std::vector<Record<Launch>> functions() const;

 private:
  [[nodiscard]] fs::path program(const char* name) const;
  /// What it printed.
  std::string run(std::vector<std::string> arguments, std::vector<fs::path> readable = {}) const;
  [[nodiscard]] std::vector<std::string> cubins() const;

  Target target_;
  fs::path compiler_;
  const Sandbox& sandbox_;
  WorkerSettings::Reader settings_;
  std::stop_token stop_;
  TempDir folder_;
};

}  // namespace cultivar
