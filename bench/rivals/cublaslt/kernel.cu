// cuBLASLt, autotuned: y = x @ weight.T in bfloat16, summed in float32. The first call on a shape
// times every algorithm that the heuristic offers, with a cold L2, and keeps the fastest.
//
// A task whose sizes are constants does not pass them. Define FIXED_M, FIXED_N and FIXED_K.

#include <cublasLt.h>
#include <cuda_bf16.h>
#include <cuda_runtime.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

constexpr size_t kWorkspaceBytes = size_t{256} << 20;
// Larger than any L2. Filling it also takes long enough for the host to queue the product behind
// it.
constexpr size_t kFlushBytes = size_t{512} << 20;
constexpr int kMostAlgorithms = 256;
constexpr int kTrials = 15;

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error{cudaGetErrorString(status)};
}

void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw std::runtime_error{std::string{"cuBLASLt: "} + cublasLtGetStatusString(status)};
}

/// It lasts as long as the process, as do the plans.
struct Library {
  cublasLtHandle_t handle;
  void* workspace;
  void* flushed;
  cudaEvent_t start, stop;

  Library() {
    check(cublasLtCreate(&handle));
    check(cudaMalloc(&workspace, kWorkspaceBytes));
    check(cudaMalloc(&flushed, kFlushBytes));
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&stop));
  }
};

struct Operands {
  const __nv_bfloat16* x;
  const __nv_bfloat16* weight;
  __nv_bfloat16* y;
  cudaStream_t stream;
};

/// The library is column-major, so it computes y transposed, from weight and then x.
class Plan {
 public:
  Plan(const Library& library, int64_t m, int64_t n, int64_t k, const Operands& operands)
      : library_{library} {
    const cublasOperation_t transposed = CUBLAS_OP_T;
    check(cublasLtMatmulDescCreate(&product_, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    check(cublasLtMatmulDescSetAttribute(product_, CUBLASLT_MATMUL_DESC_TRANSA, &transposed,
                                         sizeof transposed));
    check(cublasLtMatrixLayoutCreate(&weight_, CUDA_R_16BF, k, n, k));
    check(cublasLtMatrixLayoutCreate(&x_, CUDA_R_16BF, k, m, k));
    check(cublasLtMatrixLayoutCreate(&y_, CUDA_R_16BF, n, m, n));
    best_ = fastest(offered(), operands);
  }

  void run(const Operands& operands) const { check(multiply(best_, operands)); }

 private:
  // The library's struct has no name, and a vector of it crashes nvcc 13.0.
  struct Algorithm : cublasLtMatmulAlgo_t {};
  using Algorithms = std::vector<Algorithm>;

  cublasStatus_t multiply(const cublasLtMatmulAlgo_t& algorithm, const Operands& operands) const {
    const float one = 1;
    const float zero = 0;
    return cublasLtMatmul(library_.handle, product_, &one, operands.weight, weight_, operands.x, x_,
                          &zero, operands.y, y_, operands.y, y_, &algorithm, library_.workspace,
                          kWorkspaceBytes, operands.stream);
  }

  Algorithms offered() const {
    // The other schemes round the parts of a split sum to bfloat16.
    const uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
    cublasLtMatmulPreference_t preference;
    check(cublasLtMatmulPreferenceCreate(&preference));
    check(cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                               &kWorkspaceBytes, sizeof kWorkspaceBytes));
    check(cublasLtMatmulPreferenceSetAttribute(
        preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &reductions, sizeof reductions));
    cublasLtMatmulHeuristicResult_t results[kMostAlgorithms];
    int count = 0;
    check(cublasLtMatmulAlgoGetHeuristic(library_.handle, product_, weight_, x_, y_, y_, preference,
                                         kMostAlgorithms, results, &count));
    check(cublasLtMatmulPreferenceDestroy(preference));
    Algorithms algorithms;
    for (int i = 0; i < count; ++i) {
      if (results[i].state == CUBLAS_STATUS_SUCCESS) algorithms.push_back({results[i].algo});
    }
    return algorithms;
  }

  float milliseconds(const cublasLtMatmulAlgo_t& algorithm, const Operands& operands) const {
    check(cudaMemsetAsync(library_.flushed, 0, kFlushBytes, operands.stream));
    check(cudaEventRecord(library_.start, operands.stream));
    check(multiply(algorithm, operands));
    check(cudaEventRecord(library_.stop, operands.stream));
    check(cudaEventSynchronize(library_.stop));
    float elapsed = 0;
    check(cudaEventElapsedTime(&elapsed, library_.start, library_.stop));
    return elapsed;
  }

  cublasLtMatmulAlgo_t fastest(Algorithms algorithms, const Operands& operands) const {
    // This also loads each one's code.
    std::erase_if(algorithms, [&](const cublasLtMatmulAlgo_t& algorithm) {
      return multiply(algorithm, operands) != CUBLAS_STATUS_SUCCESS;
    });
    cudaGetLastError();  // A refused launch is no fault of the one that is kept.
    if (algorithms.empty()) throw std::runtime_error{"cuBLASLt has no algorithm for this shape"};

    // They take turns, so that a drift of the clock favours none.
    std::vector<std::array<float, kTrials>> times(algorithms.size());
    for (int trial = 0; trial < kTrials; ++trial) {
      for (size_t i = 0; i < algorithms.size(); ++i)
        times[i][trial] = milliseconds(algorithms[i], operands);
    }
    std::vector<float> medians;
    for (auto& each : times) {
      std::sort(each.begin(), each.end());
      medians.push_back(each[kTrials / 2]);
    }
    return algorithms[std::min_element(medians.begin(), medians.end()) - medians.begin()];
  }

  const Library& library_;
  cublasLtMatmulDesc_t product_;
  cublasLtMatrixLayout_t weight_, x_, y_;
  cublasLtMatmulAlgo_t best_;
};

void multiply(int64_t m, int64_t n, int64_t k, const Operands& operands) {
  static const Library library;
  static std::map<std::array<int64_t, 3>, Plan> plans;
  plans.try_emplace({m, n, k}, library, m, n, k, operands).first->second.run(operands);
}

}  // namespace

#ifdef FIXED_M
extern "C" void run(const __nv_bfloat16* x, const __nv_bfloat16* weight, __nv_bfloat16* y,
                    cudaStream_t stream) {
  multiply(FIXED_M, FIXED_N, FIXED_K, {x, weight, y, stream});
}
#else
extern "C" void run(const __nv_bfloat16* x, const __nv_bfloat16* weight, __nv_bfloat16* y,
                    int64_t m, int64_t n, int64_t k, cudaStream_t stream) {
  multiply(m, n, k, {x, weight, y, stream});
}
#endif
