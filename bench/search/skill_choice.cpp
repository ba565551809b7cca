// Lists the skills that a search of one task offers, for bench/search/skill_choice.py.
//
//   cultivar-skill-choice TASK SKILLS REPLIES FLOPS...
//
// FLOPS has a count for each workload. The device is a simulated H100. The scripted model follows
// the first skill that it is offered, by adding that skill's text to its kernel, and every second
// reply gains 3%. Each line of output is one prompt's operator and skills.

#include <iostream>

#include "bench/search/simulation/scripted_search.h"
#include "mutators/prompt/prompt.h"
#include "mutators/reply/markdown.h"
#include "mutators/skills/folders.h"
#include "protocol/fields.h"
#include "protocol/names.h"
#include "protocol/settings.h"
#include "support/text.h"
#include "tasks/kernel/language.h"
#include "tasks/load.h"
#include "tasks/shapes/objective.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

constexpr double kBytesPerSecond = 3e12;
constexpr double kNarrowFlopsPerSecond = 800e12;
constexpr double kWideFlopsPerSecond = 55e12;
/// A draft takes this many times its bound.
constexpr double kDraftSlowness = 2.5;

Record<Survey> survey_of(Task::Reader task, const std::vector<double>& flops) {
  const bool is_narrow = std::ranges::any_of(to_vector(task.getInputs()), [](auto input) {
    return is_floating(input.getDtype()) && size_of(input.getDtype()) <= 2;
  });
  const double ceiling = is_narrow ? kNarrowFlopsPerSecond : kWideFlopsPerSecond;
  return Record<Survey>::build([&](Survey::Builder survey) {
    survey.setBytesPerSecond(kBytesPerSecond);
    if (std::ranges::max(flops) > 0) survey.setFlopsPerSecond(ceiling);
    for (Launch::Builder launch : survey.getReference().initLaunches(2)) launch.setCount(1);
    std::vector<double> bounds;
    for (Survey::Work::Builder work : survey.initWorkloads(task.getWorkloads().size())) {
      const auto bytes = static_cast<double>(bytes_of(task, task.getWorkloads()[bounds.size()]));
      work.setFlops(flops.at(bounds.size()));
      work.setBoundUs(1e6 * std::max(bytes / kBytesPerSecond, work.getFlops() / ceiling));
      bounds.push_back(work.getBoundUs());
    }
    survey.setBoundUs(objective_of(task, bounds));
  });
}

/// A kernel's source starts with its time over the bound.
double slowness_of(Kernel::Reader kernel) {
  return std::stod(std::string{source_of(kernel).substr(source_of(kernel).find('=') + 1, 10)});
}

/// A profile names one bottleneck after another.
void measure(Survey::Reader survey, EvaluateJob::Reader job, Evaluation::Builder evaluation) {
  for (unsigned i = 0; const Contender::Reader contender : job.getContenders()) {
    Measurement::Builder found = evaluation.getMeasurements()[i++];
    if (job.getPurpose() == Purpose::PROFILE) {
      found.initProfile().setLaunches(survey.getReference().getLaunches());
      return found.getProfile().setBottleneck(
          static_cast<Bottleneck>(1 + (found.getVariant() % 5)));
    }
    if (!contender.hasKernel()) evaluation.setSurvey(survey);
    const double slowness = contender.hasKernel() ? slowness_of(contender.getKernel()) : 4;
    found.setVerdict(Verdict::PASS);
    found.setLatencyUs(slowness * survey.getBoundUs());
    const std::vector rounds(4, found.getLatencyUs());
    fill(found.initRoundsUs(rounds.size()), rounds);
    for (Timing::Builder timing : found.initWorkloads(survey.getWorkloads().size()))
      timing.setLatencyUs(found.getLatencyUs());
  }
}

std::string reply_to(ProposeJob::Reader job, unsigned number) {
  const bool in_python = language_of(job) == Language::PYTHON;
  double slowness = kDraftSlowness;
  std::string rest = in_python ? "\ndef run(): pass\n" : "\nextern \"C\" void run() {}\n";
  if (job.getParents().size() > 0) {
    const std::string_view parent = source_of(job.getParents()[0].getKernel());
    slowness = slowness_of(job.getParents()[0].getKernel()) * (number % 2 == 0 ? 0.97 : 1.02);
    rest = parent.substr(parent.find('\n'));
  }
  const Skill::Reader skill =
      job.getAdvice().size() > 0 ? job.getAdvice()[0].getSkill() : Skill::Reader{};
  const std::string source = fmt::format(
      "slowness = {:.6f}; reply = {};{}{} {} .\n", slowness, number, rest, in_python ? "#" : "//",
      one_line(replace_all(view(skill.getMethod()), "`", ""), 9000));
  return fmt::format("IDEA: Idea {}.\nSKILL: {}\n{}", number, skill.getName(), fenced(source));
}

void list_offers(const std::vector<std::string>& arguments) {
  if (arguments.size() < 4)
    throw InputError{"usage: cultivar-skill-choice TASK SKILLS REPLIES FLOPS..."};
  const LoadedTask loaded = load_task(arguments[0]);
  const std::size_t replies = std::stoul(arguments[2]);
  std::vector<double> flops;
  for (std::size_t i = 3; i < arguments.size(); ++i) flops.push_back(std::stod(arguments[i]));
  const Record<Survey> survey = survey_of(*loaded.task, flops);
  const auto settings =
      with_overrides({}, {"skills.built_in=false", "skills.folders=" + arguments[1]});

  SimulatedCluster cluster;
  cluster.device = [&](EvaluateJob::Reader job, Evaluation::Builder evaluation) {
    measure(*survey, job, evaluation);
  };
  cluster.model = [&](ProposeJob::Reader job) {
    std::vector<std::string> words{name_of(job.getOperator())};
    for (const Advice::Reader each : job.getAdvice())
      words.push_back(str(each.getSkill().getName()));
    std::cout << join(words, " ") << '\n';
    return reply_to(job, cluster.search().answers.size());
  };
  join_gpu(cluster);
  cluster.core().submit(*Record<Submission>::build([&](Submission::Builder submission) {
    submission.setTask(*loaded.task);
    submission.setTarget(Target::CUDA);
    submission.setModels({"sim"});
    submission.setLibrary(*load_library(settings->getSkills()));
    const std::vector<std::string> all{
        "skills.harvest=false", "search.splice=false",
        fmt::format("search.seed={}",
                    1 + (std::hash<std::string>{}(str(loaded.task->getName())) % 1000))};
    fill(submission.initSettings(all.size()), all);
  }));
  while (cluster.play_round(replies - cluster.search().answers.size()) > 0) {
  }
}

}  // namespace
}  // namespace cultivar

int main(int count, char** arguments) {
  try {
    cultivar::list_offers({arguments + 1, arguments + count});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
