// A warp multiplies a 32 x 32 tile on the tensor cores, straight from global memory.

#include <cuda_bf16.h>
#include <cuda_runtime.h>
#include <mma.h>

using namespace nvcuda::wmma;

constexpr int kSize = 4096;

__global__ void multiply(const __nv_bfloat16* x, const __nv_bfloat16* weight, __nv_bfloat16* y) {
  __shared__ __align__(32) float tile[32][32];
  const int row = 32 * blockIdx.y;
  const int column = 32 * blockIdx.x;
  fragment<matrix_a, 16, 16, 16, __nv_bfloat16, row_major> a[2];
  fragment<matrix_b, 16, 16, 16, __nv_bfloat16, col_major> b[2];
  fragment<accumulator, 16, 16, 16, float> sums[4];
  for (auto& sum : sums) fill_fragment(sum, 0.f);
  for (int k = 0; k < kSize; k += 16) {
    for (int i = 0; i < 2; ++i) {
      load_matrix_sync(a[i], x + (row + 16 * i) * kSize + k, kSize);
      load_matrix_sync(b[i], weight + (column + 16 * i) * kSize + k, kSize);
    }
    for (int i = 0; i < 4; ++i) mma_sync(sums[i], a[i / 2], b[i % 2], sums[i]);
  }
  for (int i = 0; i < 4; ++i)
    store_matrix_sync(&tile[16 * (i / 2)][16 * (i % 2)], sums[i], 32, mem_row_major);
  __syncwarp();
  for (int i = 0; i < 32; ++i) y[(row + i) * kSize + column + threadIdx.x] = tile[i][threadIdx.x];
}

extern "C" void run(const __nv_bfloat16* x, const __nv_bfloat16* weight, __nv_bfloat16* y,
                    cudaStream_t stream) {
  multiply<<<dim3(kSize / 32, kSize / 32), 32, 0, stream>>>(x, weight, y);
}
