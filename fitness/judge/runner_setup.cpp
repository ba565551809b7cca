#include "fitness/judge/runner_setup.h"

#include "fitness/confinement.h"
#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/installation.h"
#include "support/text.h"

namespace cultivar {
namespace {

/// Prints the interpreter, its two prefixes, then its module path. It does not import torch.
constexpr const char* kProbe = R"(
import importlib.util, os, sys
sys.path[:] = [os.path.abspath(folder) for folder in sys.path if folder]
if importlib.util.find_spec("torch") is None:
    sys.exit("it has no PyTorch")
for path in (sys.executable, sys.prefix, sys.base_prefix, *sys.path):
    print("path", path)
)";
constexpr std::string_view kPathMark = "path ";
constexpr std::size_t kPrefixesEnd = 3;

std::vector<std::string> probe_python(std::string_view name) {
  const auto unusable = [&](std::string_view cause) {
    return PermanentlyUnavailable{
        "the task's reference is Python, and '{}' cannot run it: {}; install PyTorch (pip install "
        "torch), or name an interpreter that has it with --set worker.python=PATH",
        name, cause};
  };
  const auto python = find_program(name);
  if (!python) throw unusable("there is no such program");
  const Finished probe = run_command(
      {.arguments = {*python, "-c", kProbe}, .environment = judge_environment()}, Seconds{60});
  std::vector<std::string> paths;
  for (const std::string_view line : split(probe.output, '\n')) {
    if (line.starts_with(kPathMark)) paths.emplace_back(line.substr(kPathMark.size()));
  }
  if (!probe.ok() || paths.size() <= kPrefixesEnd) throw unusable(one_line(probe.output, 300));
  return paths;
}

}  // namespace

RunnerSetup native_runner(const Accelerator& accelerator, const Sandbox& sandbox,
                          WorkerSettings::Reader settings, std::vector<fs::path> readable) {
  const fs::path program = helper_path("cultivar-runner");
  readable.insert(readable.end(), {program.parent_path(), installation_root() / "lib"});
  RunnerSetup setup{.target = accelerator.describe()->getTarget(),
                    .sandbox = sandbox,
                    .command = {.arguments = {program}, .limits = untrusted_limits(settings)},
                    .access = {.readable = std::move(readable)},
                    .forbid_processes = sandbox.enabled()};
  accelerator.admit(setup.command, setup.access);
  return setup;
}

RunnerSetup python_runner(RunnerSetup native, WorkerSettings::Reader settings) {
  const std::vector<std::string> paths = probe_python(view(settings.getPython()));
  RunnerSetup setup = std::move(native);
  setup.access.readable.insert(setup.access.readable.end(), paths.begin() + 1, paths.end());
  setup.command.arguments = {paths[0], "-B", helper_path("reference.py"), name_of(setup.target)};
  // One thread, as a cpu kernel has. Idle OpenMP threads would also spin through its timed calls.
  setup.command.environment.insert(
      setup.command.environment.end(),
      {"PYTHONPATH=" + join({paths.begin() + kPrefixesEnd, paths.end()}, ":"),
       "PYTHONWARNINGS=ignore", "OMP_NUM_THREADS=1", "HOME=/tmp", "USER=cultivar",
       "PATH=/usr/bin:/bin"});
  // PyTorch starts helpers of its own, and this is the task's code, not a candidate's.
  setup.forbid_processes = false;
  return setup;
}

}  // namespace cultivar
