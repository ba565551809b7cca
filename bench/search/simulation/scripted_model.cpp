#include "bench/search/simulation/scripted_model.h"

#include <array>
#include <set>

#include "mutators/reply/markdown.h"
#include "protocol/fields.h"
#include "support/text.h"
#include "tasks/kernel/language.h"

namespace cultivar {
namespace {

/// How the model's attention is shared, before the request has its say.
constexpr double kForSteps = 8;
constexpr double kForUselessIdeas = 12;
constexpr double kForOtherDesigns = 1;
/// Factors on an idea's share.
constexpr double kIfOfStrategy = 3;
constexpr double kIfItHelped = 3;
constexpr double kIfTriedOrTrap = 0.25;

/// Chances.
constexpr double kBug = 0.15;  ///< An infill has half of it.
constexpr double kRepairWorks = 0.7;
constexpr double kDoneBadly = 0.15;  ///< The change passes, but gains nothing.
constexpr double kStepInDraft = 0.25;

constexpr double kDraftScatter = 0.1;

/// The names that sentences of a request hold, such as #s0d2.
std::set<std::string> names_in(const std::vector<std::string>& sentences) {
  std::set<std::string> names;
  for (const std::string& sentence : sentences) {
    for (const std::string_view word : split(sentence, ' ')) {
      if (word.starts_with('#')) names.emplace(word);
    }
  }
  return names;
}

std::string design_name(unsigned stage, unsigned design) {
  return fmt::format("#s{}d{}", stage, design);
}

std::string step_name(unsigned stage, unsigned design, unsigned step) {
  return fmt::format("{}i{}", design_name(stage, design), step);
}

class ScriptedWriter {
 public:
  ScriptedWriter(const ScriptedLandscape& landscape, ProposeJob::Reader job, Chance& chance)
      : landscape_{landscape},
        job_{job},
        chance_{chance},
        helped_{names_in(to_strings(job.getWins()))},
        avoided_{names_in(to_strings(job.getTried()))} {
    avoided_.merge(names_in(to_strings(job.getTraps())));
    if (job.getParents().size() == 0) return;
    kernel_ = ScriptedKernel::read(job.getParents()[0].getKernel());
    for (const std::string& neighbour : to_strings(job.getNeighbours())) {
      const double latency_us = std::strtod(&neighbour[neighbour.find(':') + 1], nullptr);
      if (latency_us < job.getParents()[0].getLatencyUs()) helped_.merge(names_in({neighbour}));
    }
  }

