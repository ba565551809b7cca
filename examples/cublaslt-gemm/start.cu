// cuBLASLt, with a knob for each of the nine attributes that make up one of its algorithms.
// Each is -1 to keep what the heuristic chose. Where the library refuses them together for some
// shape, that shape gets those that it takes one after another.

#include <cublasLt.h>
#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <array>
#include <cstdint>
#include <map>
#include <stdexcept>
#include <vector>

// clang-format off
constexpr int kHeuristic = 0;   // knob: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15
// These are positions in the lists that the library gives, and wrap round.
constexpr int kAlgorithm = -1;  // knob: -1 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31
constexpr int kTile = -1;       // knob: -1 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31
constexpr int kTilePage = 0;    // knob: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19
constexpr int kStages = -1;     // knob: -1 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23
constexpr int kCustom = -1;     // knob: -1 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31
// These are the attributes' own values.
constexpr int kCluster = -1;    // knob: -1 0 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51
constexpr int kInner = -1;      // knob: -1 0 1 2 3 4
constexpr int kSplitK = -1;     // knob: -1 1 2 3 4 5 6 8 12 16 32
constexpr int kReduction = -1;  // knob: -1 0 1 2 4
constexpr int kSwizzle = -1;    // knob: -1 0 1
// require: kTile >= 0 || kTilePage == 0
// clang-format on

constexpr size_t kWorkspaceBytes = 128 << 20;
constexpr cudaDataType kType = CUDA_R_16BF;

cublasLtHandle_t library;
void* workspace;
cudaStream_t recorder;

template <typename Value>
void set(cublasLtMatmulAlgo_t& algo, cublasLtMatmulAlgoConfigAttributes_t attribute, int choice) {
  const Value value = choice;
  if (choice >= 0) cublasLtMatmulAlgoConfigSetAttribute(&algo, attribute, &value, sizeof value);
}

std::vector<int> supported(const cublasLtMatmulAlgo_t& algo,
                           cublasLtMatmulAlgoCapAttributes_t what) {
  size_t bytes = 0;
  cublasLtMatmulAlgoCapGetAttribute(&algo, what, nullptr, 0, &bytes);
  std::vector<int> values(bytes / sizeof(int));
  if (bytes > 0) cublasLtMatmulAlgoCapGetAttribute(&algo, what, values.data(), bytes, &bytes);
  return values;
}

int pick(const std::vector<int>& values, int position) {
  return position < 0 || values.empty() ? -1 : values[position % values.size()];
}

void (*const kChanges[])(cublasLtMatmulAlgo_t&) = {
    [](cublasLtMatmulAlgo_t& algo) {
      const std::vector<int> most = supported(algo, CUBLASLT_ALGO_CAP_CUSTOM_OPTION_MAX);
      set<uint32_t>(algo, CUBLASLT_ALGO_CONFIG_CUSTOM_OPTION,
                    kCustom < 0 || most.empty() ? -1 : kCustom % (most[0] + 1));
    },
    [](cublasLtMatmulAlgo_t& algo) {
      set<uint32_t>(algo, CUBLASLT_ALGO_CONFIG_STAGES_ID,
                    pick(supported(algo, CUBLASLT_ALGO_CAP_STAGES_IDS), kStages));
    },
    [](cublasLtMatmulAlgo_t& algo) {
      set<uint16_t>(algo, CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID, kCluster);
    },
    [](cublasLtMatmulAlgo_t& algo) {
      set<uint16_t>(algo, CUBLASLT_ALGO_CONFIG_INNER_SHAPE_ID, kInner);
    },
    [](cublasLtMatmulAlgo_t& algo) {
      set<int32_t>(algo, CUBLASLT_ALGO_CONFIG_SPLITK_NUM, kSplitK);
      set<uint32_t>(algo, CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME, kReduction);
    },
    [](cublasLtMatmulAlgo_t& algo) {
      set<uint32_t>(algo, CUBLASLT_ALGO_CONFIG_CTA_SWIZZLING, kSwizzle);
    },
};

/// The library is column-major, so it computes y transposed, from weight and then x.
struct Plan {
  cublasLtMatmulDesc_t product;
  cublasLtMatrixLayout_t weight, x, y;
  cublasLtMatmulAlgo_t algo;
  cudaGraphExec_t launches = nullptr;

