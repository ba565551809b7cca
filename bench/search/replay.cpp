// Replays the knob search on a recorded landscape, for bench/search/tuning.py.
//
//   cultivar-replay GOAL SEEDS CAP IN_FLIGHT
//
// The input is the number of knobs, a line of values for each, and a line for each allowed setting:
// the positions of its values and its latency, which is 0 if it failed. Each line of output is one
// seed's evaluations up to the first latency of at most GOAL, or 0 if CAP evaluations found none.

#include <iostream>
#include <map>
#include <random>

#include "mutators/tuning/tuner.h"
#include "support/error.h"
#include "support/text.h"

namespace cultivar {
namespace {

struct Landscape {
  std::vector<std::string> values;  ///< Each knob's, with spaces between.
  std::map<Setting, double> latencies;
};

struct Rules {
  double goal;
  std::size_t cap;
  std::size_t in_flight;
};

Landscape read_landscape(std::istream& input) {
  std::size_t knobs = 0;
  input >> knobs;
  Landscape landscape{.values = std::vector<std::string>(knobs)};
  for (std::string& values : landscape.values) std::getline(input >> std::ws, values);
  while (input) {
    Setting setting(knobs);
    for (auto& position : setting) input >> position;
    if (double latency = 0; input >> latency) landscape.latencies[setting] = latency;
  }
  if (!input.eof() || landscape.latencies.empty()) {
    throw InputError{"the input is not a landscape; run bench/search/tuning.py, which writes one"};
  }
  return landscape;
}

/// The written setting is drawn at random, so that the search starts with no advantage.
KnobSpace space_of(const Landscape& landscape, std::uint64_t seed) {
  const std::size_t drawn = std::mt19937_64{seed}() % landscape.latencies.size();
  const Setting& written = std::next(landscape.latencies.begin(), drawn)->first;
  std::string source;
  for (std::size_t knob = 0; knob < written.size(); ++knob) {
    const std::string& values = landscape.values[knob];
    source += fmt::format("auto k{} = {};  // knob: {}\n", knob,
                          split(values, ' ').at(written[knob]), values);
  }
  return KnobSpace{source};
}

std::size_t evaluations_to_goal(const Landscape& landscape, const Rules& rules,
                                std::uint64_t seed) {
  const KnobSpace space = space_of(landscape, seed);
  const auto recorded = [&](const Setting& setting) {
    return landscape.latencies.contains(setting);
  };
  std::vector<Trial> trials;
  for (std::size_t judged = 0; judged < rules.cap; ++judged) {
    while (trials.size() < judged + rules.in_flight) {
      const std::optional<Setting> setting = next_setting(space, trials, seed, recorded);
      if (!setting) break;
      trials.push_back({*setting});
    }
    if (judged == trials.size()) break;
    Trial& trial = trials[judged];
    const double latency = landscape.latencies.at(trial.setting);
    trial.failed = latency == 0;
    if (trial.failed) continue;
    if (latency <= rules.goal) return judged + 1;
    trial.latency = latency;
  }
  return 0;
}

void replay(const std::vector<std::string>& arguments) {
  if (arguments.size() != 4) throw InputError{"usage: cultivar-replay GOAL SEEDS CAP IN_FLIGHT"};
  const Rules rules{.goal = std::stod(arguments[0]),
                    .cap = std::stoul(arguments[2]),
                    .in_flight = std::stoul(arguments[3])};
  const std::uint64_t seeds = std::stoul(arguments[1]);
  const Landscape landscape = read_landscape(std::cin);
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    std::cout << evaluations_to_goal(landscape, rules, seed) << '\n';
  }
}

}  // namespace
}  // namespace cultivar

int main(int count, char** arguments) {
  try {
    cultivar::replay({arguments + 1, arguments + count});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
