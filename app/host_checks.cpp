#include "app/host_checks.h"

#include <sys/resource.h>
#include <sys/statvfs.h>

#include "app/host.h"
#include "protocol/fields.h"
#include "protocol/names.h"
#include "sandbox/warden/landlock.h"
#include "support/installation.h"
#include "support/text.h"
#include "tasks/load.h"
#include "tasks/scaffold.h"

namespace cultivar {
namespace {

using Status = DoctorReport::Status;

constexpr Seconds kPatience{120};
constexpr std::uint64_t kLeastFreeBytes = std::uint64_t{256} << 20;
constexpr unsigned kTemporaryGib = 2;
constexpr rlim_t kLeastOpenFiles = 1024;

/// PyPI's packages of these names are placeholders, which have neither function.
constexpr const char* kNkiProbe = R"(
import importlib, sys
cause = "it has no nki"
for name, function in (("nki", "simulate"), ("neuronxcc.nki", "simulate_kernel")):
    try:
        module = importlib.import_module(name)
    except ImportError:
        continue
    if hasattr(module, function):
        print(name, getattr(module, "__version__", ""))
        sys.exit()
    cause = f"its {name} has no {function}, so it is PyPI's placeholder"
sys.exit(cause)
)";

Finished ask(std::vector<std::string> arguments) {
  return run_command({.arguments = std::move(arguments),
                      .environment = inherited({"PATH", "HOME", "LD_LIBRARY_PATH", "PYTHONPATH",
                                                "PYENV_ROOT", "PYENV_VERSION"}),
                      .folder = "/"},
                     kPatience);
}

std::string last_line(const Finished& run) {
  if (!run.exit) return "it gave no answer in " + format_duration(kPatience);
  const std::string line = one_line(split(trim(run.output), '\n').back(), 300);
  return line.empty() ? "it " + run.exit->describe() : line;
}

/// Its path, and the first line with a version in it that it prints.
std::string version_of(const fs::path& program) {
  const Finished run = ask({program, "--version"});
  if (!run.ok())
    throw Unavailable{"{} does not run: {}; install it again", program.string(), last_line(run)};
  for (const std::string_view line : split(run.output, '\n')) {
    if (line.find('.') != std::string_view::npos)
      return fmt::format("{}: {}", program.string(), one_line(line, 60));
  }
  return program;
}

fs::path first_found(const std::vector<std::string>& names, std::string_view remedy) {
  for (const std::string& name : names) {
    if (auto program = find_program(name)) return std::move(*program);
  }
  throw Unavailable{"it is not on PATH; {}", remedy};
}

std::string describe(const Sandbox& sandbox) {
  if (!sandbox.enabled())
    throw Shortcoming{
        "there is none, so generated code can do all that you can; drop --no-sandbox"};
  if (sandbox.kind() == Sandbox::Kind::bubblewrap) return "bubblewrap";
  if (sandbox.landlock_abi() < kLandlockRenames) {
    throw Shortcoming{
        "landlock, ABI 1, under which Triton and torch.compile cannot fill their caches; use Linux "
        "5.19 or later, or allow unprivileged user namespaces for bubblewrap"};
  }
  return fmt::format("landlock, ABI {}", sandbox.landlock_abi());
}

std::string room_in(const fs::path& folder, unsigned wanted_gib, std::string_view move) {
  try {
    const TempDir trial{folder};
  } catch (const Unavailable&) {
    throw Unavailable{"cannot write in {}; mend its permissions, or {}", folder.string(), move};
  }
  struct statvfs disk{};
  statvfs(folder.c_str(), &disk);
  const std::uint64_t free = std::uint64_t{disk.f_bavail} * disk.f_frsize;
  const std::string found =
      fmt::format("{} has {:.1f} GiB free", folder.string(), static_cast<double>(free) / 0x1p30);
  if (free < kLeastFreeBytes) throw Unavailable{"{}; free some space, or {}", found, move};
  if (free >> 30 < wanted_gib)
    throw Shortcoming{"{}, and may need {}; free some space, or {}", found, wanted_gib, move};
  if ((disk.f_flag & ST_NOEXEC) != 0) {
    throw Shortcoming{"{} is mounted noexec, so Python cannot load what it compiles there; {}",
                      folder.string(), move};
  }
  return found;
}

void check_room(DoctorReport& doctor_report, WorkerSettings::Reader settings) {
  doctor_report.check("cache", Status::FAILED, [&] {
    const fs::path folder = cache_folder(view(settings.getCache()));
    std::error_code told_below;
    fs::create_directories(folder, told_below);
    return room_in(folder, settings.getCacheGib(), "name another with --set worker.cache=DIR");
  });
  doctor_report.check("temporary", Status::FAILED, [] {
    return room_in(environment_variable("TMPDIR").value_or("/tmp"), kTemporaryGib,
                   "name another in TMPDIR");
  });
  doctor_report.check("open files", Status::WARNING, [] {
    rlimit files{};
    getrlimit(RLIMIT_NOFILE, &files);
    if (files.rlim_cur >= kLeastOpenFiles) return fmt::format("the limit is {}", files.rlim_cur);
    throw Unavailable{
        "the limit is {}, and a broker takes one for each worker; raise it with `ulimit -n 65536`",
        files.rlim_cur};
  });
}

void check_python(DoctorReport& doctor_report, WorkerSettings::Reader settings, Target target) {
  std::optional<Python> python;
  doctor_report.check("python", target == Target::NEURON ? Status::FAILED : Status::WARNING, [&] {
    python = Python::find(view(settings.getPython()));
    const Finished run = ask({python->program, "-c", "import torch; print(torch.version.cuda)"});
    if (!run.ok())
      throw Unavailable{"PyTorch does not import: {}; install it again", last_line(run)};
    if (target == Target::CUDA && last_line(run) == "None")
      throw Unavailable{"this PyTorch has no CUDA support; install one that has"};
    return fmt::format("{}: {}", python->program.string(), python->versions);
  });
  if (!python) return;
  doctor_report.check("triton", target == Target::CUDA ? Status::WARNING : Status::ABSENT, [&] {
    const Finished run = ask({python->program, "-c", "import triton; print(triton.__version__)"});
    if (run.ok()) return last_line(run);
    throw Unavailable{"Triton kernels cannot run: {}; pip install triton", last_line(run)};
  });
}

/// Says whether there is a GPU to work on.
bool check_gpu(DoctorReport& doctor_report, WorkerSettings::Reader settings,
               std::optional<Target> wanted) {
  // A driver whose GPU does not open is seldom meant.
  const Status unasked = !wanted && fs::exists("/dev/nvidiactl") ? Status::WARNING : Status::ABSENT;
  return doctor_report.check("gpu", wanted == Target::CUDA ? Status::FAILED : unasked, [&] {
    const JudgeProcess judge{{Target::CUDA}, false, settings};
    const Device::Reader device = *judge.device();
    return fmt::format("{} of {}, {}, {}", judge.peers().size(), device.getName(),
                       device.getArchitecture(), device.getFingerprint());
  });
}

void check_toolkit(DoctorReport& doctor_report, WorkerSettings::Reader settings, bool needed) {
  fs::path nvcc;
  doctor_report.check("nvcc", needed ? Status::FAILED : Status::ABSENT, [&] {
    nvcc = cuda_toolchain({}, settings).programs[0];
    return version_of(nvcc);
  });
  const auto check_tool = [&](const char* name, const char* remedy) {
    doctor_report.check(name, needed ? Status::WARNING : Status::ABSENT, [&] {
      return version_of(first_found({nvcc.parent_path() / name, name}, remedy));
    });
  };
  check_tool("compute-sanitizer",
             "install it with the CUDA Toolkit, or audits cannot see accesses out of bounds");
  check_tool("ncu", "install Nsight Compute, or profiles have no hardware counters");
}

void check_neuron(DoctorReport& doctor_report, WorkerSettings::Reader settings, bool needed) {
  constexpr const char* kFromAws =
      "install nki and neuronx-cc 2 from AWS's Neuron package index, or use a Neuron machine image";
  const Status otherwise = needed ? Status::FAILED : Status::ABSENT;
  doctor_report.check("neuron tools", otherwise, [] {
    constexpr const char* kRemedy =
        "install aws-neuronx-tools, and add /opt/aws/neuron/bin to PATH";
    const fs::path lister = first_found({"neuron-ls"}, kRemedy);
    const Finished run = ask({lister, "--json-output"});
    if (!run.ok() || run.output.find("neuron_device") == std::string::npos) {
      throw Unavailable{"neuron-ls finds no chip: {}; use a Trainium host, with aws-neuronx-dkms",
                        last_line(run)};
    }
    return lister.string();
  });
  doctor_report.check("neuron profiler", needed ? Status::WARNING : Status::ABSENT, [] {
    return first_found({"neuron-explorer", "neuron-profile"}, "install aws-neuronx-tools").string();
  });
  doctor_report.check("neuronx-cc", otherwise,
                      [&] { return version_of(first_found({"neuronx-cc"}, kFromAws)); });
  doctor_report.check("nki", otherwise, [&] {
    const auto python = find_program(view(settings.getPython()));
    const Finished run = python ? ask({*python, "-c", kNkiProbe}) : Finished{};
    if (run.ok()) return last_line(run);
    throw Unavailable{"'{}' cannot run NKI: {}; {}", settings.getPython(),
                      python ? last_line(run) : "there is no such program", kFromAws};
  });
}

/// What no look at the parts can tell: that the compiler, the sandbox and the device work together.
std::string try_kernel(Target target, const Sandbox& sandbox,
                       const Record<WorkerSettings>& settings) {
  const TempDir folder;
  write_new_task(folder.path() / "trial", target);
  const LoadedTask loaded = load_task(folder.path() / "trial");
  const auto job = Record<EvaluateJob>::build([&](EvaluateJob::Builder screen) {
    screen.initContenders(1)[0].setKernel(*loaded.starts.at(0).kernel);
  });
  const auto evaluation = Evaluator{{target}, sandbox, settings}.evaluate(*loaded.task, *job);
  const Measurement::Reader found = evaluation->getMeasurements()[0];
  if (found.getVerdict() != Verdict::PASS) {
    throw Unavailable{
        "a kernel that is right got the verdict {}: {}; check the compiler and device",
        name_of(found.getVerdict()), one_line(view(found.getReason()), 300)};
  }
  return fmt::format("a kernel was built, and passed on {}", evaluation->getDevice().getName());
}

}  // namespace

