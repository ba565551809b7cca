#include "numbers.h"

constexpr int kThreads = 64;

__global__ void gather(const bf16* table, const int32_t* indices, const int32_t* lengths, bf16* y,
                       int64_t slots, int64_t dim) {
  __shared__ int32_t words[kThreads];
  const int thread = threadIdx.x;
  const int64_t bag = blockIdx.x;
  const int64_t col = blockIdx.y * kThreads + thread;
  const int64_t length = lengths[bag];
  float sum = 0;
  for (int64_t first = 0; first < length; first += kThreads) {
    const int64_t count = lesser(kThreads, length - first);
    if (thread < count) words[thread] = indices[bag * slots + first + thread];
    __syncthreads();
    for (int64_t i = 0; i < count; ++i) {
      const float value = col < dim ? widen(table[words[i] * dim + col]) : 0.0f;
      sum += value;
    }
    __syncthreads();
  }
  const float mean = length > 0 ? sum / length : 0.0f;
  if (col < dim) y[bag * dim + col] = to_bf16(mean);
}

extern "C" void run(const bf16* table, const int32_t* indices, const int32_t* lengths, bf16* y,
                    int64_t bags, int64_t slots, int64_t dim, cudaStream_t stream) {
  const int64_t chunks = (dim + kThreads - 1) / kThreads;
  gather<<<dim3(bags, chunks), kThreads, 0, stream>>>(table, indices, lengths, y, slots, dim);
}
