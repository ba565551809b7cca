#include "fitness/build/builder.h"

#include <algorithm>

#include "fitness/build/diagnostics.h"
#include "fitness/build/installed_libraries.h"
#include "fitness/confinement.h"
#include "protocol/fields.h"
#include "support/hash.h"
#include "support/host_resources.h"
#include "support/installation.h"
#include "support/text.h"
#include "tasks/kernel/nki.h"

namespace cultivar {
namespace {

constexpr std::uint64_t kLowDiskBytes = std::uint64_t{64} << 20;
constexpr std::size_t kMostBuiltBytes = std::size_t{512} << 20;
constexpr std::string_view kNoteMark = "note: it ";

/// Changes when any header in `worker.include` does.
std::string stamp_of_headers(WorkerSettings::Reader settings) {
  std::int64_t stamp = 0;
  for (const fs::path& folder : folders_in(settings.getInclude())) {
    std::error_code error;
    for (const auto& entry : fs::recursive_directory_iterator{folder, error}) {
      std::error_code dangling;
      stamp += entry.last_write_time(dangling).time_since_epoch().count() % 1'000'000'007;
    }
    if (error) {
      throw InputError{"cannot read {}: {}; check worker.include", folder.string(),
                       error.message()};
    }
  }
  return std::to_string(stamp);
}

Toolchain toolchain_for(Device::Reader device, WorkerSettings::Reader settings) {
  return (device.getTarget() == Target::CUDA ? cuda_toolchain : cpu_toolchain)(device, settings);
}

/// Where each program is installed, short of a whole home folder, and what the user adds.
std::vector<fs::path> needed_folders(const Toolchain& toolchain, WorkerSettings::Reader settings) {
  std::vector<fs::path> folders;
  for (const fs::path& program : toolchain.programs) {
    for (const fs::path& bin : {program.parent_path(), fs::canonical(program).parent_path()}) {
      const bool is_prefix =
          bin.filename() == "bin" && bin.parent_path() != environment_variable("HOME").value_or("");
      folders.push_back(is_prefix ? bin.parent_path() : bin);
    }
  }
  if (!toolchain.launcher.empty()) folders.push_back(toolchain.launcher.parent_path());
  for (const auto list : {settings.getReadable(), settings.getInclude()}) {
    std::ranges::copy(folders_in(list), std::back_inserter(folders));
  }
  return folders;
}

/// A host that has only native tasks needs none, and then it has no packages.
Python python_if_any(WorkerSettings::Reader settings) {
  try {
    return Python::find(view(settings.getPython()));
  } catch (const PermanentlyUnavailable&) {
    return {};
  }
}

/// One core is left to each judge and its runner.
unsigned spare_cores(int judges) {
  return std::max((static_cast<int>(usable_cores()) - judges) / judges, 1);
}

Record<Built> package(Language language, const std::string& code, std::string_view printed) {
  const std::vector<Record<Launch>> functions = functions_in(printed);
  return Record<Built>::build([&](Built::Builder built) {
    built.setLanguage(language);
    built.setCode(as_data(code));
    fill(built.initFunctions(functions.size()), functions);
    for (const std::string_view line : split(printed, '\n')) {
      if (line.starts_with(kNoteMark) && !built.hasNotes())
        built.initNotes(1).set(0, one_line(line.substr(line.find(' ')), 300));
    }
  });
}

/// Throws Unavailable if the kernel is not to blame.
std::string why_not_built(const Finished& run, const fs::path& workshop, Seconds timeout) {
  if (!run.exit) {
    return fmt::format("the compiler was still running after {}", format_duration(timeout));
  }
  if (fs::space(workshop).available < kLowDiskBytes) {
    throw Unavailable{"the disk that holds {} is full; free some space, or --set worker.cache=DIR",
                      workshop.parent_path().string()};
  }
  if (run.output.starts_with("bwrap:") || run.output.starts_with("cultivar-warden:")) {
    throw Unavailable{"a compiler's sandbox failed: {}", trim(run.output)};
  }
  if (trim(run.output).empty()) return "the build made nothing, and " + run.exit->describe();
  return errors_in(run.output);
}

}  // namespace

Record<Built> read_built(const fs::path& file) {
  try {
    return Record<Built>::parse(read_file(file, kMostBuiltBytes));
  } catch (const InputError& error) {
    throw Unavailable{"{}", error.what()};
  }
}

Builder::Builder(const Record<Device>& device, Sandbox sandbox,
                 const Record<WorkerSettings>& settings, unsigned siblings)
    : device_{device},
      sandbox_{std::move(sandbox)},
      settings_{settings},
      limits_{untrusted_limits(*settings)},
      toolchain_{toolchain_for(*device, *settings)},
      readable_{needed_folders(toolchain_, *settings)},
      cache_{cache_folder(view(settings->getCache())),
             std::uint64_t{settings->getCacheGib()} << 30},
      parallelism_{settings->getBuilders() > 0 ? settings->getBuilders()
                                               : spare_cores(static_cast<int>(siblings) + 1)},
      cores_{parallelism_} {
  // A timed call should never wait behind a compiler.
  limits_.niceness = 19;
  std::vector<std::string> versions;
  for (const fs::path& program : toolchain_.programs) {
    const Finished run = run_command(confined({program, "--version"}, {}), Seconds{60});
    if (!run.ok()) {
      throw PermanentlyUnavailable{
          "the compiler {} does not run: {}; if it needs a folder that the sandbox hides, add it "
          "with --set worker.readable=DIR",
          program.string(), one_line(run.output, 300)};
    }
    const auto lines = split(run.output, '\n');
    const auto numbered = std::ranges::find_if(
        lines, [](std::string_view line) { return line.find('.') != std::string_view::npos; });
    versions.emplace_back(numbered == lines.end() ? lines.front() : *numbered);
  }
  if (device->getTarget() == Target::NEURON) {
    nki_.emplace(*settings, sandbox_, limits_, readable_);
    versions = {nki_->versions()};
  }
  compiler_version_ = join(versions, ", ");
  headers_stamp_ = stamp_of_headers(*settings);
  instruments_ = find_instruments();
  find_software();
}

void Builder::find_software() {
  const Python found = python_if_any(*settings_);
  software_ = found.packages;
  if (device_->getTarget() != Target::CUDA) return;
  InstalledLibraries libraries = InstalledLibraries::find(
      toolchain_.programs[0], folders_in(settings_->getInclude()), found.module_path);
  software_.merge(libraries.versions);
  toolchain_.library_arguments = std::move(libraries.arguments);
  std::ranges::copy(libraries.readable, std::back_inserter(readable_));
}

Command Builder::confined(std::vector<std::string> arguments, const fs::path& folder) const {
  Command command{.arguments = std::move(arguments),
                  .environment = {"PATH=/usr/bin:/bin", "LC_ALL=C", "CCACHE_DISABLE=1"},
                  .folder = folder,
                  .limits = limits_};
  Access access{.readable = readable_};
  if (!folder.empty()) access.writable.push_back(folder);
  return sandbox_.confine(std::move(command), access);
}

Record<Instruments> Builder::find_instruments() const {
  const fs::path compiler = toolchain_.programs[0];
  const auto tool = [&](const char* name) {
    const auto beside = find_program((compiler.parent_path() / name).string());
    return (beside ? beside : find_program(name)).value_or("").string();
  };
  return Record<Instruments>::build([&](Instruments::Builder found) {
    if (device_->getTarget() == Target::CUDA) {
      found.setComputeSanitizer(tool("compute-sanitizer"));
      found.setNsightCompute(tool("ncu"));
      return;
    }
    const Finished run =
        run_command(confined({compiler, "-print-file-name=libasan.so"}, {}), Seconds{60});
    const fs::path library = trim(run.output);
    if (run.ok() && library.is_absolute()) found.setAddressSanitizer(library.string());
  });
}

const Interpreter& Builder::python() {
  const std::scoped_lock lock{python_mutex_};
  if (!python_) {
    // Triton links its launchers with the driver's library.
    Command base{.environment = inherited({"LD_LIBRARY_PATH"}), .limits = limits_};
    base.environment.emplace_back("CUDA_VISIBLE_DEVICES=");
    python_.emplace(*settings_, "build", device_->getTarget(), base);
  }
  return *python_;
}

Finished Builder::run_compiler(const std::vector<std::string>& arguments, const fs::path& folder,
                               Seconds timeout, const std::stop_token& stop) const {
  const auto compile = [&](std::vector<std::string> command) {
    if (!toolchain_.launcher.empty()) command.insert(command.begin(), toolchain_.launcher);
    return run_command(confined(std::move(command), folder), timeout, stop);
  };
  std::vector<std::string> lean = arguments;
  lean.insert(lean.begin() + 1, toolchain_.lean_flags.begin(), toolchain_.lean_flags.end());
  Finished run = compile(lean);
  if (run.ok() || !run.exit || lean == arguments || run.output.find("std") == std::string::npos)
    return run;
  return compile(arguments);
}

Finished Builder::run_python(const fs::path& folder, Seconds timeout, const std::stop_token& stop) {
  const Descriptor no_channel = memory_file("unused");
  Command command = python().warm_command();
  command.folder = folder;
  command.descriptors.insert(command.descriptors.begin(), no_channel.get());
  Access access{.readable = python().readable(), .writable = {folder}, .delegates = true};
  access.readable.insert(access.readable.end(), readable_.begin(), readable_.end());
  return run_command(sandbox_.confine(std::move(command), access), timeout, stop);
}

Build Builder::build(Task::Reader task, Kernel::Reader kernel, Seconds timeout,
                     const std::stop_token& stop, std::vector<std::string> more_flags) {
  return build_alone(recipe_for(task, kernel, std::move(more_flags)), 0, timeout, stop);
}

Build Builder::build_alone(const Recipe& recipe, unsigned rank, Seconds timeout,
                           const std::stop_token& stop) {
  if (auto built = cache_.find(recipe.key)) return {std::move(*built)};
  const RankedSemaphore::Place core = cores_.take(rank);
  return compile(recipe, timeout, stop);
}

Build Builder::build_setting(Task::Reader task, Kernel::Reader kernel, const std::string& family,
                             unsigned rank, Seconds timeout, const std::stop_token& stop) {
  const Recipe alone = recipe_for(task, kernel);
  if (!gains_by_pairing(kernel) || cache_.find(alone.key))
    return build_alone(alone, rank, timeout, stop);

  const auto own = std::make_shared<SettingPairs::Setting>(
      SettingPairs::Setting{family, Record<Kernel>{kernel}});
  std::future<fs::path> by_partner = own->built.get_future();
  pairs_.add(own);
  RankedSemaphore::Place core = cores_.take(rank);
  const std::shared_ptr<SettingPairs::Setting> partner = pairs_.partner_for(own);
  if (!partner) return compile(alone, timeout, stop);
  fs::path built = partner != own ? compile_pair(task, kernel, *partner, timeout, stop) : "";
  core.reset();
  if (partner == own) built = by_partner.get();
  return built.empty() ? build_alone(alone, rank, timeout, stop) : Build{built};
}

fs::path Builder::compile_pair(Task::Reader task, Kernel::Reader own,
                               SettingPairs::Setting& partner, Seconds timeout,
                               const std::stop_token& stop) {
  fs::path partners;
  KJ_DEFER(partner.built.set_value(partners));
  const Record<Kernel> pair = pair_of(task, own, *partner.kernel);
  const Recipe recipe = recipe_for(task, *pair);
  const Build build = compile(recipe, timeout, stop);
  pairs_.note_outcome(partner.family, !build.built.empty());
  if (build.built.empty()) return {};
  const auto second = read_built(build.built).with([](Built::Builder each) { each.setSetting(1); });
  partners = cache_.publish(content_hash(recipe.key), second.bytes());
  return build.built;
}

Builder::Recipe Builder::recipe_for(Task::Reader task, Kernel::Reader kernel,
                                    std::vector<std::string> more_flags) {
  const bool is_python = kernel.getLanguage() == Language::PYTHON;
  const std::vector<fs::path> include = folders_in(settings_->getInclude());
  for (const fs::path& folder : include) more_flags.push_back("-I" + folder.string());
  const bool is_nki = is_python && nki_;
  const Target native = traits_of(device_->getTarget()).reference_target;
  if (is_nki) nki_->check_can_build(task, *device_);
  BuildPlan plan = is_nki      ? nki_build_plan(task, kernel, *device_)
                   : is_python ? python_build_plan(task, kernel, *device_, toolchain_, include)
                               : native_build_plan(task, kernel, native, toolchain_, more_flags);

  std::string everything = join(plan.arguments, "\n") + device_.bytes() + headers_stamp_ +
                           compiler_version_ + (is_python ? python_versions() : "");
  everything += version();
  for (const auto& [name, release] : software_) everything += name + release;
  for (const auto& [path, content] : plan.files) {
    everything += content_hash(path) + content_hash(content);
  }
  return {task, kernel.getLanguage(), std::move(plan), content_hash(everything)};
}

Build Builder::compile(const Recipe& recipe, Seconds timeout, const std::stop_token& stop) {
  const auto& [task, language, plan, key] = recipe;
  const bool is_python = language == Language::PYTHON;
  const bool is_nki = is_python && nki_;
  const TempDir workshop = cache_.workshop();
  const fs::path& folder = workshop.path();
  for (const auto& [path, content] : plan.files) write_file(folder / path, content);
  const Finished run = is_nki      ? nki_->run(plan.arguments, folder, timeout, stop)
                       : is_python ? run_python(folder, timeout, stop)
                                   : run_compiler(plan.arguments, folder, timeout, stop);
  if (stop.stop_requested()) throw Unavailable{"the worker is stopping"};
  const std::optional<std::string> code =
      run.ok() ? read_made_file(folder / kBuildOutput, kMostBuiltBytes) : std::nullopt;
  if (is_nki && run.exit && !code) {
    if (auto complaint = nki_complaint(folder)) return {{}, std::move(*complaint)};
  }
  if (!code) return {{}, why_not_built(run, folder, timeout)};
  const std::optional<Record<Built>> built =
      is_nki ? collect_neffs(task, folder, *code) : package(language, *code, run.output);
  if (!built) return {{}, "the build did not leave a NEFF for each workload"};
  return {cache_.publish(key, built->bytes()), "", run.output};
}

}  // namespace cultivar
