#include "mutators/tuning/tuner.h"

#include <algorithm>
#include <random>
#include <set>
#include <span>
#include <unordered_set>
#include <utility>

#include "mutators/tuning/surrogate.h"
#include "support/split_mix.h"

namespace cultivar {
namespace {

constexpr int kOffspring = 200;
constexpr std::size_t kMostNeighbours = 100;

/// A space of this size is searched completely; a larger one gets this many random draws.
constexpr std::uint64_t kMostEnumerated = 1 << 16;

/// As a key, which points into the setting.
std::string_view key_of(const Setting& setting) {
  return {reinterpret_cast<const char*>(setting.data()), std::span{setting}.size_bytes()};
}

template <typename Random>
void randomise(const KnobSpace& space, Random& random, Setting& setting) {
  for (std::size_t knob = 0; knob < setting.size(); ++knob) {
    setting[knob] = random() % space.knobs()[knob].values.size();
  }
}

template <typename Random>
void cross(Random& random, Setting& setting, const Setting& other) {
  for (std::size_t knob = 0; knob < setting.size(); ++knob) {
    if (random() % 2 == 0) setting[knob] = other[knob];
  }
}

/// Steps like an odometer, so that every setting comes round.
void advance(const KnobSpace& space, Setting& setting) {
  for (std::size_t knob = 0; knob < setting.size(); ++knob) {
    if (++setting[knob] < space.knobs()[knob].values.size()) return;
    setting[knob] = 0;
  }
}

/// For when breeding finds only settings that are taken or not allowed.
template <typename Random>
std::optional<Setting> any_setting(const KnobSpace& space, Random& random,
                                   const Restriction& is_open) {
  std::uint64_t size = 1;
  for (const Knob& knob : space.knobs()) {
    size = std::min(size * knob.values.size(), kMostEnumerated + 1);
  }
  Setting setting = space.written();
  randomise(space, random, setting);
  for (std::uint64_t step = 0; step < size; ++step) {
    if (is_open(setting)) return setting;
    size <= kMostEnumerated ? advance(space, setting) : randomise(space, random, setting);
  }
  return std::nullopt;
}

class SettingGenerator {
 public:
  SettingGenerator(const KnobSpace& space, const std::vector<Trial>& trials, std::uint64_t seed,
                   const Restriction& permits)
      : space_{space},
        permits_{permits},
        random_{seed ^ (trials.size() * 0x9E3779B97F4A7C15)},
        surrogate_{space, trials, random_},
        taken_{trials.size()} {
    for (const Trial& trial : trials) taken_.insert(key_of(trial.setting));
  }

  std::optional<Setting> next() {
    if (is_open(space_.written())) return space_.written();
    if (space_.knobs().empty()) return std::nullopt;
    for (int count = 0; count < kOffspring; ++count) consider(offspring());
    if (!favourite_)
      return any_setting(space_, random_, [this](const Setting& each) { return is_open(each); });
    consider_neighbours(*favourite_);
    return favourite_;
  }

 private:
  [[nodiscard]] bool is_open(const Setting& setting) const {
    return !taken_.contains(key_of(setting)) && space_.allows(setting) && permits_(setting);
  }

  void consider(const Setting& setting) {
    if (!is_open(setting) || !considered_.insert(setting).second) return;
    const double promise = surrogate_.promise(setting);
    if (favourite_ && promise <= most_promise_) return;
    most_promise_ = promise;
    favourite_ = setting;
  }

  /// Those that differ in one knob, in a random order in case there are too many.
  void consider_neighbours(Setting setting) {
    std::vector<std::pair<std::size_t, std::uint16_t>> moves;
    for (std::size_t knob = 0; knob < setting.size(); ++knob) {
      for (const std::uint16_t value : surrogate_.ascending(knob)) moves.emplace_back(knob, value);
    }
    for (std::size_t i = 0; i < std::min(moves.size(), kMostNeighbours); ++i) {
      std::swap(moves[i], moves[i + below(moves.size() - i)]);
      const auto [knob, value] = moves[i];
      const std::uint16_t before = std::exchange(setting[knob], value);
      consider(setting);
      setting[knob] = before;
    }
  }

  Setting offspring() {
    Setting child = parent();
    const std::size_t way = below(8);
    if (way < 2) {
      randomise(space_, random_, child);
    } else if (way < 4) {
      cross(random_, child, parent());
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

  /// Moves one knob: as often to the next value up or down as to any.
  void mutate(Setting& setting) {
    const std::size_t knob = below(setting.size());
    const Setting& order = surrogate_.ascending(knob);
    if (order.size() == 1) return;
    const std::size_t rank = std::ranges::find(order, setting[knob]) - order.begin();
    const bool up = rank == 0 || (rank + 1 < order.size() && below(2) == 0);
    const std::size_t neighbour = up ? rank + 1 : rank - 1;
    setting[knob] = order[below(2) == 0 ? below(order.size()) : neighbour];
  }

  /// The standard distributions differ between libraries, and a search must replay anywhere.
  std::size_t below(std::size_t limit) { return random_() % limit; }

  const KnobSpace& space_;
  const Restriction& permits_;
  std::mt19937_64 random_;
  Surrogate surrogate_;
  std::unordered_set<std::string_view> taken_;
  std::set<Setting> considered_;
  std::optional<Setting> favourite_;
  double most_promise_ = 0;
};

}  // namespace

std::optional<Setting> next_setting(const KnobSpace& space, const std::vector<Trial>& trials,
                                    std::uint64_t seed, const Restriction& permits) {
  return SettingGenerator{space, trials, seed, permits}.next();
}

std::optional<Setting> quick_setting(const KnobSpace& space, const Setting& first,
                                     const Setting& second, std::uint64_t seed,
                                     const Restriction& permits) {
  if (space.knobs().empty()) return std::nullopt;
  SplitMix random{seed};
  const auto is_open = [&](const Setting& each) { return permits(each) && space.allows(each); };
  Setting child = first;
  cross(random, child, second);
  // It wanders off until it is somewhere new.
  for (std::size_t step = 0; step < kMostNeighbours; ++step) {
    const std::size_t knob = random() % child.size();
    child[knob] = random() % space.knobs()[knob].values.size();
    if (is_open(child)) return child;
  }
  return any_setting(space, random, is_open);
}

}  // namespace cultivar
