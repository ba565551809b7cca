#include "bench/search/simulation/scripted_search.h"

#include "bench/search/simulation/scripted_model.h"
#include "protocol/fields.h"
#include "support/duel.h"
#include "support/lookup.h"
#include "tasks/kernel/language.h"

namespace cultivar {
namespace {

constexpr double kScriptedReferenceUs = 2 * ScriptedLandscape::kNominalUs;
constexpr std::size_t kRoundsOfBaseline = 5;
constexpr unsigned kRepairsInChain = 2;

/// The model's draws, the device's and the landscape's must not depend on each other.
Chance model_chance(const ScriptedRun& run) { return Chance{(1ULL << 32) + run.seed}; }
Chance device_chance(const ScriptedRun& run) { return Chance{(2ULL << 32) + run.seed}; }

Record<Kernel> kernel_from(const ScriptedKernel& kernel) {
  return make_kernel(kernel.language, kernel.source());
}

/// Like a published problem: it has a PyTorch reference and matrix products.
void describe_task(Task::Builder task, const ScriptedLandscape& landscape) {
  task.setName("landscape");
  task.setReference(*make_kernel(Language::PYTHON, "def run(): pass\n"));
  task.initWorkloads(1)[0].setId("only");
  if (landscape.stages[0].back().language != Language::PYTHON) task.setLanguages({Language::CUDA});
}

void profile_stages(const ScriptedLandscape& landscape, const ScriptedKernel& kernel,
                    Profile::Builder profile) {
  for (unsigned i = 0; Launch::Builder launch : profile.initLaunches(kernel.stages.size()))
    launch.setLatencyUs(landscape.stage_us(kernel, i++));
}

void evaluate_on(const ScriptedLandscape& landscape, EvaluateJob::Reader job,
                 Evaluation::Builder evaluation, Chance& chance) {
  const Purpose purpose = job.getPurpose();
  auto found = evaluation.getMeasurements();
  std::vector<double> latencies;
  for (const Contender::Reader contender : job.getContenders()) {
    if (!contender.hasKernel()) {
      evaluation.initSurvey().setFlopsPerSecond(1e15);
      latencies.push_back(kScriptedReferenceUs);
      continue;
    }
    const ScriptedKernel kernel = ScriptedKernel::read(contender.getKernel());
    if (purpose == Purpose::PROFILE)
      return profile_stages(landscape, kernel, found[0].initProfile());
    if (kernel.has_bug()) return found[0].setVerdict(Verdict::WRONG);
    latencies.push_back(landscape.latency_us(kernel));
  }

  std::vector<Samples> rounds(latencies.size());
  const double noise = purpose == Purpose::SCREEN ? landscape.screen_noise : landscape.round_noise;
  const auto needs_more = [&] {
    if (purpose == Purpose::DUEL) return judge_duel(rounds[0], rounds[1]) == Duel::undecided;
    return rounds[0].size() < (purpose == Purpose::SCREEN ? 1 : kRoundsOfBaseline);
  };
  while (needs_more()) {
    for (unsigned i = 0; i < rounds.size(); ++i)
      rounds[i].push_back(latencies[i] * chance.scatter(noise));
  }
  for (unsigned i = 0; i < rounds.size(); ++i) {
    found[i].setVerdict(Verdict::PASS);
    found[i].setLatencyUs(mean(rounds[i]));
    found[i].initWorkloads(1)[0].setLatencyUs(mean(rounds[i]));
    fill(found[i].initRoundsUs(rounds[i].size()), rounds[i]);
  }
}

double speedup_of(const ScriptedLandscape& landscape, const std::optional<ScriptedKernel>& best) {
  return ScriptedLandscape::kNominalUs /
         (best ? landscape.latency_us(*best) : kScriptedReferenceUs);
}

Record<ProposeJob> chain_request(const std::optional<ScriptedKernel>& best,
                                 const std::optional<ScriptedKernel>& broken,
                                 const std::vector<std::string>& tried) {
  const std::optional<ScriptedKernel>& parent = broken ? broken : best;
  return Record<ProposeJob>::build([&](ProposeJob::Builder job) {
    job.setOperator(broken ? Operator::REPAIR : best ? Operator::MUTATE : Operator::DRAFT);
    if (parent) job.initParents(1)[0].setKernel(*kernel_from(*parent));
    fill(job.initTried(tried.size()), tried);
  });
}

}  // namespace

void join_gpu(SimulatedCluster& cluster) {
  cluster.join("gpu", 64, "h100", {"sim"});
  cluster.change("gpu", [](Offer::Builder offer) {
    offer.getDevice().setTarget(Target::CUDA);
    offer.getDevice().setArchitecture("sm_90a");
    auto software = offer.getDevice().initSoftware(2);
    for (unsigned i = 0; const char* name : {"cuBLASLt", "triton"}) {
      software[i].setName(name);
      software[i++].setVersion("1");
    }
  });
}

std::vector<Progress> run_search(const ScriptedLandscape& landscape, const ScriptedRun& run) {
  Chance for_model = model_chance(run);
  Chance for_device = device_chance(run);
  SimulatedCluster cluster;
  cluster.model = [&](ProposeJob::Reader job) {
    return scripted_reply(landscape, job, for_model).text(job);
  };
  cluster.device = [&](EvaluateJob::Reader job, Evaluation::Builder evaluation) {
    evaluate_on(landscape, job, evaluation, for_device);
  };
  join_gpu(cluster);
  // The scripted model reads no skills, so making them would only take time.
  std::vector<std::string> settings{"skills.harvest=false",
                                    fmt::format("search.seed={}", run.seed)};
  settings.insert(settings.end(), run.settings.begin(), run.settings.end());
  cluster.core().submit(*Record<Submission>::build([&](Submission::Builder submission) {
    describe_task(submission.initTask(), landscape);
    submission.setTarget(Target::CUDA);
    submission.setModels({"sim"});
    if (run.has_deadline) submission.getBudget().setSeconds(1e9);
    fill(submission.initSettings(settings.size()), settings);
    if (landscape.start) submission.initStarts(1)[0].setKernel(*kernel_from(*landscape.start));
  }));

  const Search& search = cluster.search();
  std::vector<Progress> progress;
  std::size_t rounds = 0;
  for (const std::size_t budget : run.budgets) {
    while (search.answers.size() < budget && cluster.play_round(budget - search.answers.size()) > 0)
      ++rounds;
    std::optional<ScriptedKernel> best;
    if (search.champion() != nullptr)
      best = ScriptedKernel::read(*search.kernel_of(search.champion_id));
    progress.push_back({speedup_of(landscape, best), search.answers.size(), rounds,
                        at_or_default(search.counters.device_time, Purpose::PROFILE).evaluations});
  }
  return progress;
}

std::vector<Progress> run_plain_chain(const ScriptedLandscape& landscape, const ScriptedRun& run) {
  Chance for_model = model_chance(run);
  Chance for_device = device_chance(run);
  const auto timed = [&](const ScriptedKernel& kernel) {
    return landscape.latency_us(kernel) *
           for_device.scatter(landscape.round_noise / std::sqrt(kRoundsOfBaseline));
  };
  std::optional<ScriptedKernel> best = landscape.start;
  double best_us = best ? timed(*best) : INFINITY;
  std::optional<ScriptedKernel> broken;
  unsigned repairs = 0;
  std::vector<std::string> tried;

  std::vector<Progress> progress;
  for (std::size_t replies = 1; progress.size() < run.budgets.size(); ++replies) {
    const ScriptedReply reply =
        scripted_reply(landscape, *chain_request(best, broken, tried), for_model);
    repairs = broken ? repairs + 1 : 0;
    if (!broken && std::ranges::count(tried, reply.idea) == 0) tried.push_back(reply.idea);
    broken.reset();
    if (reply.kernel.has_bug()) {
      if (repairs < kRepairsInChain) broken = reply.kernel;
    } else if (const double latency_us = timed(reply.kernel); latency_us < best_us) {
      best = reply.kernel;
      best_us = latency_us;
      tried.clear();
    }
    if (replies == run.budgets[progress.size()])
      progress.push_back({speedup_of(landscape, best), replies, replies, 0});
  }
  return progress;
}

}  // namespace cultivar
