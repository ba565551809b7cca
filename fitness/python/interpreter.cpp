#include "fitness/python/interpreter.h"

#include "fitness/confinement.h"
#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/error.h"
#include "support/installation.h"
#include "support/nursery.h"
#include "support/text.h"

namespace cultivar {
namespace {

/// Prints the versions, the interpreter, its two prefixes, then its module path, without importing
/// torch.
constexpr const char* kProbe = R"(
import importlib.metadata as metadata, importlib.util, os, platform, sys
sys.path[:] = [os.path.abspath(folder) for folder in sys.path if folder]
if importlib.util.find_spec("torch") is None:
    sys.exit("it has no PyTorch")
found = [each for name in ("torch", "triton") for each in list(metadata.distributions(name=name))[:1]]
versions = ["Python " + platform.python_version(), *(f"{each.name} {each.version}" for each in found)]
for fact in (", ".join(versions), sys.executable, sys.prefix, sys.base_prefix, *sys.path):
    print("fact", fact)
)";
constexpr std::string_view kFactMark = "fact ";
enum Fact { kVersions, kProgram, kPrefixes, kModulePath = kPrefixes + 2 };

std::vector<std::string> probe_python(std::string_view name) {
  const auto unusable = [&](std::string_view cause) {
    return PermanentlyUnavailable{
        "the reference or a kernel is Python, and '{}' cannot run it: {}; install PyTorch (pip "
        "install torch), or name an interpreter that has it with --set worker.python=PATH",
        name, cause};
  };
  const auto python = find_program(name);
  if (!python) throw unusable("there is no such program");
  const Finished probe = run_command(
      {.arguments = {*python, "-c", kProbe}, .environment = judge_environment()}, Seconds{60});
  std::vector<std::string> facts;
  for (const std::string_view line : split(probe.output, '\n')) {
    if (line.starts_with(kFactMark)) facts.emplace_back(line.substr(kFactMark.size()));
  }
  if (!probe.ok() || facts.size() <= kModulePath) throw unusable(one_line(probe.output, 300));
  return facts;
}

}  // namespace

Interpreter::Interpreter(WorkerSettings::Reader settings, const char* role, Target target,
                         Command base)
    : cold_{std::move(base)} {
  const std::vector<std::string> facts = probe_python(view(settings.getPython()));
  const fs::path host = helper_path("host.py");
  versions_ = facts[kVersions];
  readable_.assign(facts.begin() + kPrefixes, facts.end());
  readable_.insert(readable_.end(), {host.parent_path(), installation_root() / "lib"});

  cold_.arguments = {facts[kProgram], "-B", host, role, name_of(target)};
  // One thread, as a cpu kernel has. Idle OpenMP threads would also spin through its timed calls.
  cold_.environment.insert(
      cold_.environment.end(),
      {"PYTHONPATH=" + join({facts.begin() + kModulePath, facts.end()}, ":"),
       "PYTHONWARNINGS=ignore", "OMP_NUM_THREADS=1", "TORCHINDUCTOR_COMPILE_THREADS=1", "HOME=/tmp",
       "TMPDIR=" + scratch_.path().string(), "USER=cultivar", "PATH=/usr/bin:/bin"});

  auto [own_end, nurserys_end] = make_nursery_sockets();
  Command nursery = cold_;
  nursery.arguments.insert(nursery.arguments.begin() + 3, "nursery");
  nursery.descriptors = {nurserys_end.get()};
  nursery_.emplace(nursery);
  to_nursery_ = std::move(own_end);
}

Command Interpreter::warm_command() const {
  Command command = cold_;
  command.arguments.insert(command.arguments.begin(), helper_path("cultivar-runner"));
  command.descriptors = {to_nursery_.get()};
  return command;
}

}  // namespace cultivar
