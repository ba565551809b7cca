
#include "protocol/fields.h"
#include "support/text.h"
#include "tasks/gpu_mode/gpu_mode.h"

namespace cultivar {
namespace {

using Results = std::map<std::string, std::string>;

struct Stage {
  std::string mode;
  std::string kind;  ///< How its results name a case.
  std::vector<std::string> cases;
};

std::vector<std::string> lines_in(const fs::path& file) {
  const std::string text = read_text(file);
  std::vector<std::string> lines;
  for (const std::string_view line : split(text, '\n')) {
    if (!line.empty()) lines.emplace_back(line);
  }
  return lines;
}

Results run_stage(const Stage& stage, const std::string& evaluator, const fs::path& folder,
                  const HostPython& host) {
  write_file(folder / "cases.txt", join(stage.cases, "\n"));
  const Descriptor channel = memory_file("results");
  const Finished run = host({.arguments = {evaluator, stage.mode, "cases.txt"},
                             .environment = {"POPCORN_FD=3", "CUBLAS_WORKSPACE_CONFIG=:4096:8"},
                             .folder = folder,
                             .descriptors = {channel.get()}},
                            {});
  const std::string written = read_file(fmt::format("/proc/self/fd/{}", channel.get()));
  Results results;
  for (const std::string_view line : split(written, '\n')) {
    if (const std::size_t colon = line.find(": "); colon != std::string_view::npos)
      results.emplace(line.substr(0, colon), line.substr(colon + 2));
  }
  if (!results.contains("check"))
    fail_for_no_verdict("GPU MODE", run, "it needs a GPU, and NumPy beside PyTorch");
  return results;
}

/// It may exit with 0 and have failed, or stop before the last case.
std::optional<std::string> complaint_in(const Stage& stage, Results& results) {
  for (std::size_t i = 0; i < stage.cases.size(); ++i) {
    const std::string name = fmt::format("{}.{}.", stage.kind, i);
    const bool timed = parse_number(results[name + "mean"]).value_or(0) > 0;
    if (results[name + "status"] == "pass" || timed) continue;
    const std::string& error = results[name + "error"];
    return fmt::format("on {}: {}", stage.cases[i],
                       error.empty() ? "no result came" : one_line(error, 1000));
  }
  if (results["check"] == "pass") return std::nullopt;
  return fmt::format("its {} stage ended in '{}'", stage.mode, one_line(results["check"], 100));
}

}  // namespace

Record<Verification> verify_with_gpu_mode(const Winner& winner, const fs::path& main,
                                          const fs::path& /*checkout*/, const HostPython& host) {
  const TempDir scratch;
  const fs::path& folder = scratch.path();
  lay_out(winner, main, folder);
  const std::string evaluator = "./" + read_text(folder / "main.txt");
  const Stage tests{"test", "test", lines_in(folder / "tests.txt")};
  Stage ranked{"leaderboard", "benchmark", lines_in(folder / "benchmarks.txt")};
  const std::size_t skipped =
      winner.task->getObjective() == Objective::LAST ? ranked.cases.size() - 1 : 0;
  ranked.cases.erase(ranked.cases.begin(),
                     ranked.cases.begin() + static_cast<std::ptrdiff_t>(skipped));

  return Record<Verification>::build([&](Verification::Builder verification) {
    verification.setMethod(
        "the mean of up to 100 calls between CUDA events, which count the launch too");
    Results results;
    for (const Stage& stage : {tests, ranked}) {
      if (stage.cases.empty()) continue;
      results = run_stage(stage, evaluator, folder, host);
      if (const auto complaint = complaint_in(stage, results))
        return verification.setReason(*complaint);
    }
    verification.setPassed(true);
    auto times = verification.initWorkloads(ranked.cases.size());
    for (unsigned i = 0; i < times.size(); ++i) {
      times[i].setId(fmt::format("benchmark-{}", skipped + i));
      const auto microseconds = [&](const char* which) {
        return parse_number(results[fmt::format("benchmark.{}.{}", i, which)]).value_or(NAN) / 1000;
      };
      times[i].setLatencyUs(microseconds("mean"));
      times[i].setFastestUs(microseconds("best"));
    }
  });
}

}  // namespace cultivar