  ScriptedReply write() {
    const Operator op = job_.getOperator();
    const bool infills = op == Operator::INFILL;
    const unsigned stage = infills ? ScriptedKernel::stage_at(job_.getHole().getBegin())
                                   : chance_.below(landscape_.stages.size());
    if (op == Operator::REPAIR) {
      const bool works = chance_.happens(kRepairWorks);
      for (ScriptedStage& each : kernel_.stages) each.has_bug &= !works;
    } else {
      if (op == Operator::DRAFT) draft();
      if (op == Operator::CROSSOVER) merge();
      if (op == Operator::MUTATE || infills) mutate(stage, infills);
      kernel_.stages[stage].has_bug = chance_.happens(infills ? kBug / 2 : kBug);
    }
    kernel_.stages[stage].revision = chance_.below(1'000'000'000);
    return {"Try " + join(names_, " ") + " now.", kernel_};
  }

 private:
  [[nodiscard]] double appeal(const std::string& name, unsigned strategy) const {
    static constexpr std::array kOpenings{"Algorithm", "Pipelining", "Libraries", "Work partition"};
    return (view(job_.getStrategy()).starts_with(kOpenings.at(strategy)) ? kIfOfStrategy : 1) *
           (helped_.contains(name) ? kIfItHelped : 1) *
           (avoided_.contains(name) ? kIfTriedOrTrap : 1);
  }

  /// Zero for those in another language.
  [[nodiscard]] std::vector<double> design_appeals(unsigned stage) const {
    std::vector<double> appeals;
    for (const ScriptedDesign& design : landscape_.stages[stage]) {
      const double own = appeal(design_name(stage, appeals.size()), design.strategy);
      appeals.push_back(design.language == kernel_.language ? own : 0);
    }
    return appeals;
  }

  ScriptedStage written_afresh(unsigned stage, unsigned design) {
    const double scatter = chance_.scatter(kDraftScatter);
    ScriptedStage fresh{.design = design, .overhead = std::max(scatter, 1 / scatter)};
    for (unsigned i = 0; const ScriptedIdea& step : landscape_.stages[stage][design].steps) {
      if (step.fits(fresh.steps) && chance_.happens(kStepInDraft)) fresh.steps |= 1ULL << i;
      ++i;
    }
    names_.push_back(design_name(stage, design));
    return fresh;
  }

  void draft() {
    kernel_.language = job_.getInPython() ? Language::PYTHON : Language::CUDA;
    const unsigned design = chance_.weighted(design_appeals(0));
    for (unsigned stage = 0; stage < landscape_.stages.size(); ++stage)
      kernel_.stages.push_back(written_afresh(stage, design));
  }

  void take_step(unsigned stage, unsigned step) {
    ScriptedStage& own = kernel_.stages[stage];
    names_.push_back(step_name(stage, own.design, step));
    if (chance_.happens(kDoneBadly)) {
      own.overhead *= chance_.between(1, 1.05);
    } else {
      own.steps |= 1ULL << step;
    }
  }

  /// Takes one step, tries one useless idea, or writes the stage again in another design.
  void mutate(unsigned stage, bool only_locally) {
    ScriptedStage& own = kernel_.stages[stage];
    const std::vector<ScriptedIdea>& steps = landscape_.stages[stage][own.design].steps;
    const auto weight_of = [&](const ScriptedIdea& idea, const std::string& name) {
      return only_locally && !idea.is_local ? 0 : appeal(name, idea.strategy);
    };
    const auto useless_name = [&](unsigned i) { return fmt::format("#s{}u{}", stage, i); };

    std::vector<unsigned> open;
    for (unsigned i = 0; i < steps.size(); ++i) {
      if ((own.steps >> i & 1) == 0 && steps[i].fits(own.steps)) open.push_back(i);
    }
    std::vector<double> weights;
    weights.reserve(open.size());
    for (const unsigned i : open) {
      weights.push_back(weight_of(steps[i], step_name(stage, own.design, i)) * kForSteps /
                        static_cast<double>(open.size()));
    }
    // They follow Zipf's law, so a model that is not told what was tried repeats itself.
    const double harmonic = std::log(landscape_.useless.size() + 0.5) + std::numbers::egamma;
    for (unsigned i = 0; i < landscape_.useless.size(); ++i) {
      weights.push_back(weight_of(landscape_.useless[i], useless_name(i)) * kForUselessIdeas /
                        harmonic / (i + 1));
    }
    std::vector<double> others = design_appeals(stage);
    others[own.design] = 0;
    for (const double other : others) {
      weights.push_back(
          only_locally ? 0 : other * kForOtherDesigns / static_cast<double>(others.size()));
    }

    unsigned choice = chance_.weighted(weights);
    if (choice < open.size()) return take_step(stage, open[choice]);
    choice -= open.size();
    if (choice < landscape_.useless.size()) {
      own.overhead *= landscape_.useless[choice].factor;
      return names_.push_back(useless_name(choice));
    }
    own = written_afresh(stage, choice - landscape_.useless.size());
  }

  /// Where the designs are one, it adds the second parent's steps. Where they differ, it keeps the
  /// stage that the profiles show to be faster, and with no profiles it guesses.
  void merge() {
    const auto parents = job_.getParents();
    const ScriptedKernel second = ScriptedKernel::read(parents[1].getKernel());
    if (second.language != kernel_.language) return;
    for (unsigned stage = 0; stage < kernel_.stages.size(); ++stage) {
      ScriptedStage& own = kernel_.stages[stage];
      const ScriptedStage& other = second.stages[stage];
      if (own.design == other.design) {
        for (unsigned i = 0;
             const ScriptedIdea& step : landscape_.stages[stage][own.design].steps) {
          if (((other.steps & ~own.steps) >> i & 1) != 0 && step.fits(own.steps))
            take_step(stage, i);
          ++i;
        }
        continue;
      }
      const auto ours = parents[0].getProfile().getLaunches();
      const auto theirs = parents[1].getProfile().getLaunches();
      const bool takes_it = ours.size() > 0 && theirs.size() > 0
                                ? theirs[stage].getLatencyUs() < ours[stage].getLatencyUs()
                                : chance_.happens(0.5);
      if (!takes_it || chance_.happens(kDoneBadly)) continue;
      own = other;
      names_.push_back(design_name(stage, own.design));
    }
  }

  const ScriptedLandscape& landscape_;
  ProposeJob::Reader job_;
  Chance& chance_;
  std::set<std::string> helped_;
  std::set<std::string> avoided_;
  ScriptedKernel kernel_;
  std::vector<std::string> names_;  ///< Of what this reply tries.
};

}  // namespace

std::string ScriptedReply::text(ProposeJob::Reader job) const {
  const std::string code = job.getOperator() == Operator::INFILL
                               ? kernel.body_of(ScriptedKernel::stage_at(job.getHole().getBegin()))
                               : kernel.source();
  return fmt::format("IDEA: {}\n{}", idea, fenced(code, facts_of(kernel.language).fence));
}

ScriptedReply scripted_reply(const ScriptedLandscape& landscape, ProposeJob::Reader job,
                             Chance& chance) {
  return ScriptedWriter{landscape, job, chance}.write();
}

}  // namespace cultivar