Target check_host(DoctorReport& doctor_report, const HostSetup& host, std::optional<Target> wanted,
                  bool keeps_store) {
  const Record<WorkerSettings> own = worker_settings_of(host);
  const WorkerSettings::Reader settings = *own;
  check_room(doctor_report, settings);
  Sandbox sandbox;
  doctor_report.check("sandbox", Status::FAILED, [&] {
    sandbox = sandbox_of(host);
    return describe(sandbox);
  });
  doctor_report.check("compiler", Status::FAILED,
                      [&] { return version_of(cpu_toolchain({}, settings).programs[0]); });
  const bool has_gpu = check_gpu(doctor_report, settings, wanted);
  const Target target = wanted.value_or(has_gpu ? Target::CUDA : Target::CPU);
  check_toolkit(doctor_report, settings, target == Target::CUDA);
  check_python(doctor_report, settings, target);
  check_neuron(doctor_report, settings, target == Target::NEURON);
  if (doctor_report.ready() && target != Target::NEURON) {
    doctor_report.check("trial", Status::FAILED, [&] { return try_kernel(target, sandbox, own); });
  }
  doctor_report.check("redis-server", keeps_store ? Status::FAILED : Status::ABSENT, [] {
    return version_of(first_found({"redis-server"}, "install it, or pass --redis URL"));
  });
  return target;
}

}  // namespace cultivar
