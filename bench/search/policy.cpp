// Runs the search on a scripted landscape, for bench/search/policy.py.
//
//   cultivar-policy LANDSCAPE FIRST_SEED SEEDS BUDGET,... [plain-chain | deadline | KEY=VALUE]...
//
// Each line of output is for one seed and budget: that budget, the champion's speed-up, and the
// replies, rounds and profiles so far.

#include <iostream>

#include "bench/search/simulation/scripted_search.h"
#include "support/error.h"
#include "support/text.h"

namespace cultivar {
namespace {

void run_seeds(const std::vector<std::string>& arguments) {
  if (arguments.size() < 4)
    throw InputError{"usage: cultivar-policy LANDSCAPE FIRST_SEED SEEDS BUDGET,... [SETTING]..."};
  ScriptedRun run{.settings = {arguments.begin() + 4, arguments.end()}};
  for (const std::string_view budget : split(arguments[3], ','))
    run.budgets.push_back(std::stoul(std::string{budget}));
  run.has_deadline = std::erase(run.settings, "deadline") > 0;
  const auto play = std::erase(run.settings, "plain-chain") > 0 ? run_plain_chain : run_search;

  const auto first = static_cast<unsigned>(std::stoul(arguments[1]));
  for (run.seed = first; run.seed < first + std::stoul(arguments[2]); ++run.seed) {
    for (unsigned i = 0; const Progress& at : play(make_landscape(arguments[0], run.seed), run)) {
      fmt::print("{} {:.5f} {} {} {}\n", run.budgets[i++], at.speedup, at.replies, at.rounds,
                 at.profiles);
    }
  }
}

}  // namespace
}  // namespace cultivar

int main(int count, char** arguments) {
  try {
    cultivar::run_seeds({arguments + 1, arguments + count});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
