#include "fitness/build/builder.h"

#include <sched.h>

#include <algorithm>
#include <map>

#include "fitness/build/shim.h"
#include "fitness/confinement.h"
#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/hash.h"
#include "support/installation.h"
#include "support/text.h"
#include "tasks/language.h"

namespace cultivar {
namespace {

constexpr const char* kLibraryName = "kernel.so";
constexpr std::size_t kErrorBytes = 4000;
constexpr std::uint64_t kLowDiskBytes = std::uint64_t{64} << 20;

using Files = std::map<std::string, std::string>;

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
  for (const std::string_view folder : split(view(settings.getReadable()), ':')) {
    if (!folder.empty()) folders.push_back(fs::absolute(folder));
  }
  return folders;
}

fs::path cache_folder(WorkerSettings::Reader settings) {
  if (settings.getCache().size() > 0) return str(settings.getCache());
  if (const auto base = environment_variable("XDG_CACHE_HOME")) return fs::path{*base} / "cultivar";
  if (const auto home = environment_variable("HOME")) return fs::path{*home} / ".cache/cultivar";
  throw InputError{
      "HOME is not set, so builds have no place; name one with --set worker.cache=DIR"};
}

/// One core is left to the judge and its runner.
unsigned spare_cores() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? std::max(CPU_COUNT(&allowed) - 1, 1)
                                                             : 1;
}

void add_files(Files& files, capnp::List<File>::Reader more) {
  for (const File::Reader file : more) {
    const fs::path path = fs::path{str(file.getPath())}.lexically_normal();
    if (path.empty() || path.is_absolute() || *path.begin() == "..") {
      throw InputError{"the file name '{}' leads out of its folder; use a relative one",
                       file.getPath()};
    }
    files[path] = str(file.getContent());
  }
}

/// From the line before the first error, which often names the function, to a modest length.
std::string errors_in(std::string_view output) {
  const std::vector<std::string_view> lines = split(output, '\n');
  const auto first = std::ranges::find_if(lines, [](std::string_view line) {
    return line.find("error") != std::string_view::npos ||
           line.find("undefined reference") != std::string_view::npos;
  });
  if (first != lines.end() && first != lines.begin()) {
    output.remove_prefix(std::prev(first)->data() - output.data());
  }
  return printable(clip(trim(output), kErrorBytes));
}

}  // namespace

Builder::Builder(const Record<Device>& device, Sandbox sandbox,
                 const Record<WorkerSettings>& settings)
    : device_{device},
      sandbox_{std::move(sandbox)},
      limits_{untrusted_limits(*settings)},
      toolchain_{toolchain_for(*device, *settings)},
      readable_{needed_folders(toolchain_, *settings)},
      cache_{cache_folder(*settings), std::uint64_t{settings->getCacheGib()} << 30},
      parallelism_{settings->getBuilders() > 0 ? settings->getBuilders() : spare_cores()},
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
  compiler_version_ = join(versions, ", ");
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

Build Builder::build(Task::Reader task, Kernel::Reader kernel, Seconds timeout,
                     const std::stop_token& stop) {
  const Target target = device_->getTarget();
  const LanguageFacts& language = facts_of(native_language(target));
  if (kernel.getLanguage() != language.language) {
    throw InputError{"{}: the {} target cannot run {}; use a {} file, or another --target",
                     task.getName(), name_of(target), facts_of(kernel.getLanguage()).title,
                     language.suffix};
  }
  Files files;
  add_files(files, kernel.getFiles());
  add_files(files, task.getHeaders());
  const std::string shim = "cultivar_signature" + std::string{language.suffix};
  files[shim] = shim_source(task, target, toolchain_, str(kernel.getFiles()[0].getPath()));

  std::vector<std::string> arguments{toolchain_.programs[0]};
  const auto append = [&](const auto& more) {
    arguments.insert(arguments.end(), more.begin(), more.end());
  };
  append(toolchain_.flags);
  append(to_strings(task.getFlags()));
  append(std::vector<std::string>{"-I.", shim, "-o", kLibraryName});
  append(toolchain_.link_flags);
  for (const auto library : task.getLibraries()) arguments.push_back("-l" + str(library));

  std::string everything = join(arguments, "\n") + compiler_version_ + device_.bytes();
  for (const auto& [path, content] : files)
    everything += content_hash(path) + content_hash(content);
  const std::string key = content_hash(everything);
  if (auto library = cache_.find(key)) return {std::move(*library)};

  const TempDir workshop = cache_.workshop();
  for (const auto& [path, content] : files) write_file(workshop.path() / path, content);
  Build build = compile(confined(std::move(arguments), workshop.path()), timeout, stop);
  if (!build.library.empty()) build.library = cache_.publish(key, build.library);
  return build;
}

Build Builder::compile(const Command& command, Seconds timeout, const std::stop_token& stop) {
  const std::scoped_lock turn{cores_};
  const Finished run = run_command(command, timeout, stop);
  if (stop.stop_requested()) throw Unavailable{"the worker is stopping"};
  if (run.ok()) return {command.folder / kLibraryName};
  if (!run.exit) {
    return {{}, fmt::format("the compiler was still running after {}", format_duration(timeout))};
  }
  if (fs::space(command.folder).available < kLowDiskBytes) {
    throw Unavailable{"the disk that holds {} is full; free some space, or --set worker.cache=DIR",
                      command.folder.parent_path().string()};
  }
  if (run.output.starts_with("bwrap:"))
    throw Unavailable{"a compiler's sandbox failed: {}", trim(run.output)};
  return {
      {},
      trim(run.output).empty() ? "the compiler " + run.exit->describe() : errors_in(run.output)};
}

}  // namespace cultivar
