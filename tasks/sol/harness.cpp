#include "protocol/fields.h"
#include "support/installation.h"
#include "support/text.h"
#include "tasks/field.h"
#include "tasks/shapes/workload.h"
#include "tasks/sol/sol.h"

namespace cultivar {
namespace {

std::map<std::string, Field> evaluations_in(const std::string& traces) {
  std::map<std::string, Field> evaluations;
  for (const std::string_view line : split(traces, '\n')) {
    if (trim(line).empty()) continue;
    // Python writes these for an error that is not finite, and JSON has no such words.
    const Field trace = Field::parse(
        replace_all(replace_all(line, ": NaN", ": null"), ": Infinity", ": null"), "its traces");
    evaluations.emplace(trace.at("workload", "{}").at("uuid", "").name(),
                        trace.at("evaluation", "{}"));
  }
  return evaluations;
}

std::string complaint_in(const Field& evaluation) {
  const std::optional<Field> errors = evaluation.find("correctness");
  return one_line(fmt::format("{} {} {}", evaluation.at("status", "").name(),
                              errors ? errors->json() : "", evaluation.text_at("log")),
                  1000);
}

}  // namespace

Record<Verification> verify_with_sol(const Winner& winner, const fs::path& main,
                                     const fs::path& checkout, const HostPython& host) {
  const Task::Reader task = *winner.task;
  if (task.getReference().getLanguage() != Language::PYTHON) {
    throw InputError{
        "SOL-ExecBench's harness needs a Python reference, and {} has none; give it one, or do "
        "without that harness",
        task.getName()};
  }
  if (!pieces_of(task).empty() && !environment_variable("FLASHINFER_TRACE_DIR")) {
    throw InputError{
        "SOL-ExecBench's harness would not find the safetensors files of {}; set "
        "FLASHINFER_TRACE_DIR to the folder that their paths start from",
        task.getName()};
  }
  const TempDir folder;
  lay_out(winner, main, folder.path());
  Command command{.arguments = {"-c", "from sol_execbench.cli import cli; cli()", ".", "--solution",
                                main.filename(), "-o", "traces.jsonl", "--compile-timeout", "900",
                                "--timeout", "1800"},
                  .folder = folder.path()};
  std::vector<fs::path> libraries;
  if (!checkout.empty()) libraries.push_back(checkout / "src");
  if (const auto traces = environment_variable("FLASHINFER_TRACE_DIR")) {
    libraries.push_back(fs::absolute(*traces));
    command.environment.push_back("FLASHINFER_TRACE_DIR=" + libraries.back().string());
  }
  const Finished run = host(command, libraries);
  const std::optional<std::string> traces = read_made_file(folder.path() / "traces.jsonl");
  if (!traces) {
    fail_for_no_verdict("SOL-ExecBench", run,
                        "it needs a GPU, and its checkout as --harness DIR with what it imports");
  }

  const std::map<std::string, Field> evaluations = evaluations_in(*traces);
  return Record<Verification>::build([&](Verification::Builder verification) {
    verification.setMethod("the median of 50 CUPTI spans, as ours are");
    std::vector<Record<Verification::Time>> times;
    // It exits with 0 after a crash, if the workloads before that passed.
    for (const Workload::Reader workload : task.getWorkloads()) {
      const auto found = evaluations.find(str(workload.getId()));
      if (found == evaluations.end() || found->second.at("status", "").name() != "PASSED") {
        return verification.setReason(fmt::format(
            "on {}: {}", workload.getId(),
            found == evaluations.end() ? "no result came" : complaint_in(found->second)));
      }
      times.push_back(Record<Verification::Time>::build([&](Verification::Time::Builder time) {
        time.setId(workload.getId());
        time.setLatencyUs(1000 *
                          found->second.at("performance", "{}").at("latency_ms", "1").number());
      }));
    }
    verification.setPassed(true);
    fill(verification.initWorkloads(times.size()), times);
  });
}

}  // namespace cultivar
