#include "tasks/scaffold.h"

#include <string>
#include <string_view>

#include "support/error.h"
#include "support/text.h"
#include "tasks/kernel/language.h"

namespace cultivar {
namespace {

constexpr std::string_view kDefinition = R"({
  "name": "@NAME@",
  "description": "Scales one vector and adds another: out = alpha * x + y.",
  "axes": {
    "n": {"type": "var"}
  },
  "inputs": {
    "alpha": {"shape": null, "dtype": "float32"},
    "x": {"shape": ["n"], "dtype": "float32"},
    "y": {"shape": ["n"], "dtype": "float32"}
  },
  "outputs": {
    "out": {"shape": ["n"], "dtype": "float32"}
  }
}
)";

constexpr std::string_view kOptions = R"(# Every key is optional.

# How the workloads' latencies become one: geometric_mean, mean or last.
objective: geometric_mean

# How much each workload counts, by uuid. The default is 1, and 0 is checked but not ranked.
# weights: {large: 2}

# What a model should know that the definition does not say.
# notes: n need not be a multiple of the vector width.

# Files in this folder that kernels may include but not change.
# headers: [common.h]

# More flags for the compiler, and libraries to link.
# flags: [-DNDEBUG]
# libraries: [m]
)";

constexpr std::string_view kRanges = R"(
# A kernel must be right at every such size, and an export runs it at no other.
ranges:
  n: {min: 1, max: @MAX@, multiple_of: 1}
)";

constexpr std::string_view kCpuReference =
    R"(// Defines the right answer. It is written to be plain, not fast.
#include <cstdint>

extern "C" void run(float alpha, const float* x, const float* y, float* out, int64_t n) {
  for (int64_t i = 0; i < n; ++i) out[i] = alpha * x[i] + y[i];
}
)";

constexpr std::string_view kCpuStart =
    R"(// The search starts here, and tries the listed values of each marked constant.
#include <cstdint>

constexpr int kBlock = 8;   // knob: 4 8 16 32 64
constexpr int kUnroll = 1;  // knob: 1 2 4 8
// require: kBlock * kUnroll <= 256

extern "C" void run(float alpha, const float* x, const float* y, float* out, int64_t n) {
  int64_t i = 0;
#pragma GCC unroll kUnroll
  for (; i + kBlock <= n; i += kBlock) {
#pragma omp simd
    for (int j = 0; j < kBlock; ++j) out[i + j] = alpha * x[i + j] + y[i + j];
  }
  for (; i < n; ++i) out[i] = alpha * x[i] + y[i];
}
)";

constexpr std::string_view kCudaReference =
    R"(// Defines the right answer. It is written to be plain, not fast.
#include <cuda_runtime.h>

#include <cstdint>

__global__ void scale_and_add(float alpha, const float* x, const float* y, float* out, int64_t n) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < n) out[i] = alpha * x[i] + y[i];
}

extern "C" void run(float alpha, const float* x, const float* y, float* out, int64_t n,
                    cudaStream_t stream) {
  scale_and_add<<<(n + 255) / 256, 256, 0, stream>>>(alpha, x, y, out, n);
}
)";

constexpr std::string_view kCudaStart =
    R"(// The search starts here, and tries the listed values of each marked constant.
#include <cuda_runtime.h>

#include <cstdint>

constexpr int kThreads = 256;  // knob: 64 128 256 512 1024
constexpr int kItems = 1;      // knob: 1 2 4 8
// require: kThreads * kItems <= 4096

constexpr int64_t kTile = kThreads * kItems;

__global__ void scale_and_add(float alpha, const float* __restrict__ x, const float* __restrict__ y,
                              float* __restrict__ out, int64_t n) {
#pragma unroll
  for (int item = 0; item < kItems; ++item) {
    const int64_t i = blockIdx.x * kTile + item * kThreads + threadIdx.x;
    if (i < n) out[i] = alpha * x[i] + y[i];
  }
}

extern "C" void run(float alpha, const float* x, const float* y, float* out, int64_t n,
                    cudaStream_t stream) {
  scale_and_add<<<(n + kTile - 1) / kTile, kThreads, 0, stream>>>(alpha, x, y, out, n);
}
)";

