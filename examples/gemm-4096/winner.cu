// Persistent, warp-specialised GEMM for sm_90a: TMA multicast, wgmma, and a deferred epilogue.

#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <cstdint>
#include <cstdlib>

constexpr int kClusters = 64;   // knob: 64 66
constexpr int kGroup = 8;       // knob: 4 8 16
constexpr int kSpread = 16;      // knob: 0 2 8 16
constexpr int kReverse = 1;     // knob: 0 1
constexpr int kPromotion = 2;   // knob: 2 3
constexpr int kEvictFirst = 0;  // knob: 0 1

constexpr int kSize = 4096;
constexpr int kStages = 4;
constexpr int kSteps = kSize / 64;
constexpr int kTiles = 256;  // 16 x 16 cluster tiles of 256 x 256
constexpr int kABytes = 128 * 128;
constexpr int kBBytes = 256 * 128;
constexpr int kStageBytes = kABytes + kBBytes;
constexpr int kOutOffset = kStages * kStageBytes;
constexpr int kBarOffset = kOutOffset + 8 * 4096;
constexpr int kSharedBytes = kBarOffset + 128 + 1024;

__device__ __forceinline__ void bar_init(uint32_t bar, int count) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(bar), "r"(count) : "memory");
}

__device__ __forceinline__ void bar_expect(uint32_t bar, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(bar), "r"(bytes)
               : "memory");
}

__device__ __forceinline__ void bar_wait(uint32_t bar, int parity) {
  asm volatile(
      "{\n"
      ".reg .pred p;\n"
      "WAIT_LOOP:\n"
      "mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1;\n"
      "@p bra WAIT_DONE;\n"
      "bra WAIT_LOOP;\n"
      "WAIT_DONE:\n"
      "}\n" ::"r"(bar),
      "r"(parity)
      : "memory");
}

// Arrives on the barrier at the same offset in block `cta` of the cluster, if `active`.
__device__ __forceinline__ void bar_arrive_cluster(uint32_t bar, uint32_t cta, uint32_t active) {
  asm volatile(
      "{\n"
      ".reg .pred p;\n"
      ".reg .b32 remote;\n"
      "setp.ne.u32 p, %2, 0;\n"
      "mapa.shared::cluster.u32 remote, %0, %1;\n"
      "@p mbarrier.arrive.shared::cluster.b64 _, [remote];\n"
      "}\n" ::"r"(bar),
      "r"(cta), "r"(active)
      : "memory");
}

__device__ __forceinline__ void load_tile(uint32_t to, const CUtensorMap* map, int column, int row,
                                          uint32_t bar) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3}], [%4];" ::"r"(to),
      "l"(map), "r"(column), "r"(row), "r"(bar)
      : "memory");
}

__device__ __forceinline__ void load_tile_multicast(uint32_t to, const CUtensorMap* map, int column,
                                                    int row, uint32_t bar) {
  const uint16_t mask = 3;
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".multicast::cluster [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(to),
      "l"(map), "r"(column), "r"(row), "r"(bar), "h"(mask)
      : "memory");
}

// K-major operand with the 128-byte swizzle.
__device__ __forceinline__ uint64_t descriptor(uint32_t address) {
  return uint64_t((address & 0x3FFFF) >> 4) | (uint64_t(1) << 16) | (uint64_t(64) << 32) |
         (uint64_t(1) << 62);
}

#define ACC8(i)                                                                       \
  "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3]), "+f"(d[i + 4]),         \
      "+f"(d[i + 5]), "+f"(d[i + 6]), "+f"(d[i + 7])
#define ACC32(i) ACC8(i), ACC8(i + 8), ACC8(i + 16), ACC8(i + 24)

__device__ __forceinline__ void mma_256(float (&d)[128], uint64_t a, uint64_t b, int accumulate) {
  asm volatile(
      "{\n"
      ".reg .pred p;\n"
      "setp.ne.b32 p, %130, 0;\n"
      "wgmma.mma_async.sync.aligned.m64n256k16.f32.bf16.bf16 "
      "{%0, %1, %2, %3, %4, %5, %6, %7, "
      "%8, %9, %10, %11, %12, %13, %14, %15, "
      "%16, %17, %18, %19, %20, %21, %22, %23, "
      "%24, %25, %26, %27, %28, %29, %30, %31, "
      "%32, %33, %34, %35, %36, %37, %38, %39, "
      "%40, %41, %42, %43, %44, %45, %46, %47, "
      "%48, %49, %50, %51, %52, %53, %54, %55, "
      "%56, %57, %58, %59, %60, %61, %62, %63, "
      "%64, %65, %66, %67, %68, %69, %70, %71, "
      "%72, %73, %74, %75, %76, %77, %78, %79, "
      "%80, %81, %82, %83, %84, %85, %86, %87, "
      "%88, %89, %90, %91, %92, %93, %94, %95, "
      "%96, %97, %98, %99, %100, %101, %102, %103, "
      "%104, %105, %106, %107, %108, %109, %110, %111, "
      "%112, %113, %114, %115, %116, %117, %118, %119, "
      "%120, %121, %122, %123, %124, %125, %126, %127}, "
      "%128, %129, p, 1, 1, 0, 0;\n"
      "}\n"
      : ACC32(0), ACC32(32), ACC32(64), ACC32(96)
      : "l"(a), "l"(b), "r"(accumulate)
      : "memory");
}

