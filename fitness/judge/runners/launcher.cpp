#include "fitness/judge/runners/launcher.h"

#include <algorithm>

#include "fitness/confinement.h"
#include "protocol/fields.h"
#include "sandbox/libraries.h"
#include "support/installation.h"
#include "tasks/kernel/nki.h"

namespace cultivar {
namespace {

/// Each holds some of the device's memory.
constexpr std::size_t kMostSpares = 8;
constexpr std::size_t kMostLeaving = 8;

}  // namespace

Launcher::Launcher(const Accelerator& accelerator, const Sandbox& sandbox,
                   Record<WorkerSettings> settings, std::vector<fs::path> readable,
                   Record<Instruments> instruments)
    : settings_{std::move(settings)}, instruments_{std::move(instruments)} {
  const fs::path program = helper_path("cultivar-runner");
  std::ranges::copy(runner_folders(), std::back_inserter(readable));
  native_ = {.target = accelerator.describe()->getTarget(),
             .sandbox = sandbox,
             .command = {.arguments = {program}, .limits = untrusted_limits(*settings_)},
             .access = {.readable = std::move(readable)}};
  accelerator.admit(native_.command, native_.access);
}

Launcher::~Launcher() { dismiss_spares(); }

RunnerSetup Launcher::for_reference(Language language) {
  RunnerSetup setup = language == Language::PYTHON ? in_python(true) : native_;
  setup.target = traits_of(setup.target).reference_target;
  setup.is_reference = true;
  return setup;
}

RunnerSetup Launcher::for_kernel(Language language) {
  if (native_.target == Target::NEURON) return native_;  // Its Python ran in the build.
  RunnerSetup setup = language == Language::PYTHON ? in_python(true) : native_;
  // A GPU's libraries start threads, and Triton starts compilers.
  const bool on_cpu = setup.target == Target::CPU;
  setup.forbid_processes = setup.sandbox.enabled() && (on_cpu || language != Language::PYTHON);
  setup.forbid_threads = on_cpu;
  return setup;
}

RunnerSetup Launcher::under(const std::vector<std::string>& tool, Language language) {
  RunnerSetup setup = language == Language::PYTHON ? in_python(false) : native_;
  setup.instrumented = true;
  setup.access.delegates = true;
  setup.command.arguments.insert(setup.command.arguments.begin(), tool.begin(), tool.end());
  if (language == Language::PYTHON) {
    // PyTorch's pool would hide where each scratch tensor ends.
    setup.command.environment.emplace_back("PYTORCH_NO_CUDA_MEMORY_CACHING=1");
    // The tool makes its own files before Python can move to the sandbox's /tmp.
    if (setup.sandbox.enabled()) {
      std::erase_if(setup.command.environment,
                    [](const std::string& entry) { return entry.starts_with("TMPDIR="); });
      setup.command.environment.emplace_back("TMPDIR=/tmp");
    }
  } else {
    setup.command.environment.insert(setup.command.environment.end(),
                                     {"PATH=/usr/bin:/bin", "HOME=/tmp"});
  }
  // The toolkit's ncu is a script that runs the real one from there.
  setup.access.readable.insert(setup.access.readable.end(),
                               {"/opt/nvidia", fs::canonical(tool.at(0)).parent_path()});
  return setup;
}

RunnerSetup Launcher::with_address_sanitizer() const {
  RunnerSetup setup = native_;
  setup.instrumented = true;
  setup.forbid_processes = setup.sandbox.enabled();
  // It reserves terabytes that it never touches, so it must keep the limit itself.
  const std::uint64_t mebibytes = std::exchange(setup.command.limits.memory_bytes, 0) >> 20;
  setup.command.environment.push_back("LD_PRELOAD=" + str(instruments_->getAddressSanitizer()));
  setup.command.environment.push_back(
      fmt::format("ASAN_OPTIONS=detect_leaks=0:hard_rss_limit_mb={}", mebibytes));
  return setup;
}

void Launcher::start_ahead(const RunnerSetup& setup, std::size_t count) {
  const auto fits = [&](const Spare& spare) { return spare.setup.is_like(setup); };
  for (std::size_t have = std::ranges::count_if(spares_, fits); have < count; ++have)
    spares_.push_back({setup, std::make_unique<Runner>(setup)});
  for (; spares_.size() > kMostSpares; spares_.pop_front())
    dismiss(std::move(spares_.front().runner));
}

std::unique_ptr<Runner> Launcher::take(const RunnerSetup& setup, const Arena* arena) {
  std::unique_ptr<Runner> runner;
  const auto spare =
      std::ranges::find_if(spares_, [&](const Spare& each) { return each.setup.is_like(setup); });
  if (spare == spares_.end()) {
    runner = std::make_unique<Runner>(setup);
  } else {
    runner = std::move(spare->runner);
    spares_.erase(spare);
  }
  if (arena != nullptr) runner->attach(arena);
  return runner;
}

void Launcher::dismiss_spares() const {
  // They then end side by side.
  for (const Spare& spare : spares_) spare.runner->dismiss();
}

void Launcher::end_spares() {
  dismiss_spares();
  for (const Spare& spare : spares_) spare.runner->evict();
  spares_.clear();
}

void Launcher::dismiss(std::unique_ptr<Runner> runner) {
  runner->dismiss();
  std::erase_if(leaving_, [](const auto& each) { return each->has_ended(); });
  leaving_.push_back(std::move(runner));
  if (leaving_.size() > kMostLeaving) leaving_.pop_front();
}

RunnerSetup Launcher::in_python(bool warm) {
  if (!python_) python_.emplace(*settings_, "serve", native_.target, native_.command);
  RunnerSetup setup = native_;
  setup.command = warm ? python_->warm_command() : python_->cold_command();
  const std::vector<fs::path>& folders = python_->readable();
  setup.access.readable.insert(setup.access.readable.end(), folders.begin(), folders.end());
  return setup;
}

}  // namespace cultivar
