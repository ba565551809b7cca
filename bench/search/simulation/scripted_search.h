#pragma once

#include <string>
#include <vector>

#include "bench/search/simulation/cluster.h"
#include "bench/search/simulation/landscapes.h"

namespace cultivar {

/// How a search stands after a budget of replies.
struct Progress {
  double speedup;  ///< Of its champion, without noise.
  std::size_t replies;
  std::size_t rounds;
  std::size_t profiles;
};

struct ScriptedRun {
  std::vector<std::size_t> budgets;  ///< Of replies, rising.
  unsigned seed = 1;
  std::vector<std::string> settings;
  bool has_deadline = false;  ///< The search is given a time budget, which it never reaches.
};

/// Gives the cluster one worker: an H100 with cuBLAS and Triton, and the model "sim".
void join_gpu(SimulatedCluster& cluster);

/// Runs the real search on the landscape. Returns its progress at each budget.
std::vector<Progress> run_search(const ScriptedLandscape& landscape, const ScriptedRun& run);

/// The same for a plain chain, which asks for one improvement of its best kernel at a time. Its
/// requests list what has been tried on that kernel, and it asks twice for a repair.
std::vector<Progress> run_plain_chain(const ScriptedLandscape& landscape, const ScriptedRun& run);

}  // namespace cultivar
