#include "mutators/tuning/tuner.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <set>

namespace cultivar {
namespace {

constexpr int kValues = 5;

KnobSpace grid(int knobs, const std::string& requirements = "") {
  std::string source;
  for (int i = 0; i < knobs; ++i) source += fmt::format("int k{} = 2;  // knob: 0 1 2 3 4\n", i);
  return KnobSpace{source + requirements};
}

/// A bowl in log latency, with knobs of unequal weight that interact, a little noise, and one
/// value that always fails.
class Landscape {
 public:
  Landscape(int knobs, std::uint64_t seed) : random_{seed} {
    for (int i = 0; i < knobs; ++i) {
      best_.push_back(random_() % kValues);
      weights_.push_back(0.02 + (0.3 * std::pow(fraction(), 2)));
    }
  }

  /// Log latency over the optimum's.
  [[nodiscard]] double regret(const Setting& setting) const {
    const auto off = [&](std::size_t knob) { return setting[knob] - best_[knob]; };
    double regret = 0.1 * std::abs(off(0) + off(1));
    for (std::size_t i = 0; i < best_.size(); ++i) {
      regret += weights_[i] * std::pow(std::abs(off(i)), 1.3);
    }
    return regret;
  }

  void judge(Trial& trial) {
    trial.failed = trial.setting.back() == (best_.back() < 2 ? kValues - 1 : 0);
    if (!trial.failed) trial.latency = 10 * std::exp(regret(trial.setting) + (0.01 * fraction()));
  }

 private:
  double fraction() { return static_cast<double>(random_() % 1000) / 1000; }

