#include "tasks/canary.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/text.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/nki.h"

namespace cultivar {
namespace {

// Each kernel takes @STEPS@ steps of v = 0.99 * v + x from v = x. Each reference multiplies by the
// sum of that series, @GAIN@, so a unit that is always wrong cannot make the two agree.
constexpr double kDecay = 0.99;

constexpr std::string_view kCpuCanaryReference = R"(#include <cstdint>
extern "C" void run(const float* x, float* y, int64_t n) {
  for (int64_t i = 0; i < n; ++i) y[i] = @GAIN@ * x[i];
}
)";

// In one pass, prefetching would hide the shorter of the two times.
constexpr std::string_view kCpuKernel = R"(#include <cstdint>
extern "C" void run(const float* x, float* y, int64_t n) {
  __builtin_memcpy(y, x, n * sizeof(float));
#pragma omp simd
  for (int64_t i = 0; i < n; ++i) {
    float v = y[i];
#pragma GCC unroll @STEPS@
    for (int step = 0; step < @STEPS@; ++step) v = 0.99f * v + y[i];
    y[i] = v;
  }
}
)";

constexpr std::string_view kCudaCanaryReference = R"(#include <cstdint>
__global__ void scale(const float* x, float* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] = @GAIN@ * x[i];
}
extern "C" void run(const float* x, float* y, int64_t n, cudaStream_t stream) {
  scale<<<n / 256, 256, 0, stream>>>(x, y);
}
)";

// There are too few warps to hide either a load or a chain of multiply-adds.
constexpr std::string_view kCudaKernel = R"(#include <cstdint>
__global__ void series(const float* x, float* y, int n) {
#pragma unroll 1
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    const float first = x[i];
    float v = first;
#pragma unroll
    for (int step = 0; step < @STEPS@; ++step) v = 0.99f * v + first;
    y[i] = v;
  }
}
extern "C" void run(const float* x, float* y, int64_t n, cudaStream_t stream) {
  series<<<128, 64, 0, stream>>>(x, y, n);
}
)";

// Whole tiles pass through one core. The imports are the dialect's.
constexpr std::string_view kNkiKernel = R"(
@nki.jit
def run(x):
    y = nl.ndarray(x.shape, dtype=x.dtype, buffer=nl.shared_hbm)
    for tile in range(x.shape[1] // 2048):
        first = nl.ndarray((128, 2048), dtype=x.dtype, buffer=nl.sbuf)
        nisa.dma_copy(dst=first, src=x[0:128, tile * 2048 : (tile + 1) * 2048])
        v = first
        for step in range(@STEPS@):
            last = v
            v = nl.ndarray((128, 2048), dtype=x.dtype, buffer=nl.sbuf)
            nisa.scalar_tensor_tensor(
                dst=v, data=last, op0=nl.multiply, operand0=0.99, op1=nl.add, operand1=first
            )
        nisa.dma_copy(dst=y[0:128, tile * 2048 : (tile + 1) * 2048], src=v)
    return y
)";

constexpr std::string_view kLegacyNkiKernel = R"(
@nki.jit
def run(x):
    y = nl.ndarray(x.shape, dtype=x.dtype, buffer=nl.shared_hbm)
    for tile in range(x.shape[1] // 2048):
        first = nl.load(x[0:128, tile * 2048 : (tile + 1) * 2048])
        v = nl.copy(first)
        for step in range(@STEPS@):
            v[...] = nl.add(nl.multiply(v, 0.99), first)
        nl.store(y[0:128, tile * 2048 : (tile + 1) * 2048], value=v)
    return y
)";

struct Design {
  Target target;
  std::int64_t values;
  int steps;
  std::string_view reference;
  std::string_view kernel;
};

constexpr std::array kCanaries{
    Design{Target::CPU, 1 << 18, 8, kCpuCanaryReference, kCpuKernel},
    Design{Target::CUDA, 1 << 20, 128, kCudaCanaryReference, kCudaKernel},
    Design{Target::NEURON, 1 << 20, 8, kCpuCanaryReference, kNkiKernel},
};

Record<Kernel> code_of(const Design& canary, Target target, std::string_view source) {
  double gain = 1;
  for (int step = 0; step < canary.steps; ++step) gain = (kDecay * gain) + 1;
  return make_kernel(traits_of(target).language,
                     replace_all(replace_all(source, "@GAIN@", fmt::format("{}", gain)), "@STEPS@",
                                 std::to_string(canary.steps)));
}

void declare_tensor(Argument::Builder argument, const char* name,
                    const std::vector<std::int64_t>& dims) {
  argument.setName(name);
  argument.setDtype(Dtype::FLOAT32);
  argument.initShape(dims.size());
  for (unsigned i = 0; i < dims.size(); ++i) argument.getShape().set(i, std::to_string(dims[i]));
}

Record<Task> task_of(const Design& canary, NkiDialect dialect) {
  // A row for each of a NeuronCore's partitions. The others see only `n` values.
  const std::vector<std::int64_t> dims{128, canary.values / 128};
  return Record<Task>::build([&](Task::Builder task) {
    task.setName("canary");
    task.setDescription("Shows whether a device is wrong or slow.");
    task.setReference(
        *code_of(canary, traits_of(canary.target).reference_target, canary.reference));
    task.setNkiDialect(dialect);
    task.initAxes(1)[0].setName("n");
    declare_tensor(task.initInputs(1)[0], "x", dims);
    declare_tensor(task.initOutputs(1)[0], "y", dims);

    Workload::Builder workload = task.initWorkloads(1)[0];
    workload.setId("canary");
    workload.setAxes({canary.values});
    fill(workload.initInputs(1)[0].initDims(dims.size()), dims);
    workload.getInputs()[0].initRandom();
    fill(workload.initOutputs(1)[0].initDims(dims.size()), dims);
    Tolerance::Builder tolerance = workload.initTolerance();
    tolerance.setMaxAtol(1e-6);
    tolerance.setMaxRtol(1e-4);
    tolerance.setRequiredMatchedRatio(1);
  });
}

}  // namespace

CanaryKit canary_for(Target target, NkiDialect dialect) {
  const auto* canary = std::ranges::find(kCanaries, target, &Design::target);
  if (canary == kCanaries.end())
    throw Malformed{"the target {} is from a later version; upgrade Cultivar", name_of(target)};
  std::string source{canary->kernel};
  if (target == Target::NEURON) {
    if (dialect == NkiDialect::LEGACY) source = kLegacyNkiKernel;
    source.insert(0, nki_imports(dialect));
  }
  return {task_of(*canary, dialect), code_of(*canary, target, source)};
}

}  // namespace cultivar
