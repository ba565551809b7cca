// Model-written. MiniLM's feed-forward half: two products on packed weights, with GELU in the
// first one's epilogue, and then the residual and the norm.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>

namespace {

#ifdef __AVX512F__
constexpr int kLanes = 16;
constexpr int kVectors = 4;
#else
constexpr int kLanes = 8;
constexpr int kVectors = 2;
#endif
constexpr int kWidth = 384;
constexpr int kInner = 1536;
constexpr int kRows = 6;
constexpr int kColumns = kLanes * kVectors;
constexpr int kBlock = 22 * kRows;

using Floats = float __attribute__((vector_size(4 * kLanes), aligned(4)));

alignas(64) float up[kWidth * kInner];
alignas(64) float down[kWidth * kInner];
alignas(64) float input[kBlock * kWidth];
alignas(64) float hidden[kBlock * kInner];
alignas(64) float output[kBlock * kWidth];

/// With Abramowitz and Stegun's 7.1.28 for erf, which is off by at most 3e-7.
Floats gelu(Floats x) {
  const Floats z = (x < 0 ? -x : x) * 0.70710678F;
  Floats p = (z * 0.0000430638F) + 0.0002765672F;
  for (const float c : {0.0001520143F, 0.0092705272F, 0.0422820123F, 0.0705230784F, 1.0F})
    p = (p * z) + c;
  p = 1.0F / p;
  for (int i = 0; i < 4; ++i) p *= p;
  return x * (x < 0 ? 0.5F * p : 1.0F - (0.5F * p));
}

void pack(const float* weight, float* packed, int columns, int depth) {
  for (int column = 0; column < columns; ++column) {
    float* panel = packed + (column / kColumns * kColumns * depth) + (column % kColumns);
    for (int k = 0; k < depth; ++k) panel[k * kColumns] = weight[(column * depth) + k];
  }
}

template <int Columns, int Depth, bool Activates>
void multiply(const float* a, const float* packed, const float* bias, float* c, int rows) {
  for (int column = 0; column < Columns; column += kColumns) {
    const auto* panel = reinterpret_cast<const Floats*>(packed + (column * Depth));
    for (int row = 0; row < rows; row += kRows) {
      Floats sums[kRows][kVectors] = {};
      for (int k = 0; k < Depth; ++k) {
#pragma GCC unroll 6
        for (int i = 0; i < kRows; ++i) {
          const float value = a[((row + i) * Depth) + k];
#pragma GCC unroll 4
          for (int j = 0; j < kVectors; ++j) sums[i][j] += value * panel[(k * kVectors) + j];
        }
      }
#pragma GCC unroll 6
      for (int i = 0; i < kRows; ++i) {
#pragma GCC unroll 4
        for (int j = 0; j < kVectors; ++j) {
          const Floats sum = sums[i][j] + reinterpret_cast<const Floats*>(bias + column)[j];
          reinterpret_cast<Floats*>(c + ((row + i) * Columns) + column)[j] =
              Activates ? gelu(sum) : sum;
        }
      }
    }
  }
}

void normalise(const float* x, float* sums, const float* weight, const float* bias, float* y) {
  float mean = 0;
  float squares = 0;
#pragma omp simd reduction(+ : mean)
  for (int i = 0; i < kWidth; ++i) mean += sums[i] += x[i];
  mean /= kWidth;
#pragma omp simd reduction(+ : squares)
  for (int i = 0; i < kWidth; ++i) squares += (sums[i] - mean) * (sums[i] - mean);
  const float scale = 1 / std::sqrt((squares / kWidth) + 1e-12F);
  for (int i = 0; i < kWidth; ++i) y[i] = ((sums[i] - mean) * scale * weight[i]) + bias[i];
}

}  // namespace

extern "C" void prepare(const float*, const float* up_weight, const float*,
                        const float* down_weight, const float*, const float*, const float*, float*,
                        int64_t, int64_t) {
  pack(up_weight, up, kInner, kWidth);
  pack(down_weight, down, kWidth, kInner);
}

extern "C" void run(const float* x, const float*, const float* up_bias, const float*,
                    const float* down_bias, const float* norm_weight, const float* norm_bias,
                    float* y, int64_t n0, int64_t n1) {
  for (int64_t first = 0; first < n0 * n1; first += kBlock) {
    const int rows = static_cast<int>(std::min<int64_t>(kBlock, (n0 * n1) - first));
    std::memcpy(input, x + (first * kWidth), sizeof(float) * rows * kWidth);
    multiply<kInner, kWidth, true>(input, up, up_bias, hidden, rows);
    multiply<kWidth, kInner, false>(hidden, down, down_bias, output, rows);
    for (int row = 0; row < rows; ++row) {
      normalise(input + (row * kWidth), output + (row * kWidth), norm_weight, norm_bias,
                y + ((first + row) * kWidth));
    }
  }
}
