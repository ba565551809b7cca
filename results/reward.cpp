#include "results/reward.h"

namespace cultivar {

double reward_for(Measurement::Reader kernel, Measurement::Reader reference) {
  const double for_progress = 0.2 * kernel.getProgress();
  switch (kernel.getVerdict()) {
    case Verdict::PASS:
      return 0.5 + (0.5 / (1 + (kernel.getLatencyUs() / reference.getLatencyUs())));
    case Verdict::WRONG:
      return 0.2 + for_progress;
    case Verdict::CRASH:
    case Verdict::TIMEOUT:
      return 0.1 + for_progress;
    case Verdict::CHEAT:
      return -1;
    case Verdict::COMPILE_ERROR:
    case Verdict::PENDING:
      break;
  }
  return 0;
}

}  // namespace cultivar