// A warp writes columns [64 * C, 64 * C + 64) of its 16 rows through a 2 KiB swizzled buffer.
template <int C, bool Wait>
__device__ __forceinline__ void store_chunk(const uint32_t (&packed)[64], uint32_t buffers,
                                            const CUtensorMap* map, int row, int column, int lane) {
  const uint32_t buffer = buffers + (C & 1) * 2048;
  if constexpr (Wait) {
    asm volatile("cp.async.bulk.wait_group.read 1;" ::: "memory");
    __syncwarp();
  }
  const uint32_t mine = buffer + (lane & 15) * 128 + (((lane >> 4) ^ (lane & 7)) << 4);
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const uint32_t address = mine ^ uint32_t(32 * i);
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(address),
                 "r"(packed[16 * C + 4 * i]), "r"(packed[16 * C + 4 * i + 1]),
                 "r"(packed[16 * C + 4 * i + 2]), "r"(packed[16 * C + 4 * i + 3])
                 : "memory");
  }
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  __syncwarp();
  if (lane == 0) {
    const uint64_t policy = kEvictFirst ? 0x12F0000000000000ull : 0x1000000000000000ull;
    asm volatile(
        "cp.async.bulk.tensor.2d.global.shared::cta.bulk_group.L2::cache_hint"
        " [%0, {%2, %3}], [%1], %4;" ::"l"(map),
        "r"(buffer), "r"(column + 64 * C), "r"(row), "l"(policy)
        : "memory");
    asm volatile("cp.async.bulk.commit_group;" ::: "memory");
  }
  __syncwarp();
}

__device__ __forceinline__ void tile_origin(int tile, int& row, int& column) {
  const int group = tile / (kGroup * 16);
  const int inside = tile % (kGroup * 16);
  const int n = inside / kGroup;
  row = 256 * (group * kGroup + inside % kGroup);
  column = 256 * ((group & 1) ? 15 - n : n);
}

