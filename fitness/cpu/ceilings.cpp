#include "fitness/cpu/ceilings.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "fitness/cpu/mapping.h"
#include "support/clock.h"

namespace cultivar::cpu {
namespace {

constexpr int kTries = 8;
constexpr int kSteps = 100'000;

using Floats4 [[gnu::vector_size(16)]] = float;
using Floats8 [[gnu::vector_size(32)]] = float;
using Floats16 [[gnu::vector_size(64)]] = float;

/// `work` returns how much it did.
template <typename Work>
double best_rate(const Work& work) {
  double best = 0;
  for (int i = 0; i < kTries; ++i) {
    const Instant start = now();
    const double amount = work();
    best = std::max(best, amount / (now() - start).count());
  }
  return best;
}

/// Enough separate chains of multiply-adds to keep two units of latency five busy.
template <typename Vector>
[[gnu::always_inline]] inline double multiply_and_add() {
  constexpr int kChains = 12;
  volatile float opaque = 0.5F;
  const Vector half = Vector{} + opaque;
  Vector chains[kChains];
  for (Vector& chain : chains) chain = Vector{} + opaque;
  for (int step = 0; step < kSteps; ++step) {
#pragma GCC unroll 12
    for (Vector& chain : chains) chain = (chain * half) + half;
  }
  for (const Vector& chain : chains) opaque = chain[0];
  return 2.0 * sizeof(Vector) / sizeof(float) * kChains * kSteps;
}

#ifdef __x86_64__
[[gnu::target("avx512f")]] double with_avx512() { return multiply_and_add<Floats16>(); }
[[gnu::target("avx2,fma")]] double with_avx2() { return multiply_and_add<Floats8>(); }
#endif

}  // namespace

double measure_bandwidth(std::size_t footprint) {
  const std::size_t bytes = footprint / 2;
  const std::size_t copies = std::max<std::size_t>(l2_bytes() / bytes, 1);
  const Memory from = map_memory(-1, bytes);
  const Memory to = map_memory(-1, bytes);
  return best_rate([&] {
    for (std::size_t i = 0; i < copies; ++i) {
      std::memcpy(to.get(), from.get(), bytes);
      std::atomic_signal_fence(std::memory_order_seq_cst);  // Or one copy would do for all.
    }
    return static_cast<double>(copies * footprint);
  });
}

double measure_flop_rate() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return best_rate(with_avx512);
  if (__builtin_cpu_supports("avx2")) return best_rate(with_avx2);
#endif
  return best_rate([] { return multiply_and_add<Floats4>(); });
}

}  // namespace cultivar::cpu