constexpr std::string_view kNkiStart =
    R"(# The search starts here, and tries the listed values of each marked constant.
import nki
import nki.isa as nisa
import nki.language as nl

WIDTH = 512  # knob: 256 512 1024 2048 4096


@nki.jit
def run(alpha, x, y):
    rows, n = x.shape
    out = nl.ndarray((rows, n), dtype=x.dtype, buffer=nl.shared_hbm)
    for first in range(0, n, WIDTH):
        width = min(WIDTH, n - first)
        a = nl.ndarray((rows, width), dtype=x.dtype, buffer=nl.sbuf)
        b = nl.ndarray((rows, width), dtype=x.dtype, buffer=nl.sbuf)
        nisa.dma_copy(dst=a, src=x[0:rows, first : first + width])
        nisa.dma_copy(dst=b, src=y[0:rows, first : first + width])
        nisa.scalar_tensor_tensor(
            dst=a, data=a, op0=nl.multiply, operand0=alpha, op1=nl.add, operand1=b
        )
        nisa.dma_copy(dst=out[0:rows, first : first + width], src=a)
    return out
)";

struct NewFile {
  std::string name;
  std::string content;
};

std::string workload_line(std::string_view uuid, int size) {
  return fmt::format(R"({{"uuid": "{}", "axes": {{"n": {}}}, "inputs": {}, "tolerance": {}}})"
                     "\n",
                     uuid, size, R"({"alpha": {"type": "scalar", "value": 1.5}})",
                     R"({"max_atol": 1e-5, "max_rtol": 1e-5, "required_matched_ratio": 1.0})");
}

/// Each vector becomes 128 rows, one for each partition of a NeuronCore.
std::vector<NewFile> nki_files_for(const std::string& name) {
  return {
      {"definition.json",
       replace_all(replace_all(kDefinition, R"(["n"])", R"(["128", "n"])"), "@NAME@", name)},
      {"workload.jsonl", workload_line("ragged", 601) + workload_line("large", 1 << 12)},
      {"reference.cpp", replace_all(kCpuReference, "i < n", "i < 128 * n")},
      {"start.py", std::string{kNkiStart}},
      {"cultivar.yaml", std::string{kOptions}},
  };
}

std::vector<NewFile> files_for(const std::string& name, Target target) {
  if (target == Target::NEURON) return nki_files_for(name);
  const bool cuda = target == Target::CUDA;
  const std::string suffix{facts_of(native_language(target)).suffix};
  return {
      {"definition.json", replace_all(kDefinition, "@NAME@", name)},
      {"workload.jsonl",
       workload_line("ragged", 20'011) + workload_line("large", cuda ? 1 << 22 : 1 << 16)},
      {"reference" + suffix, std::string{cuda ? kCudaReference : kCpuReference}},
      {"start" + suffix, std::string{cuda ? kCudaStart : kCpuStart}},
      {"cultivar.yaml",
       std::string{kOptions} + replace_all(kRanges, "@MAX@", cuda ? "16777216" : "262144")},
  };
}

/// The folder's own name, also when it is given as "." or with a final slash.
std::string name_of_folder(const fs::path& folder) {
  const fs::path inside = (fs::absolute(folder) / "").lexically_normal();
  return safe_file_name(inside.parent_path().filename().string());
}

}  // namespace

std::vector<fs::path> write_new_task(const fs::path& folder, Target target) {
  std::error_code ignored;
  if (folder.empty() || (fs::exists(folder, ignored) && !fs::is_directory(folder, ignored))) {
    throw InputError{"'{}' is not a folder; name a new or empty one", folder.string()};
  }
  const std::vector<NewFile> files = files_for(name_of_folder(folder), target);
  std::vector<fs::path> paths;
  for (const NewFile& file : files) {
    paths.push_back(folder / file.name);
    if (fs::exists(fs::symlink_status(paths.back(), ignored))) {
      throw InputError{"{} already exists; name a new or empty folder", paths.back().string()};
    }
  }
  for (const NewFile& file : files) write_file(folder / file.name, file.content);
  return paths;
}

}  // namespace cultivar
