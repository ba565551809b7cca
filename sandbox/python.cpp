#include "sandbox/python.h"

#include <algorithm>

#include "sandbox/libraries.h"
#include "support/error.h"
#include "support/installation.h"
#include "support/process.h"
#include "support/text.h"

namespace cultivar {
namespace {

/// Prints each `Fact`, without importing torch.
constexpr const char* kProbe = R"(
import importlib.metadata as metadata, importlib.util, os, platform, sys
sys.path[:] = [os.path.abspath(folder) for folder in sys.path if folder]
if importlib.util.find_spec("torch") is None:
    sys.exit("it has no PyTorch")
found = [each for name in ("torch", "triton") for each in list(metadata.distributions(name=name))[:1]]
packages = ", ".join(f"{each.name} {each.version}" for each in found)
has_bytecode = os.path.exists(importlib.util.find_spec("torch").cached or "")
for fact in (f"Python {platform.python_version()}, {packages}", packages, has_bytecode, sys.executable, sys.prefix, sys.base_prefix, *sys.path):
    print("fact", fact)
)";
constexpr std::string_view kFactMark = "fact ";
enum Fact { kVersions, kPackages, kHasBytecode, kProgram, kPrefixes, kModulePath = kPrefixes + 2 };

std::vector<std::string> probe_python(std::string_view name) {
  const auto unusable = [&](std::string_view cause) {
    return PermanentlyUnavailable{
        "the reference or a kernel is Python, and '{}' cannot run it: {}; install PyTorch (pip "
        "install torch), or name an interpreter that has it with --set worker.python=PATH",
        name, cause};
  };
  const auto python = find_program(name);
  if (!python) throw unusable("there is no such program");
  const Finished probe =
      run_command({.arguments = {*python, "-c", kProbe},
                   .environment = inherited({"PATH", "HOME", "LD_LIBRARY_PATH", "PYTHONPATH",
                                             "PYENV_ROOT", "PYENV_VERSION"})},
                  Seconds{60});
  std::vector<std::string> facts;
  for (const std::string_view line : split(probe.output, '\n')) {
    if (line.starts_with(kFactMark)) facts.emplace_back(line.substr(kFactMark.size()));
  }
  if (!probe.ok() || facts.size() <= kModulePath) throw unusable(one_line(probe.output, 300));
  return facts;
}

}  // namespace

Python Python::find(std::string_view name) {
  const std::vector<std::string> facts = probe_python(name);
  Python python{.program = facts[kProgram],
                .versions = facts[kVersions],
                .has_bytecode = facts[kHasBytecode] == "True",
                .module_path = {facts.begin() + kModulePath, facts.end()},
                .readable = {facts.begin() + kPrefixes, facts.end()}};
  for (const std::string_view package : split(facts[kPackages], ',')) {
    if (const auto words = split(trim(package), ' '); words.size() == 2)
      python.packages.emplace(words[0], words[1]);
  }
  std::ranges::copy(runner_folders(), std::back_inserter(python.readable));
  return python;
}

std::vector<std::string> Python::environment(const std::vector<fs::path>& programs) const {
  // PyTorch builds extensions with ninja, which pip puts beside the interpreter.
  std::string path = "PATH=" + program.parent_path().string() + ":/usr/bin:/bin";
  for (const fs::path& each : programs) path += ":" + each.parent_path().string();
  // The user's models are found where worker.readable shows them, with no network.
  const fs::path own = fs::path{environment_variable("HOME").value_or("/")} / ".cache/huggingface";
  const fs::path models = environment_variable("HF_HOME").value_or(own);
  const fs::path hub = environment_variable("HF_HUB_CACHE").value_or(models / "hub");
  return {path,
          "HF_HOME=" + models.string(),
          "HF_HUB_CACHE=" + hub.string(),
          "HF_HUB_OFFLINE=1",
          "HF_DEACTIVATE_ASYNC_LOAD=1",  // A kernel on a CPU may start no thread.
          "PYTHONPATH=" + join(module_path, ":"),
          "PYTHONWARNINGS=ignore",
          "PYTHONUTF8=1",
          "HOME=/tmp",
          "USER=cultivar"};
}

}  // namespace cultivar
