#pragma once

#include "tests/fitness/rig.h"

namespace cultivar {

class Gpu : public Rig {
 protected:
  void SetUp() override { use_target(Target::CUDA); }
};

/// A kernel that keeps the device busy for that many microseconds, and no longer.
inline constexpr const char* kSpin = R"(
__global__ void spin(long long microseconds) {
  long long start, time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time)); while (time - start < microseconds * 1000);
}
)";

}  // namespace cultivar
