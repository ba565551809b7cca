#include "fitness/neuron/compiler.h"

#include <algorithm>

#include "fitness/neuron/chip.h"
#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/installation.h"
#include "support/text.h"
#include "tasks/kernel/nki.h"

namespace cultivar {
namespace {

constexpr std::size_t kMostNeffBytes = std::size_t{256} << 20;
constexpr std::size_t kMostBuiltBytes = std::size_t{500} << 20;
constexpr std::size_t kMostComplaintBytes = 4000;

}  // namespace

NkiCompiler::NkiCompiler(WorkerSettings::Reader settings, Sandbox sandbox, Limits limits,
                         std::vector<fs::path> readable)
    : python_{Python::find(view(settings.getPython()))},
      sandbox_{std::move(sandbox)},
      limits_{limits},
      readable_{std::move(readable)} {
  readable_.insert(readable_.end(), python_.readable.begin(), python_.readable.end());
  readable_.emplace_back(neuron::kInstallation);

  const TempDir scratch;
  const Finished probe = run({"probe"}, scratch.path(), Seconds{300}, {});
  std::vector<std::string> versions{python_.versions};
  for (const NkiDialect dialect : {NkiDialect::CURRENT, NkiDialect::LEGACY}) {
    const std::string mark = fmt::format("has {}: ", name_of(dialect));
    for (const std::string_view line : split(probe.output, '\n')) {
      if (!line.starts_with(mark)) continue;
      dialects_.push_back(dialect);
      versions.emplace_back(line.substr(mark.size()));
    }
  }
  if (dialects_.empty()) {
    throw PermanentlyUnavailable{
        "{} has no working NKI: {}; install nki and neuronx-cc from AWS's package index (PyPI's "
        "are placeholders), or name a Python that has them with --set worker.python=PATH",
        python_.program.string(), one_line(trim(probe.output), 600)};
  }
  versions_ = join(versions, ", ");
}

void NkiCompiler::check_can_build(Task::Reader task, Device::Reader device) const {
  check_fits_nki(task);
  const NkiDialect wanted = task.getNkiDialect();
  if (std::ranges::count(dialects_, wanted) == 0) {
    throw PermanentlyUnavailable{
        "the kernels of {} are in NKI's {} dialect, and {} has no working `{}`; name a Python that "
        "has with --set worker.python=PATH, or put `nki_dialect: {}` in the task's cultivar.yaml",
        task.getName(),
        name_of(wanted),
        python_.program.string(),
        package_of(wanted),
        name_of(dialect())};
  }
  if (wanted == NkiDialect::LEGACY && neuron::physical_cores(device) > 1) {
    throw PermanentlyUnavailable{
        "the kernels of {} are in NKI's legacy dialect, which is only built for single cores; "
        "unset {} for this worker",
        task.getName(), neuron::kPairingVariable};
  }
}

Finished NkiCompiler::run(const std::vector<std::string>& arguments, const fs::path& folder,
                          Seconds timeout, const std::stop_token& stop) const {
  Command command{.arguments = {python_.program, "-B", helper_path("build_nki.py")},
                  .environment = python_.environment(),
                  .folder = folder,
                  .limits = limits_};
  command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
  // NKI runs what it has compiled. With no sandbox, that must not take a core from a judge.
  command.environment.insert(command.environment.end(),
                             {fmt::format("{}=9999", neuron::kCoresVariable),
                              fmt::format("LD_LIBRARY_PATH={}/lib", neuron::kInstallation),
                              "OMP_NUM_THREADS=1", "TMPDIR=" + folder.string()});
  return run_command(
      sandbox_.confine(std::move(command), {.readable = readable_, .writable = {folder}}), timeout,
      stop);
}

std::optional<Record<Built>> collect_neffs(Task::Reader task, const fs::path& folder,
                                           std::string_view manifest) {
  // It has a line of parameters for each workload.
  const std::vector<std::string_view> lines = split(manifest, '\n');
  if (lines.size() != task.getWorkloads().size()) return std::nullopt;
  std::vector<Record<Built::Neff>> neffs;
  std::size_t bytes = 0;
  for (const std::string_view line : lines) {
    const auto code = read_made_file(folder / fmt::format("{}.neff", neffs.size()), kMostNeffBytes);
    bytes += code ? code->size() : 0;
    if (!code || bytes > kMostBuiltBytes) return std::nullopt;
    const std::vector<std::string_view> words = split(line, ' ');
    neffs.push_back(Record<Built::Neff>::build([&](Built::Neff::Builder neff) {
      neff.setCode(as_data(*code));
      fill(neff.initParameters(words.size()), std::vector<std::string>{words.begin(), words.end()});
    }));
  }
  return Record<Built>::build([&](Built::Builder built) {
    built.setLanguage(Language::PYTHON);
    fill(built.initNeffs(neffs.size()), neffs);
  });
}

std::optional<std::string> nki_complaint(const fs::path& folder) {
  const std::optional<std::string> text = read_made_file(folder / "complaint", kMostNeffBytes);
  if (!text) return std::nullopt;
  return printable(clip(trim(*text), kMostComplaintBytes));
}

}  // namespace cultivar
