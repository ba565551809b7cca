// For examples/cpu-matmul: packed panels of b, and a tile of c that stays in vector registers.

#include <algorithm>
#include <cstdint>
#include <cstring>

using Vector = float __attribute__((vector_size(32), aligned(4)));

constexpr int kLanes = 8;
constexpr int kRows = 6;
constexpr int kVectors = 2;
constexpr int kColumns = kLanes * kVectors;
constexpr int kDepth = 256;

alignas(64) static float panel[kDepth][kColumns];

static void pack(const float* b, int64_t n, int64_t depth, int64_t columns) {
  for (int64_t p = 0; p < depth; ++p) {
    std::memcpy(panel[p], b + p * n, columns * sizeof(float));
    std::fill(panel[p] + columns, panel[p] + kColumns, 0.0F);
  }
}

static void multiply_tile(const float* a, float* c, int64_t n, int64_t k, int64_t rows,
                          int64_t columns, int64_t depth) {
  const float* row[kRows];
  for (int i = 0; i < kRows; ++i) row[i] = a + std::min<int64_t>(i, rows - 1) * k;
  Vector sums[kRows][kVectors] = {};
  for (int64_t p = 0; p < depth; ++p) {
    const auto* line = reinterpret_cast<const Vector*>(panel[p]);
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i) {
      for (int j = 0; j < kVectors; ++j) sums[i][j] += row[i][p] * line[j];
    }
  }
  alignas(64) float tile[kRows][kColumns];
  std::memcpy(tile, sums, sizeof tile);
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) c[i * n + j] += tile[i][j];
  }
}

extern "C" void run(const float* a, const float* b, float* c, int64_t m, int64_t n, int64_t k) {
  std::fill(c, c + m * n, 0.0F);
  for (int64_t j = 0; j < n; j += kColumns) {
    const int64_t columns = std::min<int64_t>(kColumns, n - j);
    for (int64_t p = 0; p < k; p += kDepth) {
      const int64_t depth = std::min<int64_t>(kDepth, k - p);
      pack(b + p * n + j, n, depth, columns);
      for (int64_t i = 0; i < m; i += kRows) {
        multiply_tile(a + i * k + p, c + i * n + j, n, k, std::min<int64_t>(kRows, m - i), columns,
                      depth);
      }
    }
  }
}
