#include "bench/search/simulation/landscapes.h"

#include <map>

#include "bench/search/simulation/chance.h"
#include "support/error.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr unsigned kStrategies = 4;
constexpr unsigned kUselessIdeas = 24;
constexpr double kNominalUs = ScriptedLandscape::kNominalUs;

ScriptedIdea idea_with(double factor, Chance& chance) {
  return {factor, chance.below(kStrategies), chance.happens(0.5)};
}

struct Steps {
  unsigned count;
  double in_order;  ///< The chance that a step needs the one before it.
  double least_gain = 0.02;
  double most_gain = 0.1;
};

ScriptedDesign design_with(double latency_us, const Steps& steps, Chance& chance) {
  ScriptedDesign design{latency_us, chance.below(kStrategies)};
  for (unsigned i = 0; i < steps.count; ++i) {
    const double gain = chance.between(steps.least_gain, steps.most_gain);
    design.steps.push_back(idea_with(1 / (1 + gain), chance));
    if (i > 0 && chance.happens(steps.in_order)) design.steps[i].needs = 1ULL << (i - 1);
  }
  return design;
}

/// One stage, and a starting kernel of its first design.
ScriptedLandscape started_on(const std::vector<ScriptedDesign>& designs) {
  return {.stages = {designs}, .start = ScriptedKernel{.stages = {{}}}};
}

ScriptedLandscape chain(Chance& chance) {
  return started_on({design_with(kNominalUs, {30, 1}, chance)});
}

ScriptedLandscape any_order(Chance& chance) {
  return {.stages = {{design_with(kNominalUs, {24, 0}, chance)}}};
}

ScriptedLandscape noise(Chance& chance) {
  ScriptedLandscape landscape = started_on({design_with(kNominalUs, {24, 0, 0.01, 0.05}, chance)});
  landscape.screen_noise = 0.05;
  landscape.round_noise = 0.02;
  return landscape;
}

ScriptedLandscape detours(Chance& chance) {
  ScriptedDesign design = design_with(kNominalUs, {20, 1}, chance);
  for (const unsigned loss : {4, 12}) {
    design.steps[loss].factor = 1.05;
    design.steps[loss + 1].factor = 1 / 1.2;
  }
  for (const unsigned rival : {8, 16}) {
    ScriptedIdea shortcut = idea_with(1 / 1.08, chance);
    shortcut.needs = design.steps[rival].needs;
    shortcut.barred_by = 1ULL << rival;
    design.steps[rival].barred_by = 1ULL << design.steps.size();
    design.steps.push_back(shortcut);
  }
  return started_on({design});
}

ScriptedLandscape dead_ends(Chance& chance) {
  std::vector designs{design_with(kNominalUs, {2, 1}, chance)};
  for (const unsigned steps : {2, 2, 2, 16, 16})
    designs.push_back(design_with(kNominalUs * chance.between(1, 1.4), {steps, 1}, chance));
  return started_on(designs);
}

ScriptedLandscape halves(Chance& chance) {
  ScriptedLandscape landscape;
  const unsigned first_good = chance.below(kStrategies);
  for (const unsigned good : {first_good, (first_good + 1 + chance.below(3)) % kStrategies}) {
    std::vector<ScriptedDesign>& designs = landscape.stages.emplace_back();
    for (unsigned i = 0; i < kStrategies; ++i) {
      designs.push_back(design_with(kNominalUs / (i == good ? 4 : 2), {6, 1}, chance));
      designs.back().strategy = i;
    }
  }
  return landscape;
}

/// No strategy and no language is better than another on average.
ScriptedLandscape designs(Chance& chance) {
  ScriptedLandscape landscape{.stages = {{}}};
  for (unsigned i = 0; i < 8; ++i) {
    const double latency_us = kNominalUs * chance.scatter(0.3);
    const Steps steps{2 + chance.below(13), 0.5};
    landscape.stages[0].push_back(design_with(latency_us, steps, chance));
    if (i >= 6) landscape.stages[0].back().language = Language::PYTHON;
  }
  return landscape;
}

}  // namespace

double ScriptedLandscape::stage_us(const ScriptedKernel& kernel, unsigned stage) const {
  const ScriptedStage& own = kernel.stages.at(stage);
  const ScriptedDesign& design = stages.at(stage).at(own.design);
  double latency = design.latency_us * own.overhead;
  for (unsigned i = 0; i < design.steps.size(); ++i)
    latency *= (own.steps >> i & 1) != 0 ? design.steps[i].factor : 1;
  return latency;
}

double ScriptedLandscape::latency_us(const ScriptedKernel& kernel) const {
  double sum = 0;
  for (unsigned stage = 0; stage < stages.size(); ++stage) sum += stage_us(kernel, stage);
  return sum;
}

ScriptedLandscape make_landscape(std::string_view name, std::uint64_t seed) {
  static const std::map<std::string_view, ScriptedLandscape (*)(Chance&)> kMakers{
      {"chain", chain},         {"any-order", any_order}, {"noise", noise},    {"detours", detours},
      {"dead-ends", dead_ends}, {"halves", halves},       {"designs", designs}};
  if (!kMakers.contains(name)) {
    std::vector<std::string> names;
    names.reserve(kMakers.size());
    for (const auto& [known, maker] : kMakers) names.emplace_back(known);
    throw InputError{"there is no landscape '{}'; {}", name, suggestion(name, names)};
  }
  Chance chance{seed};
  ScriptedLandscape landscape = kMakers.at(name)(chance);
  for (unsigned i = 0; i < kUselessIdeas; ++i) {
    const double factor = chance.happens(0.5) ? 1 : chance.between(1, 1.15);
    landscape.useless.push_back(idea_with(factor, chance));
  }
  return landscape;
}

}  // namespace cultivar
