#include "fitness/cuda/ceilings.h"

#include <dlfcn.h>
#include <library_types.h>

#include <algorithm>

#include "fitness/cuda/driver.h"
#include "fitness/cuda/kernels.h"
#include "fitness/judge/layout.h"
#include "support/clock.h"
#include "tasks/shapes/workload.h"

namespace cultivar::cuda {
namespace {

constexpr int kTries = 4;
constexpr int kLaunchesPerTry = 4;

template <typename Launch>
Seconds quickest(const Launch& launch) {
  Seconds best{INFINITY};
  for (int i = 0; i < kTries; ++i) {
    const Instant start = now();
    for (int j = 0; j < kLaunchesPerTry; ++j) launch();
    check(cudaDeviceSynchronize(), "measuring a ceiling");
    best = std::min(best, (now() - start) / kLaunchesPerTry);
  }
  return best;
}

/// The little of cuBLAS that is needed. It is loaded late, so a host may go without.
struct Blas {
  enum Compute { kFloat = 68, kDouble = 70 };

  void* library = open();
  int (*create)(void**) = find<decltype(create)>("cublasCreate_v2");
  int (*destroy)(void*) = find<decltype(destroy)>("cublasDestroy_v2");
  int (*multiply)(void*, int, int, int, int, int, const void*, const void*, cudaDataType, int,
                  const void*, cudaDataType, int, const void*, void*, cudaDataType, int, Compute,
                  int) = find<decltype(multiply)>("cublasGemmEx");

  static void* open() {
    const std::string name = fmt::format("libcublas.so.{}", CUDART_VERSION / 1000);
    for (const fs::path folder : {"", CULTIVAR_CUPTI_FOLDER, "/usr/local/cuda/lib64"}) {
      if (void* opened = dlopen((folder / name).c_str(), RTLD_LAZY)) return opened;
    }
    return nullptr;
  }

  template <typename Function>
  Function find(const char* name) const {
    return library == nullptr ? nullptr : reinterpret_cast<Function>(dlsym(library, name));
  }
};

}  // namespace

double measure_bandwidth() {
  constexpr std::uint64_t kBytes = 512 << 20;
  const Memory both = allocate(2 * kBytes);
  const Seconds copy = quickest(
      [&] { cudaMemcpyAsync(both.get(), both.get() + kBytes, kBytes, cudaMemcpyDeviceToDevice); });
  return 2 * kBytes / copy.count();
}

double measure_flop_rate(Dtype dtype) {
  static const Blas blas;
  void* handle = nullptr;
  if (blas.multiply == nullptr || blas.create(&handle) != 0) return NAN;
  const std::unique_ptr<void, int (*)(void*)> owner{handle, blas.destroy};

  const bool wide = dtype == Dtype::FLOAT64;
  const bool narrow = dtype == Dtype::BFLOAT16;
  const int side = narrow ? 8192 : 4096;
  const std::uint64_t values = std::uint64_t{1} * side * side;
  const std::uint64_t bytes = values * size_of(dtype);
  const Memory memory = allocate(3 * bytes);
  launch_generate(memory.get(),
                  {InputRecipe::Kind::UNIFORM, -1, 1, format_of(dtype), 2 * values, 1, 1});

  const cudaDataType type = wide ? CUDA_R_64F : narrow ? CUDA_R_16BF : CUDA_R_32F;
  const auto compute = wide ? Blas::kDouble : Blas::kFloat;
  const double zero = 0;
  const double wide_one = 1;
  const float one = 1;
  int status = 0;
  const Seconds product = quickest([&] {
    std::byte* a = memory.get();
    status |= blas.multiply(handle, 1, 0, side, side, side,
                            wide ? static_cast<const void*>(&wide_one) : &one, a, type, side,
                            a + bytes, type, side, &zero, a + (2 * bytes), type, side, compute, -1);
  });
  return status == 0 ? 2.0 * side * side * side / product.count() : NAN;
}

}  // namespace cultivar::cuda
