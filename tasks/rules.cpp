#include "tasks/rules.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "protocol/rules.h"
#include "support/text.h"

namespace cultivar {
namespace {

bool has_word(std::string_view line, std::string_view word) {
  const auto joins = [&](std::size_t at) {
    return at < line.size() &&
           (std::isalnum(static_cast<unsigned char>(line[at])) != 0 || line[at] == '_');
  };
  for (auto at = line.find(word); at != std::string_view::npos; at = line.find(word, at + 1)) {
    if (!joins(at - 1) && !joins(at + word.size())) return true;
  }
  return false;
}

/// Its checker cuts each line at # and //, and reads the rest, strings and all.
std::optional<std::string> broken_for_kernelbench(std::string_view line) {
  line = line.substr(0, std::min(line.find('#'), line.find("//")));
  for (const std::string_view word : {"pass", "except", "threading", "multiprocessing"}) {
    if (has_word(line, word)) return fmt::format("KernelBench refuses the word `{}`", word);
  }
  return std::nullopt;
}

std::optional<std::string> broken_for_gpu_mode(std::string_view line) {
  if (lower_case(line).find("stream") == std::string::npos) return std::nullopt;
  return "GPU MODE refuses the letters `stream`, in any case, even in a comment or a longer word";
}

std::optional<std::string> broken_for_nkibench(std::string_view line) {
  if (line.substr(0, line.find('#')).find("float16") == std::string_view::npos) return std::nullopt;
  return "NKIBench refuses the letters `float16`, also in `bfloat16`";
}

struct Leaderboard {
  std::string_view rules;
  std::optional<std::string> (*broken_by)(std::string_view line);  ///< Null if it reads no source.
  std::string_view advice;
  std::string_view on_gpu;  ///< More of it.
};

Leaderboard leaderboard_for(Task::Reader task) {
  switch (task.getBenchmark()) {
    case Benchmark::SOL_EXEC_BENCH:
      return {kSolExecBenchRules, nullptr, ""};
    case Benchmark::KERNELBENCH:
      return {kKernelBenchRules, broken_for_kernelbench,
              "The leaderboard reads the source. It refuses the words `pass`, `except`, "
              "`threading` and `multiprocessing` anywhere but after `//` or `#`.",
              " It needs at least one `__global__` or `@triton.jit` function of your own."};
    case Benchmark::GPU_MODE:
      return {kGpuModeRules, broken_for_gpu_mode,
              "The leaderboard refuses any source that has the letters s-t-r-e-a-m together, in "
              "any case, even in a comment or a longer word.",
              " Launch with `<<<grid, block, shared>>>` alone."};
    case Benchmark::NKIBENCH:
      return {"", broken_for_nkibench,
              "The benchmark refuses any source that has `float16` or `bfloat16` anywhere but "
              "after `#`. It reshapes what `run` returns, so an output may have any shape that "
              "keeps its elements in order."};
  }
  return {};
}

}  // namespace

std::string_view leaderboard_rules(Task::Reader task) { return leaderboard_for(task).rules; }

Record<Task> under_rules(const Record<Task>& task, std::string_view rules) {
  if (rules == kStrictRules) return task;
  if (const std::string_view own = leaderboard_rules(*task); rules != own) {
    throw InputError{"{} is not a problem of {}; {}leave out --rules", task->getName(), rules,
                     own.empty() ? "" : fmt::format("use --rules {}, or ", own)};
  }
  return task.with([](Task::Builder lenient) {
    lenient.getPolicy().setLowerPrecision(true);
    lenient.getPolicy().setHardInputs(false);
    lenient.disownRanges();
  });
}

std::string rules_of(Task::Reader task, Target target) {
  const Leaderboard leaderboard = leaderboard_for(task);
  return fmt::format("{}{}", leaderboard.advice, target == Target::CUDA ? leaderboard.on_gpu : "");
}

std::optional<std::string> broken_rule(Task::Reader task, std::string_view source) {
  const auto check = leaderboard_for(task).broken_by;
  if (check == nullptr) return std::nullopt;
  for (const std::string_view line : split(source, '\n')) {
    if (const auto rule = check(line))
      return fmt::format("{}; write this line without: {}", *rule, one_line(line, 120));
  }
  return std::nullopt;
}

}  // namespace cultivar
