// Gives evaluate jobs to one warm worker's judge, with no broker to choose or refuse them.
//
//   cultivar-bench TASK [--target=NAME] [KEY=VALUE...]
//
// Each line of input is a purpose, such as `screen`, or with a scrutiny, `baseline+full`, and one
// or two kernels' paths, with tabs between. Jobs that wait are built side by side, as a worker's
// are. Each line of output is JSON: the job's number, from 0, and then either an error, or its wall
// time, whether it won its duel, and its evaluation.

#include <iostream>
#include <latch>
#include <thread>

#include "fitness/evaluator.h"
#include "protocol/fields.h"
#include "protocol/json.h"
#include "protocol/names.h"
#include "protocol/settings.h"
#include "support/duel.h"
#include "support/text.h"
#include "tasks/language.h"
#include "tasks/load.h"

namespace cultivar {
namespace {

Record<EvaluateJob> job_from(std::string_view line, JudgeSettings::Reader settings) {
  const std::vector<std::string_view> words = split(line, '\t');
  const std::vector<std::string_view> kind = split(words[0], '+');
  return Record<EvaluateJob>::build([&](EvaluateJob::Builder job) {
    job.setPurpose(parse_enum<Purpose>(kind[0], "purpose"));
    if (kind.size() > 1) job.setScrutiny(parse_enum<Scrutiny>(kind[1], "scrutiny"));
    job.setSettings(settings);
    auto contenders = job.initContenders(words.size() - 1);
    for (unsigned i = 0; i < contenders.size(); ++i) {
      contenders[i].setVariant(i + 1);
      contenders[i].setKernel(*load_kernel(words[i + 1]));
    }
  });
}

/// The members of a line of output, after the job's number.
std::string answer(std::string_view line, Evaluator& evaluator, const LoadedTask& loaded,
                   JudgeSettings::Reader settings) {
  try {
    const Instant started = now();
    const auto evaluation =
        evaluator.evaluate(*loaded.task, *job_from(line, settings), {}, pieces_from(loaded));
    const auto found = evaluation->getMeasurements();
    const bool won =
        found.size() == 2 && judge_duel(to_vector(found[0].getRoundsUs()),
                                        to_vector(found[1].getRoundsUs())) == Duel::won;
    return fmt::format(R"("seconds": {}, "won": {}, "evaluation": {})", (now() - started).count(),
                       won, to_json(evaluation));
  } catch (const std::exception& error) {
    const auto fault =
        Record<Fault>::build([&](Fault::Builder made) { made.setReason(error.what()); });
    return fmt::format(R"("error": {})", to_json(fault));
  }
}

void serve(std::vector<std::string> arguments) {
  constexpr std::string_view kTarget = "--target=";
  const LoadedTask loaded = load_task(arguments.at(0));
  std::optional<Target> target = implied_target(loaded);
  if (arguments.size() > 1 && arguments[1].starts_with(kTarget)) {
    target = parse_enum<Target>(arguments[1].substr(kTarget.size()), "target");
    arguments.erase(arguments.begin() + 1);
  }
  const Record<Settings> settings = with_overrides(default_settings(), {arguments.begin() + 1, arguments.end()});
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
      const std::string members = answer(line, evaluator, loaded, settings->getJudge());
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