  std::mt19937_64 random_;
  Setting best_;
  std::vector<double> weights_;
};

std::optional<Setting> random_setting(const KnobSpace& space, const std::vector<Trial>& /*trials*/,
                                      std::uint64_t seed) {
  std::mt19937_64 random{seed};
  Setting setting(space.knobs().size());
  for (auto& value : setting) value = random() % kValues;
  return setting;
}

/// The mean regret after 24 trials, of which `in_flight` are judged at once.
double mean_regret(decltype(random_setting) choose, int knobs, std::size_t in_flight) {
  constexpr int kLandscapes = 100;
  const KnobSpace space = grid(knobs);
  double total = 0;
  for (std::uint64_t seed = 0; seed < kLandscapes; ++seed) {
    Landscape landscape{knobs, seed};
    std::vector<Trial> trials{{space.written()}};
    landscape.judge(trials[0]);
    double least = landscape.regret(space.written());
    for (std::size_t judged = 1; judged < 24; ++judged) {
      while (trials.size() < std::min<std::size_t>(judged + in_flight, 24)) {
        trials.push_back({*choose(space, trials, 1000 + (seed * 24) + trials.size())});
      }
      landscape.judge(trials[judged]);
      if (!trials[judged].failed) least = std::min(least, landscape.regret(trials[judged].setting));
    }
    total += least;
  }
  return total / kLandscapes;
}

/// Asks until nothing is left or `most` are pending.
std::vector<Trial> pending_trials(const KnobSpace& space, std::size_t most) {
  std::vector<Trial> trials;
  while (trials.size() < most) {
    const auto setting = next_setting(space, trials, 7);
    if (!setting) break;
    trials.push_back({*setting});
  }
  return trials;
}

/// Asks for `count` settings, and judges each before the next.
std::vector<Trial> judged_trials(const KnobSpace& space, std::size_t count, std::uint64_t seed,
                                 const std::function<double(const Setting&)>& latency) {
  std::vector<Trial> trials;
  while (trials.size() < count) {
    const Setting setting = *next_setting(space, trials, seed);
    trials.push_back({setting, latency(setting)});
  }
  return trials;
}

std::optional<Setting> tuned_setting(const KnobSpace& space, const std::vector<Trial>& trials,
                                     std::uint64_t seed) {
  return next_setting(space, trials, seed);
}

TEST(Tuner, BeatsRandomSearchInTwoDozenTrials) {
  for (const int knobs : {3, 4, 6}) {
    const double random = mean_regret(random_setting, knobs, 1);
    EXPECT_LT(mean_regret(tuned_setting, knobs, 1), 0.4 * random) << knobs << " knobs";
    // With 16 in flight, even the last choice has seen only eight results.
    EXPECT_LT(mean_regret(tuned_setting, knobs, 16), 0.9 * random) << knobs << " knobs";
  }
}

TEST(Tuner, BeatsRandomSearchWithNearlyAsManyKnobsAsTrials) {
  EXPECT_LT(mean_regret(tuned_setting, 20, 1), 0.9 * mean_regret(random_setting, 20, 1));
}

TEST(Tuner, FindsAnOptimumThatIsNoPowerOfTwo) {
  const KnobSpace space{
      "int a = 8;  // knob: 1 2 3 4 5 6 7 8\nint b = 8;  // knob: 1 2 3 4 5 6 7 8\n"
      "int c = 8;  // knob: 1 2 3 4 5 6 7 8\n"};
  const auto latency = [](const Setting& setting) {
    return 1.0 + std::abs(setting[0] - 2) + std::abs(setting[1] - 4) + std::abs(setting[2] - 5);
  };
  EXPECT_THAT(judged_trials(space, 40, 1, latency),
              testing::Contains(testing::Field(&Trial::latency, 1.0)));
}

TEST(Tuner, OnlyTheOrderOfLatenciesMatters) {
  const auto plain = [](const Setting& setting) { return 1.0 + setting[0] + (0.3 * setting[1]); };
  const auto steep = [&](const Setting& setting) { return std::exp(20 * plain(setting)); };
  EXPECT_EQ(judged_trials(grid(4), 20, 1, plain).back().setting,
            judged_trials(grid(4), 20, 1, steep).back().setting);
}

TEST(Tuner, LearnsFromMoreTrialsThanItCanModel) {
  const KnobSpace space = grid(8);
  const Landscape landscape{8, 1};
  std::vector<Trial> trials;
  for (std::uint64_t seed = 0; seed < 3000; ++seed) {
    const Setting setting = *random_setting(space, {}, seed);
    trials.push_back({setting, 1 + landscape.regret(setting)});
  }
  const auto least = [&] { return *std::ranges::min(trials, {}, &Trial::latency).latency; };
  const double before = least();
  while (trials.size() < 3040) {
    const Setting setting = *next_setting(space, trials, 1);
    trials.push_back({setting, 1 + landscape.regret(setting)});
  }
  EXPECT_LT(least(), before);
}

TEST(Tuner, CarriesOnWhenEveryTrialFailsOrTies) {
  for (const bool failed : {false, true}) {
    std::vector<Trial> trials;
    while (const auto setting = next_setting(grid(2), trials, 1)) {
      trials.push_back({*setting, failed ? std::nullopt : std::optional{1.0}, failed});
    }
    EXPECT_EQ(trials.size(), kValues * kValues);
  }
}

TEST(Tuner, OffersOnlyWhatARestrictionPermits) {
  const auto permits = [](const Setting& setting) { return setting[0] > setting[1]; };
  std::vector<Trial> trials;
  while (const auto setting = next_setting(grid(2), trials, 1, permits)) {
    EXPECT_TRUE(permits(*setting));
    trials.push_back({*setting});
  }
  EXPECT_EQ(trials.size(), 10);
}

TEST(Tuner, StartsWithTheWrittenSetting) {
  EXPECT_EQ(next_setting(grid(3), {}, 1), grid(3).written());
}

TEST(Tuner, SourceWithoutKnobsHasOneSetting) { EXPECT_EQ(pending_trials(grid(0), 5).size(), 1); }

TEST(Tuner, OffersEveryAllowedSettingOnceAndThenNothing) {
  const KnobSpace space = grid(3, "// require: k0 != 1\n");
  const std::vector<Trial> trials = pending_trials(space, 1000);
  std::set<Setting> distinct;
  for (const Trial& trial : trials) {
    EXPECT_TRUE(space.allows(trial.setting));
    distinct.insert(trial.setting);
  }
  EXPECT_EQ(trials.size(), 100);
  EXPECT_EQ(distinct.size(), 100);
}

TEST(Tuner, FindsTheFewSettingsThatATightRequirementAllows) {
  const KnobSpace space =
      grid(6, "// require: k0 == k1 && k1 == k2 && k2 == k3 && k3 == k4 && k4 == k5");
  EXPECT_EQ(pending_trials(space, 1000).size(), kValues);
}

TEST(Tuner, GivesUpOnAHugeSpaceWithNothingLeft) {
  std::string requirements;
  for (int i = 0; i < 30; ++i) requirements += fmt::format("// require: k{} == 2\n", i);
  EXPECT_EQ(pending_trials(grid(30, requirements), 1000).size(), 1);
}

TEST(Tuner, PendingTrialsCoverEveryValue) {
  const std::vector<Trial> trials = pending_trials(grid(4), 16);
  for (int knob = 0; knob < 4; ++knob) {
    std::set<int> values;
    for (const Trial& trial : trials) values.insert(trial.setting[knob]);
    EXPECT_EQ(values.size(), kValues);
  }
}

TEST(Tuner, AvoidsAValueThatKeepsFailing) {
  const KnobSpace space = grid(4);
  std::vector<Trial> trials;
  int failures = 0;
  while (trials.size() < 60) {
    Trial trial{*next_setting(space, trials, 3)};
    trial.failed = trial.setting[0] == 3;
    if (!trial.failed) trial.latency = 10 - trial.setting[0];
    failures += trial.failed ? 1 : 0;
    trials.push_back(trial);
  }
  EXPECT_LE(failures, 3);
}

TEST(Tuner, CopesWithLatenciesThatMakeNoSense) {
  const std::vector<Trial> trials{{{2, 2}, 0.0},
                                  {{1, 2}, std::numeric_limits<double>::quiet_NaN()},
                                  {{0, 2}, std::numeric_limits<double>::infinity()}};
  EXPECT_TRUE(next_setting(grid(2), trials, 1));
}

TEST(Tuner, SameArgumentsGiveTheSameSetting) {
  const std::vector<Trial> trials = pending_trials(grid(5), 4);
  EXPECT_EQ(next_setting(grid(5), trials, 9), next_setting(grid(5), trials, 9));
}

TEST(QuickSetting, FindsEveryAllowedSettingOnceAndThenNone) {
  const KnobSpace space = grid(3, "// require: k0 != 0\n");
  std::set<Setting> tried;
  const auto is_new = [&](const Setting& setting) { return !tried.contains(setting); };
  while (const auto next = quick_setting(space, {0, 1, 2}, {4, 3, 2}, tried.size(), is_new)) {
    EXPECT_TRUE(space.allows(*next));
    ASSERT_TRUE(tried.insert(*next).second);
  }
  EXPECT_EQ(tried.size(), 100);
}

}  // namespace
}  // namespace cultivar
