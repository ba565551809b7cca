// Packs a panel of b that stays in cache, then sweeps a register tile of c down it.
#include <cstdint>

constexpr int kRows = 4;     // knob: 1 2 3 4 6 8
constexpr int kVectors = 2;  // knob: 1 2 3 4
constexpr int kLanes = 8;    // knob: 4 8 16
constexpr int kDepth = 64;   // knob: 32 64 128 256
// require: kRows * kVectors <= 24

constexpr int kColumns = kVectors * kLanes;

using Vector [[gnu::vector_size(4 * kLanes), gnu::aligned(4), gnu::may_alias]] = float;
using Panel = float[kDepth][kColumns];

static int64_t lesser(int64_t x, int64_t y) { return x < y ? x : y; }

// Pads with zeros, so that a tile at the right edge can be computed in full.
static void pack(const float* b, int64_t n, int64_t depth, int columns, Panel& panel) {
  for (int64_t p = 0; p < depth; ++p) {
#pragma omp simd
    for (int j = 0; j < kColumns; ++j) panel[p][j] = j < columns ? b[p * n + j] : 0.0f;
  }
}

// A tile at the bottom edge repeats its last row, and stores only what exists.
static void tile(const float* a, int64_t k, const Panel& panel, int64_t depth, float* c, int64_t n,
                 int rows, int columns, bool first) {
  Vector sums[kRows][kVectors] = {};
  for (int64_t p = 0; p < depth; ++p) {
    const Vector* b = reinterpret_cast<const Vector*>(panel[p]);
    for (int i = 0; i < kRows; ++i) {
      const float factor = a[lesser(i, rows - 1) * k + p];
      for (int v = 0; v < kVectors; ++v) sums[i][v] += factor * b[v];
    }
  }
  float block[kRows][kColumns];
  for (int i = 0; i < kRows; ++i) {
    for (int v = 0; v < kVectors; ++v) reinterpret_cast<Vector*>(block[i])[v] = sums[i][v];
  }
  for (int i = 0; i < rows; ++i, c += n) {
#pragma omp simd
    for (int j = 0; j < columns; ++j) c[j] = first ? block[i][j] : c[j] + block[i][j];
  }
}

extern "C" void run(const float* a, const float* b, float* c, int64_t m, int64_t n, int64_t k) {
  alignas(64) Panel panel;
  for (int64_t j = 0; j < n; j += kColumns) {
    const int columns = lesser(kColumns, n - j);
    for (int64_t p = 0; p < k; p += kDepth) {
      const int64_t depth = lesser(kDepth, k - p);
      pack(b + p * n + j, n, depth, columns, panel);
      for (int64_t i = 0; i < m; i += kRows) {
        const int rows = lesser(kRows, m - i);
        tile(a + i * k + p, k, panel, depth, c + i * n + j, n, rows, columns, p == 0);
      }
    }
  }
}
