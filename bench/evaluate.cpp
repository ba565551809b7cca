// Gives evaluate jobs to one warm worker's judge, with no broker to choose or refuse them.
//
//   cultivar-bench TASK [KEY=VALUE...]
//
// Each line of input is a purpose and one or two kernels' paths, with tabs between. Each line of
// output is JSON: the job's wall time, whether it won its duel, and its evaluation.

#include <iostream>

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
  return Record<EvaluateJob>::build([&](EvaluateJob::Builder job) {
    job.setPurpose(parse_enum<Purpose>(words[0], "purpose"));
    job.setSettings(settings);
    auto contenders = job.initContenders(words.size() - 1);
    for (unsigned i = 0; i < contenders.size(); ++i) {
      contenders[i].setVariant(i + 1);
      contenders[i].setKernel(*load_kernel(words[i + 1]));
    }
  });
}

void serve(const std::vector<std::string>& arguments) {
  const LoadedTask loaded = load_task(arguments.at(0));
  const Record<Settings> settings =
      with_overrides(default_settings(), {arguments.begin() + 1, arguments.end()});
  const std::optional<Target> target = implied_target(loaded);
  Evaluator evaluator{{target ? *target : best_target()},
                      Sandbox::open(),
                      Record<WorkerSettings>{settings->getWorker()}};

  for (std::string line; std::getline(std::cin, line);) {
    const Instant started = now();
    const auto evaluation = evaluator.evaluate(*loaded.task, *job_from(line, settings->getJudge()),
                                               {}, pieces_from(loaded));
    const auto found = evaluation->getMeasurements();
    const bool won =
        found.size() == 2 && judge_duel(to_vector(found[0].getRoundsUs()),
                                        to_vector(found[1].getRoundsUs())) == Duel::won;
    std::cout << fmt::format(R"({{"seconds": {}, "won": {}, "evaluation": {}}})",
                             (now() - started).count(), won, to_json(evaluation))
              << '\n'
              << std::flush;
  }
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