  Plan(int64_t m, int64_t n, int64_t k) {
    const cublasOperation_t transposed = CUBLAS_OP_T;
    cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F);
    cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_TRANSA, &transposed,
                                   sizeof transposed);
    cublasLtMatrixLayoutCreate(&weight, kType, k, n, k);
    cublasLtMatrixLayoutCreate(&x, kType, k, m, k);
    cublasLtMatrixLayoutCreate(&y, kType, n, m, n);
    algo = suggested();
    apply_knobs();
  }

  cublasLtMatmulAlgo_t suggested() const {
    cublasLtMatmulPreference_t wishes;
    cublasLtMatmulPreferenceCreate(&wishes);
    cublasLtMatmulPreferenceSetAttribute(wishes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                         &kWorkspaceBytes, sizeof kWorkspaceBytes);
    cublasLtMatmulHeuristicResult_t results[kHeuristic + 1];
    int count = 0;
    cublasLtMatmulAlgoGetHeuristic(library, product, weight, x, y, y, wishes, kHeuristic + 1,
                                   results, &count);
    if (count == 0) throw std::runtime_error{"cuBLASLt has no algorithm for this shape"};
    return results[count - 1].algo;
  }

  bool is_allowed(const cublasLtMatmulAlgo_t& choice) const {
    cublasLtMatmulHeuristicResult_t needs;
    return cublasLtMatmulAlgoCheck(library, product, weight, x, y, y, &choice, &needs) ==
               CUBLAS_STATUS_SUCCESS &&
           needs.workspaceSize <= kWorkspaceBytes;
  }

  /// Most tiles suit only some of the other settings, so the first that does is taken.
  bool adopt(cublasLtMatmulAlgo_t choice, bool with_tile) {
    const std::vector<int> tiles = supported(choice, CUBLASLT_ALGO_CAP_TILE_IDS);
    for (size_t step = 0; step <= (with_tile ? tiles.size() : 0); ++step) {
      set<uint32_t>(choice, CUBLASLT_ALGO_CONFIG_TILE_ID,
                    with_tile ? pick(tiles, 32 * kTilePage + kTile + step) : -1);
      if (!is_allowed(choice)) continue;
      algo = choice;
      return true;
    }
    return false;
  }

  void apply_knobs() {
    cublasLtMatmulAlgo_t whole = algo;
    if (kAlgorithm >= 0) {
      std::vector<int> ids(256);
      int count = 0;
      cublasLtMatmulAlgoGetIds(library, CUBLAS_COMPUTE_32F, CUDA_R_32F, kType, kType, kType, kType,
                               ids.size(), ids.data(), &count);
      ids.resize(count);
      cublasLtMatmulAlgoInit(library, CUBLAS_COMPUTE_32F, CUDA_R_32F, kType, kType, kType, kType,
                             pick(ids, kAlgorithm), &whole);
    }
    for (const auto change : kChanges) change(whole);
    if (adopt(whole, kTile >= 0)) return;

    adopt(algo, kTile >= 0);
    for (const auto change : kChanges) {
      cublasLtMatmulAlgo_t choice = algo;
      change(choice);
      adopt(choice, false);
    }
  }
};

extern "C" void run(const __nv_bfloat16* x, const __nv_bfloat16* weight, __nv_bfloat16* y,
                    int64_t m, int64_t n, int64_t k, cudaStream_t stream) {
  if (library == nullptr) {
    cublasLtCreate(&library);
    cudaMalloc(&workspace, kWorkspaceBytes);
    cudaStreamCreateWithFlags(&recorder, cudaStreamNonBlocking);
  }
  static std::map<std::array<int64_t, 3>, Plan> plans;
  Plan& plan = plans.try_emplace({m, n, k}, m, n, k).first->second;
  const float one = 1;
  const float zero = 0;
  const auto multiply = [&](cudaStream_t on) {
    return cublasLtMatmul(library, plan.product, &one, weight, plan.weight, x, plan.x, &zero, y,
                          plan.y, y, plan.y, &plan.algo, workspace, kWorkspaceBytes, on);
  };
  const auto require_success = [](cublasStatus_t status) {
    if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error{cublasLtGetStatusString(status)};
  };
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  cudaStreamIsCapturing(stream, &capture);
  if (capture != cudaStreamCaptureStatusNone) return require_success(multiply(stream));

  // A split algorithm launches twice. In a graph, the second launch does not wait for the host.
  // The caller's stream may be the default one, which cannot record a graph.
  cudaStreamBeginCapture(recorder, cudaStreamCaptureModeRelaxed);
  const cublasStatus_t status = multiply(recorder);
  cudaGraph_t graph;
  cudaStreamEndCapture(recorder, &graph);
  require_success(status);
  cudaGraphExecUpdateResultInfo update;
  if (plan.launches == nullptr ||
      cudaGraphExecUpdate(plan.launches, graph, &update) != cudaSuccess) {
    cudaGetLastError();
    cudaGraphInstantiate(&plan.launches, graph);
  }
  cudaGraphDestroy(graph);
  cudaGraphLaunch(plan.launches, stream);
}
