#include "fitness/build/machine_code.h"

#include <algorithm>

#include "fitness/build/diagnostics.h"
#include "fitness/confinement.h"
#include "fitness/function_name.h"
#include "protocol/fields.h"
#include "sandbox/python.h"
#include "support/installation.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr const char* kPacked = "kernel.built";
constexpr Seconds kDisassemblyPatience{120};
/// A library's templates can bring far more than anyone reads.
constexpr std::size_t kMostListingBytes = std::size_t{8} << 20;

/// nvdisasm's listing, without its directives and padding.
std::string plain_sass(std::string_view listing) {
  std::string text;
  for (const std::string_view whole : split(listing, '\n')) {
    const std::string_view line = trim(whole);
    const auto quoted = split(line, '"');
    if (line.starts_with(".text.") && line.ends_with(':')) {
      const std::string symbol{line.substr(6, line.size() - 7)};
      text += fmt::format("\n{}:\n", function_name(symbol));
    } else if (line.starts_with("//## File") && quoted.size() > 2) {
      text += fmt::format("// {}{}\n", fs::path{quoted[1]}.filename().string(), quoted[2]);
    } else if (line.starts_with("/*") && !line.ends_with("NOP;")) {
      text += fmt::format("  {}\n", trim(line.substr(line.find("*/") + 2)));
    } else if (line.starts_with(".L_")) {
      text += fmt::format("{}\n", line);
    }
  }
  return text;
}

/// objdump's listing, without what the linker and our shim add to every library.
std::string plain_assembly(std::string_view listing) {
  std::string text;
  bool is_own = false;
  for (const std::string_view line : split(listing, '\n')) {
    if (line.ends_with(">:")) {
      const auto is_named = [&](const char* part) { return line.find(part) != line.npos; };
      is_own = !is_named("register_tm_clones") && !is_named("<__do_global") &&
               !is_named("<frame_dummy") && !is_named("<cultivar_");
    }
    if (is_own) text += fmt::format("{}\n", line);
  }
  return text;
}

}  // namespace

MachineCode::MachineCode(Built::Reader built, Target target, fs::path compiler,
                         const Sandbox& sandbox, WorkerSettings::Reader settings,
                         std::stop_token stop)
    : target_{target},
      compiler_{std::move(compiler)},
      sandbox_{sandbox},
      settings_{settings},
      stop_{std::move(stop)} {
  const bool is_python = built.getLanguage() == Language::PYTHON;
  if (is_python && target != Target::CUDA)
    throw InputError{"only C++, CUDA and Triton kernels have machine code to show"};
  write_file(folder_.path() / kPacked, view(built.getCode()));
  if (is_python) {
    const Python python = Python::find(view(settings.getPython()));
    run({python.program, "-IS", "-m", "zipfile", "-e", kPacked, "."}, python.readable);
  } else if (target == Target::CUDA) {
    run({program("cuobjdump"), "-xelf", "all", kPacked});
  }
}

std::string MachineCode::listing() const {
  std::string text;
  if (target_ != Target::CUDA) {
    text = plain_assembly(run({program("objdump"), "--disassemble", "--demangle",
                               "--no-show-raw-insn", "--section=.text", kPacked}));
  }
  for (const std::string& cubin : cubins()) {
    if (text.size() > kMostListingBytes) break;
    text += plain_sass(run({program("nvdisasm"), "--print-code", "--print-line-info", cubin}));
  }
  if (text.empty())
    throw InputError{"this kernel has no device code of its own that is compiled ahead of time"};
  return printable(clip(trim(text), kMostListingBytes)) + "\n";
}

std::vector<Record<Launch>> MachineCode::functions() const {
  std::string usage;
  for (const std::string& cubin : cubins())
    usage += run({program("cuobjdump"), "-res-usage", cubin});
  return functions_in_usage(usage);
}

fs::path MachineCode::program(const char* name) const {
  for (const fs::path& place : {compiler_.parent_path() / name, fs::path{name}}) {
    if (const auto found = find_program(place.string())) return fs::canonical(*found);
  }
  try {
    // A toolkit is often installed without these, and Triton always has them.
    for (const fs::path folder : Python::find(view(settings_.getPython())).module_path) {
      const auto found = find_program((folder / "triton/backends/nvidia/bin" / name).string());
      if (found) return fs::canonical(*found);
    }
  } catch (const PermanentlyUnavailable&) {  // NOLINT(bugprone-empty-catch): the next line says it.
  }
  throw InputError{"cannot find {0}; install {1}, or put {0} on PATH", name,
                   target_ == Target::CUDA ? "it from the CUDA Toolkit" : "binutils"};
}

std::string MachineCode::run(std::vector<std::string> arguments,
                             std::vector<fs::path> readable) const {
  const fs::path tool = arguments[0];
  readable.push_back(tool.parent_path());
  arguments.insert(arguments.begin(), {"/bin/sh", "-c", R"(exec "$@" >printed)", "sh"});
  Command command{.arguments = std::move(arguments),
                  .environment = {"PATH=/usr/bin:/bin", "LC_ALL=C"},
                  .folder = folder_.path(),
                  .limits = untrusted_limits(settings_)};
  command.limits.niceness = 19;
  const Finished ended =
      run_command(sandbox_.confine(command, {std::move(readable), {folder_.path()}}),
                  kDisassemblyPatience, stop_);
  if (!ended.ok()) {
    throw InputError{"{} {}: {}; it may be older than the compiler", tool.string(),
                     ended.exit ? ended.exit->describe() : "did not finish",
                     one_line(ended.output, 300)};
  }
  return read_made_file(folder_.path() / "printed", command.limits.file_bytes).value_or("");
}

std::vector<std::string> MachineCode::cubins() const {
  std::vector<std::string> files;
  for (const auto& entry : fs::recursive_directory_iterator{folder_.path()}) {
    if (entry.path().extension() == ".cubin") files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace cultivar
