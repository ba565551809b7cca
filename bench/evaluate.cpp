// Gives evaluate jobs to one warm worker's judge, with no broker to choose or refuse them.
//
//   cultivar-bench TASK [--target=NAME] [KEY=VALUE...]
//
// Each line of input is one job, with tabs between its words:
//
//   PURPOSE[+SCRUTINY][+compiled] [--task=PATH] CONTENDER...
//
// The first word is `screen` or `baseline+full`, for example. `+compiled` also times the reference
// under torch.compile and with TF32. `--task` stands in for TASK, and saves starting another judge.
// `trial` is the screen of one more setting of the same family.
// A contender is a kernel's path, or `--reference`. Only the first contender is ever audited.
//
// Jobs that wait are built side by side, as a worker's are. Each line of output is JSON: the job's
// number, from 0, and then either an error, or its wall time, whether it won its duel, the last
// contender's speed-ups, and its evaluation.

#include <cmath>
#include <iostream>
#include <latch>
#include <map>
#include <thread>

#include "fitness/evaluator.h"
#include "protocol/fields.h"
#include "protocol/json.h"
#include "protocol/names.h"
#include "protocol/settings.h"
#include "support/duel.h"
#include "support/statistics.h"
#include "support/text.h"
#include "tasks/kernel/language.h"
#include "tasks/load.h"

namespace cultivar {
namespace {

/// Reads each task once. Any thread may ask.
class Tasks {
 public:
  explicit Tasks(WorkerSettings::Reader settings) : reading_{Record<WorkerSettings>{settings}} {}

  const LoadedTask& at(const std::string& path) {
    const std::scoped_lock lock{mutex_};
    if (!loaded_.contains(path)) loaded_.emplace(path, load_task(path, reading_));
    return loaded_.at(path);
  }

 private:
  Reading reading_;
  std::mutex mutex_;
  std::map<std::string, LoadedTask> loaded_;
};

/// Removes an option that is the second word, and returns its value.
template <typename Word>
std::optional<std::string> take_option(std::vector<Word>& words, std::string_view prefix) {
  if (words.size() < 2 || !words[1].starts_with(prefix)) return std::nullopt;
  std::string value{words[1].substr(prefix.size())};
  words.erase(words.begin() + 1);
  return value;
}

Record<EvaluateJob> job_from(const std::vector<std::string_view>& words, Task::Reader task,
                             JudgeSettings::Reader settings) {
  if (words.size() < 2) throw InputError{"the job has no contender; add a tab and a kernel's path"};
  const bool is_trial = words[0] == "trial";
  std::vector<std::string_view> kind = split(is_trial ? "screen" : words[0], '+');
  const bool with_compiled = kind.size() > 1 && kind.back() == "compiled";
  if (with_compiled) kind.pop_back();
  return Record<EvaluateJob>::build([&](EvaluateJob::Builder job) {
    job.setPurpose(parse_enum<Purpose>(kind[0], "purpose"));
    if (kind.size() > 1) job.setScrutiny(parse_enum<Scrutiny>(kind[1], "scrutiny"));
    job.setWithCompiled(with_compiled);
    if (is_trial) job.setTrialOf(1);
    job.setSettings(settings);
    auto contenders = job.initContenders(words.size() - 1);
    for (unsigned i = 0; i < contenders.size(); ++i) {
      if (words[i + 1] == "--reference") continue;
      contenders[i].setVariant(i + 1);
      contenders[i].setKernel(*load_solution(words[i + 1], task));
    }
  });
}

/// Over each contender before the last, and the other baselines. One that was not timed has null.
std::string speedups_in(Evaluation::Reader evaluation) {
  const auto found = evaluation.getMeasurements();
  const Samples last = to_vector(found[found.size() - 1].getRoundsUs());
  const auto over = [&](Measurement::Reader baseline) -> std::string {
    const std::optional<Ratio> ratio = ratio_of_means(to_vector(baseline.getRoundsUs()), last);
    if (!ratio || !std::isfinite(ratio->high)) return "null";
    return fmt::format(R"({{"ratio": {}, "low": {}, "high": {}}})", ratio->estimate, ratio->low,
                       ratio->high);
  };
  std::vector<std::string> contenders;
  for (unsigned i = 0; i + 1 < found.size(); ++i) contenders.push_back(over(found[i]));
  return fmt::format(R"({{"contenders": [{}], "compiled": {}, "tf32": {}}})",
                     join(contenders, ", "), over(evaluation.getCompiled()),
                     over(evaluation.getTf32()));
}

/// The members of a line of output, after the job's number.
std::string answer(std::string_view line, Evaluator& evaluator, Tasks& tasks,
                   const std::string& usual_task, JudgeSettings::Reader settings) {
  try {
    const Instant started = now();
    std::vector<std::string_view> words = split(line, '\t');
    const LoadedTask& loaded = tasks.at(take_option(words, "--task=").value_or(usual_task));
    const auto job = job_from(words, *loaded.task, settings);
    const auto evaluation = evaluator.evaluate(*loaded.task, *job, {}, pieces_from(loaded));
    const auto found = evaluation->getMeasurements();
    const bool won =
        found.size() == 2 && judge_duel(to_vector(found[0].getRoundsUs()),
                                        to_vector(found[1].getRoundsUs())) == Duel::won;
    return fmt::format(R"("seconds": {}, "won": {}, "speedups": {}, "evaluation": {})",
                       (now() - started).count(), won, speedups_in(*evaluation),
                       to_json(evaluation));
  } catch (const std::exception& error) {
    const auto fault =
        Record<Fault>::build([&](Fault::Builder made) { made.setReason(error.what()); });
    return fmt::format(R"("error": {})", to_json(fault));
  }
}

void serve(std::vector<std::string> arguments) {
  if (arguments.empty())
    throw InputError{"usage: cultivar-bench TASK [--target=NAME] [KEY=VALUE...]"};
  const std::optional<std::string> named = take_option(arguments, "--target=");
  const Record<Settings> settings =
      with_overrides(default_settings(), {arguments.begin() + 1, arguments.end()});
  Tasks tasks{settings->getWorker()};
  const std::optional<Target> target =
      named ? parse_enum<Target>(*named, "target") : implied_target(tasks.at(arguments[0]));
  Evaluator evaluator{{target ? *target : best_target()},
                      Sandbox::open(),
                      Record<WorkerSettings>{settings->getWorker()}};

  std::mutex reading;
  std::mutex writing;
  unsigned jobs = 0;
  // A judge dies with the thread that started it, so none ends before the others are done.
  std::latch done{evaluator.capacity()};
  const auto work = [&] {
    std::unique_lock turn{reading};
    for (std::string line; std::getline(std::cin, line); turn.lock()) {
      const unsigned job = jobs++;
      turn.unlock();
      const std::string members =
          answer(line, evaluator, tasks, arguments[0], settings->getJudge());
      const std::scoped_lock lock{writing};
      std::cout << fmt::format("{{\"job\": {}, {}}}\n", job, members) << std::flush;
    }
    turn.unlock();
    done.arrive_and_wait();
  };
  std::cin.tie(nullptr);
  std::vector<std::jthread> threads(evaluator.capacity());
  for (std::jthread& thread : threads) thread = std::jthread{work};
}

}  // namespace
}  // namespace cultivar

int main(int count, char** arguments) {
  try {
    cultivar::serve({arguments + 1, arguments + count});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
