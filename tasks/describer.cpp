#include "tasks/describer.h"

#include <set>

#include "protocol/fields.h"
#include "protocol/names.h"
#include "sandbox/folders.h"
#include "sandbox/python.h"
#include "support/eviction.h"
#include "support/hash.h"
#include "support/installation.h"
#include "support/private_folder.h"
#include "support/text.h"
#include "tasks/task_files.h"

namespace cultivar {
namespace {

/// The script gives each problem less.
constexpr Seconds kPatienceForEach{300};
constexpr std::uint64_t kMostCachedBytes = std::uint64_t{64} << 20;
constexpr const char* kSilence =
    R"({"refusal": "its Python crashed, ran out of memory or took over 4 minutes; make it lighter"})";

/// What any description depends on, besides its problem.
std::string stamp_of(Benchmark benchmark, const Python& python) {
  std::string stamp = python.versions + name_of(benchmark);
  const fs::directory_iterator reader{helper_path("cultivar_reader")};
  for (const fs::path& file : std::set<fs::path>{begin(reader), end(reader)}) {
    if (file.extension() == ".py") stamp += read_file(file);
  }
  return stamp;
}

std::string key_of(const TextFiles& files, std::string stamp) {
  for (const auto& [name, content] : files) stamp += content_hash(name) + content_hash(content);
  return content_hash(stamp);
}

/// False if the reading's deadline cut it short.
bool run_script(Benchmark benchmark, const std::vector<std::string>& folders, const fs::path& root,
                const Python& python, const Reading& reading) {
  Command command{
      .arguments = {python.program, "-B", helper_path("describe.py"), name_of(benchmark)},
      .environment = python.environment(),
      .folder = root,
      .limits = {.memory_bytes = std::uint64_t{reading.settings->getMemoryGib()} << 30,
                 .file_bytes = std::uint64_t{64} << 20}};
  command.arguments.insert(command.arguments.end(), folders.begin(), folders.end());
  command.environment.insert(command.environment.end(),
                             {"CUDA_VISIBLE_DEVICES=", "OMP_NUM_THREADS=1"});
  Access access{.readable = folders_in(reading.settings->getReadable()), .writable = {root}};
  access.readable.insert(access.readable.end(), python.readable.begin(), python.readable.end());
  const Finished run =
      run_command(reading.sandbox().confine(command, access),
                  reading.deadline ? Seconds{*reading.deadline - now()}
                                   : kPatienceForEach * static_cast<double>(folders.size()));
  if (!run.exit && reading.deadline) return false;
  if (!run.ok()) {
    throw Unavailable{"{} could not look at the problems: {}; check that it can import torch",
                      python.program.string(), one_line(run.output, 600)};
  }
  return true;
}

}  // namespace

TextFiles lone_problem_files(const fs::path& file) {
  return {{"reference.py", read_task_file(file)}};
}

void describe_each(Benchmark benchmark, std::vector<FoundProblem>& problems,
                   const Reading& reading) {
  if (problems.empty()) return;
  const Python python = Python::find(view(reading.settings->getPython()));
  const std::string stamp = stamp_of(benchmark, python);
  const fs::path cache = cache_folder(view(reading.settings->getCache())) / "descriptions";
  make_private_folder(cache);
  const TempDir scratch;
  // A file that a problem opens may change at any time.
  const bool is_cached = reading.settings->getReadable().size() == 0;

  std::vector<std::string> folders;
  for (const FoundProblem& problem : problems) {
    const std::string key = key_of(problem.files, stamp);
    const fs::path folder = scratch.path() / key;
    if ((is_cached && mark_used(cache / key)) || fs::exists(folder)) continue;
    folders.push_back(folder);
    for (const auto& [name, content] : problem.files) write_file(folder / name, content);
  }
  const bool is_whole =
      folders.empty() || run_script(benchmark, folders, scratch.path(), python, reading);

  for (FoundProblem& problem : problems) {
    const std::string key = key_of(problem.files, stamp);
    if (is_cached && is_file(cache / key)) {
      problem.description = read_file(cache / key);
      continue;
    }
    const auto made = read_made_file(scratch.path() / key / "described.json");
    problem.description = made.value_or(is_whole ? kSilence : "");
    // A refusal may be mended by installing something.
    if (is_cached && made && !made->starts_with(R"({"refusal")")) write_file(cache / key, *made);
  }
  if (!folders.empty()) evict_beyond(cache, kMostCachedBytes);
}

}  // namespace cultivar
