#include "mutators/tuner.h"

#include <algorithm>
#include <limits>
#include <random>
#include <unordered_set>

#include "mutators/surrogate.h"

namespace cultivar {
namespace {

constexpr int kOffspring = 128;

/// A space of this size is searched completely; a larger one gets this many random draws.
constexpr std::uint64_t kMostEnumerated = 1 << 16;

struct HashSetting {
  std::size_t operator()(const Setting* setting) const {
    std::size_t hash = 0;
    for (const std::size_t value : *setting) hash = (hash * (kMostKnobValues + 3)) + value;
    return hash;
  }
};

struct SameSetting {
  bool operator()(const Setting* a, const Setting* b) const { return *a == *b; }
};

class Breeder {
 public:
  Breeder(const KnobSpace& space, const std::vector<Trial>& trials, std::uint64_t seed)
      : space_{space},
        surrogate_{space, trials},
        random_{seed ^ (trials.size() * 0x9E3779B97F4A7C15)},
        taken_{trials.size()} {
    for (const Trial& trial : trials) taken_.insert(&trial.setting);
  }

  std::optional<Setting> most_promising_offspring() {
    std::optional<Setting> best;
    double lowest = std::numeric_limits<double>::infinity();
    for (int count = 0; count < kOffspring; ++count) {
      Setting child = offspring();
      if (!is_open(child)) continue;
      if (const double cost = surrogate_.cost(child); cost < lowest) {
        lowest = cost;
        best = std::move(child);
      }
    }
    return best;
  }

  /// For when breeding finds only settings that are taken or not allowed.
  std::optional<Setting> any_open_setting() {
    std::uint64_t size = 1;
    for (const Knob& knob : space_.knobs()) {
      size = std::min(size * knob.values.size(), kMostEnumerated + 1);
    }
    Setting setting = space_.written();
    randomise(setting);
    for (std::uint64_t step = 0; step < size; ++step) {
      if (is_open(setting)) return setting;
      size <= kMostEnumerated ? advance(setting) : randomise(setting);
    }
    return std::nullopt;
  }

  [[nodiscard]] bool is_open(const Setting& setting) const {
    return !taken_.contains(&setting) && space_.allows(setting);
  }

 private:
  Setting offspring() {
    Setting child = parent();
    const std::size_t way = below(8);
    if (way == 0) {
      randomise(child);
    } else if (way <= 2) {
      cross(child, parent());
      if (below(2) == 0) mutate(child);
    } else {
      for (std::size_t moves = 1 + below(3); moves > 0; --moves) mutate(child);
    }
    return child;
  }

  /// The better of two leaders drawn at random.
  const Setting& parent() {
    const auto& leaders = surrogate_.leaders();
    if (leaders.empty()) return space_.written();
    const std::size_t first = below(leaders.size());
    return *leaders[std::min(first, below(leaders.size()))];
  }

  void cross(Setting& setting, const Setting& other) {
    for (std::size_t knob = 0; knob < setting.size(); ++knob) {
      if (below(2) == 0) setting[knob] = other[knob];
    }
  }

  /// Moves one knob: usually to the next value up or down.
  void mutate(Setting& setting) {
    const std::size_t knob = below(setting.size());
    const Setting& order = surrogate_.ascending(knob);
    if (order.size() == 1) return;
    const std::size_t rank = std::ranges::find(order, setting[knob]) - order.begin();
    const bool up = rank == 0 || (rank + 1 < order.size() && below(2) == 0);
    const std::size_t neighbour = up ? rank + 1 : rank - 1;
    setting[knob] = order[below(4) == 0 ? below(order.size()) : neighbour];
  }

  void randomise(Setting& setting) {
    for (std::size_t knob = 0; knob < setting.size(); ++knob) {
      setting[knob] = below(space_.knobs()[knob].values.size());
    }
  }

  /// Steps like an odometer, so that every setting comes round.
  void advance(Setting& setting) const {
    for (std::size_t knob = 0; knob < setting.size(); ++knob) {
      if (++setting[knob] < space_.knobs()[knob].values.size()) return;
      setting[knob] = 0;
    }
  }

  /// The standard distributions differ between libraries, and a search must replay anywhere.
  std::size_t below(std::size_t limit) { return random_() % limit; }

  const KnobSpace& space_;
  Surrogate surrogate_;
  std::mt19937_64 random_;
  std::unordered_set<const Setting*, HashSetting, SameSetting> taken_;
};

}  // namespace

std::optional<Setting> next_setting(const KnobSpace& space, const std::vector<Trial>& trials,
                                    std::uint64_t seed) {
  Breeder breeder{space, trials, seed};
  if (breeder.is_open(space.written())) return space.written();
  if (space.knobs().empty()) return std::nullopt;
  if (auto child = breeder.most_promising_offspring()) return child;
  return breeder.any_open_setting();
}

}  // namespace cultivar