__global__ void __cluster_dims__(2, 1, 1) __launch_bounds__(384, 1)
    multiply(const __grid_constant__ CUtensorMap map_x, const __grid_constant__ CUtensorMap map_w,
             const __grid_constant__ CUtensorMap map_y) {
  extern __shared__ unsigned char shared_raw[];
  const uint32_t base = (uint32_t(__cvta_generic_to_shared(shared_raw)) + 1023u) & ~1023u;
  const uint32_t full = base + kBarOffset;
  const uint32_t empty = full + 8 * kStages;
  const int warp = __shfl_sync(0xffffffffu, int(threadIdx.x >> 5), 0);
  const int lane = threadIdx.x & 31;
  const int rank = blockIdx.x & 1;
  const int cluster = blockIdx.x >> 1;

  if (threadIdx.x == 32) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(&map_x) : "memory");
    asm volatile("prefetch.tensormap [%0];" ::"l"(&map_w) : "memory");
    asm volatile("prefetch.tensormap [%0];" ::"l"(&map_y) : "memory");
  }
  if (threadIdx.x == 0) {
#pragma unroll
    for (int s = 0; s < kStages; ++s) {
      bar_init(full + 8 * s, 1);
      bar_init(empty + 8 * s, 16);  // 8 consumer warps in each of 2 blocks
    }
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  }
  __syncthreads();
  asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
  asm volatile("barrier.cluster.wait;" ::: "memory");

  if (warp < 4) {
    // Producer.
    asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (warp == 0 && lane == 0) {
      int wave = 0;
#pragma unroll 1
      for (int tile = cluster; tile < kTiles; tile += kClusters, ++wave) {
        int row, column;
        tile_origin(tile, row, column);
        row += 128 * rank;
        column += 128 * rank;
        const bool backwards = kReverse != 0 && (wave & 1) != 0;
#pragma unroll 1
        for (int step = 0; step < kSteps; ++step) {
          // A tile is an even number of trips round the ring, so parities restart with each tile.
          const int s = step & 3;
          const int k = 64 * (backwards ? kSteps - 1 - step : step);
          const uint32_t stage = base + s * kStageBytes;
          bar_wait(empty + 8 * s, ((step >> 2) & 1) ^ 1);
          bar_expect(full + 8 * s, kStageBytes);
          load_tile_multicast(stage + kABytes + rank * (kBBytes / 2), &map_w, k, column,
                              full + 8 * s);
          load_tile(stage, &map_x, k, row, full + 8 * s);
        }
      }
    }
    __syncwarp();
    asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
    asm volatile("barrier.cluster.wait;" ::: "memory");
  } else {
    // Consumers: each warpgroup owns 64 x 256.
    asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
    const int consumer = warp - 4;
    const int half = consumer >> 2;
    const uint32_t buffers = base + kOutOffset + consumer * 4096;

    float sums[128];
    uint32_t packed[64];
#pragma unroll
    for (int i = 0; i < 128; ++i) sums[i] = 0.f;
#pragma unroll
    for (int i = 0; i < 64; ++i) packed[i] = 0u;
    int out_row = 0, out_column = 0;

#pragma unroll 1
    for (int tile = cluster; tile < kTiles; tile += kClusters) {
      const bool last = tile + kClusters >= kTiles;
      // Nothing refills the final four stages, so they are not released.
      const int releases = last ? kSteps - kStages : kSteps;
      // The step at which the previous tile starts to drain; never, for the first tile.
      const int drain = tile == cluster ? 2 * kSteps : half * (kSpread / 2);

#pragma unroll 1
      for (int step = 0; step < kSteps; ++step) {
        const int s = step & 3;
        const uint32_t stage = base + s * kStageBytes;
        const uint64_t a = descriptor(stage + half * (kABytes / 2));
        const uint64_t b = descriptor(stage + kABytes);
        bar_wait(full + 8 * s, (step >> 2) & 1);
        asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
        mma_256(sums, a, b, step);
        mma_256(sums, a + 2, b + 2, 1);
        mma_256(sums, a + 4, b + 4, 1);
        mma_256(sums, a + 6, b + 6, 1);
        asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
        asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
        bar_arrive_cluster(empty + 8 * ((step + 3) & 3), lane & 1,
                           lane < 2 && step > 0 && step <= releases);

        if constexpr (kSpread > 0) {
          const int since = step - drain;
          if ((since & (kSpread - 1)) == 0) {
            if (since == 0) {
              store_chunk<0, true>(packed, buffers, &map_y, out_row, out_column, lane);
            } else if (since == kSpread) {
              store_chunk<1, true>(packed, buffers, &map_y, out_row, out_column, lane);
            } else if (since == 2 * kSpread) {
              store_chunk<2, true>(packed, buffers, &map_y, out_row, out_column, lane);
            } else if (since == 3 * kSpread) {
              store_chunk<3, true>(packed, buffers, &map_y, out_row, out_column, lane);
            }
          }
        }
      }

      tile_origin(tile, out_row, out_column);
      out_row += 128 * rank + 16 * consumer;

      asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
      bar_arrive_cluster(empty + 8 * (kStages - 1), lane & 1, lane < 2 && !last);
#pragma unroll
      for (int i = 0; i < 128; ++i) asm volatile("" : "+f"(sums[i])::"memory");
#pragma unroll
      for (int i = 0; i < 64; ++i)
        asm volatile("cvt.rn.bf16x2.f32 %0, %1, %2;"
                     : "=r"(packed[i])
                     : "f"(sums[2 * i + 1]), "f"(sums[2 * i]));

      if constexpr (kSpread == 0) {
        if (!last) {
          store_chunk<0, true>(packed, buffers, &map_y, out_row, out_column, lane);
          store_chunk<1, true>(packed, buffers, &map_y, out_row, out_column, lane);
          store_chunk<2, true>(packed, buffers, &map_y, out_row, out_column, lane);
          store_chunk<3, true>(packed, buffers, &map_y, out_row, out_column, lane);
        }
      }
    }

    // The last tile: its second half goes through the ring, which is idle by then.
    asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
    store_chunk<0, true>(packed, buffers, &map_y, out_row, out_column, lane);
    store_chunk<1, true>(packed, buffers, &map_y, out_row, out_column, lane);
    asm volatile("bar.sync 1, 256;" ::: "memory");
    const uint32_t spare = base + consumer * 4096;
    store_chunk<2, false>(packed, spare, &map_y, out_row, out_column, lane);
    store_chunk<3, false>(packed, spare, &map_y, out_row, out_column, lane);
    asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
    __syncwarp();
    asm volatile("barrier.cluster.wait;" ::: "memory");
  }
}

static CUtensorMap tile_map(const void* base, uint32_t tile_rows, int promotion) {
  CUtensorMap map;
  const cuuint64_t sizes[] = {kSize, kSize};
  const cuuint64_t pitches[] = {kSize * 2};
  const cuuint32_t box[] = {64, tile_rows}, steps[] = {1, 1};
  if (cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 2, const_cast<void*>(base),
                             sizes, pitches, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                             CU_TENSOR_MAP_SWIZZLE_128B,
                             static_cast<CUtensorMapL2promotion>(promotion),
                             CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) != CUDA_SUCCESS)
    abort();
  return map;
}

extern "C" void run(const __nv_bfloat16* x, const __nv_bfloat16* weight, __nv_bfloat16* y,
                    cudaStream_t stream) {
  cudaFuncSetAttribute(multiply, cudaFuncAttributeMaxDynamicSharedMemorySize, kSharedBytes);
  const CUtensorMap map_x = tile_map(x, 128, kPromotion);
  const CUtensorMap map_w = tile_map(weight, 128, kPromotion);
  const CUtensorMap map_y = tile_map(y, 16, 0);
  multiply<<<2 * kClusters, 384, kSharedBytes, stream>>>(map_x, map_w, map_y);
}
