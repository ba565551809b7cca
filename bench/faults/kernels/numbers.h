// What the kernels here, and their mutants, need on either target. It is never mutated.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#define ANYWHERE __host__ __device__ inline
using bf16 = __nv_bfloat16;
using f16 = __half;

ANYWHERE float widen(bf16 value) { return __bfloat162float(value); }
ANYWHERE float widen(f16 value) { return __half2float(value); }
ANYWHERE bf16 to_bf16(float value) { return __float2bfloat16(value); }
ANYWHERE f16 to_f16(float value) { return __float2half(value); }
#else
#define ANYWHERE inline
using bf16 = uint16_t;
using f16 = _Float16;

ANYWHERE float widen(bf16 value) { return __builtin_bit_cast(float, uint32_t{value} << 16); }
ANYWHERE float widen(f16 value) { return static_cast<float>(value); }
ANYWHERE bf16 to_bf16(float value) {
  const auto bits = __builtin_bit_cast(uint32_t, value);
  return value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}
ANYWHERE f16 to_f16(float value) { return static_cast<f16>(value); }

// <cmath> would take longer to compile than all the rest.
extern "C" {
float expf(float) noexcept;
float logf(float) noexcept;
float sqrtf(float) noexcept;
}
#endif

constexpr float kLowest = -3e38f;

ANYWHERE int64_t lesser(int64_t a, int64_t b) { return a < b ? a : b; }
ANYWHERE float higher(float a, float b) { return a > b ? a : b; }
