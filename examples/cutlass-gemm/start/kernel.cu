// A warp-specialised Hopper GEMM from CUTLASS's builders.

#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <cstdint>

#include "hopper_gemm.h"

constexpr int kTileM = 128;        // knob: 64 128 256
constexpr int kTileN = 128;        // knob: 64 128 256
constexpr int kClusterM = 2;       // knob: 1 2
constexpr int kClusterN = 1;       // knob: 1 2
constexpr bool kPingPong = false;  // knob: false true
// require: kTileM * kTileN <= 32768 && (kPingPong ? kTileM * kTileN <= 16384 : kTileM >= 128)

extern "C" void run(const __nv_bfloat16* x, const __nv_bfloat16* weight, __nv_bfloat16* y,
                    int64_t m, int64_t n, int64_t k, cudaStream_t stream) {
  HopperGemm<kTileM, kTileN, kClusterM, kClusterN, kPingPong>::launch(x, weight, y, m, n, k,
                                                                      stream);
}
