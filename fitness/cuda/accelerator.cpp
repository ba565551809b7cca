#include "fitness/judge/accelerator.h"

#include <map>

#include "fitness/cuda/ceilings.h"
#include "fitness/cuda/driver.h"
#include "fitness/cuda/gate.h"
#include "fitness/cuda/kernels.h"
#include "fitness/cuda/selectors.h"
#include "fitness/cuda/throttling.h"
#include "fitness/judge/device_class.h"
#include "support/error.h"
#include "support/installation.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

using cuda::attribute;
using cuda::check;

/// From Hopper on, the `a` suffix unlocks the instructions that only this generation has.
std::string architecture() {
  const int major = attribute(cudaDevAttrComputeCapabilityMajor);
  return fmt::format("sm_{}{}{}", major, attribute(cudaDevAttrComputeCapabilityMinor),
                     major >= 9 ? "a" : "");
}

std::string details(const cudaDeviceProp& card) {
  const double bytes_per_second =
      2e3 * attribute(cudaDevAttrMemoryClockRate) * attribute(cudaDevAttrGlobalMemoryBusWidth) / 8;
  return fmt::format(
      "{} SMs of {} threads and {} registers each, up to {} KiB of shared memory per block, {} MiB "
      "of L2, {} GiB of memory at a peak of {:.0f} GB/s",
      card.multiProcessorCount, card.maxThreadsPerMultiProcessor, card.regsPerMultiprocessor,
      card.sharedMemPerBlockOptin >> 10, card.l2CacheSize >> 20, card.totalGlobalMem >> 30,
      bytes_per_second / 1e9);
}

/// The driver's release, which is the suffix of its library's real name.
std::string driver_release() {
  const std::string name = fs::weakly_canonical(cuda::driver_folder() / "libcuda.so.1").filename();
  return replace_all(name, "libcuda.so.", "");
}

cudaDeviceProp card_at(int index) {
  cudaDeviceProp card{};
  check(cudaGetDeviceProperties(&card, index), "describing the device");
  return card;
}

std::string uuid_of(const cudaDeviceProp& card) {
  std::string text = std::string_view{card.name}.find(" MIG ") == std::string::npos ? "GPU" : "MIG";
  for (int i = 0; const char byte : card.uuid.bytes) {
    if (i == 0 || (i >= 4 && i <= 10 && i % 2 == 0)) text += '-';
    text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
    ++i;
  }
  return text;
}

class CudaAccelerator final : public Accelerator {
 public:
  CudaAccelerator() {
    cuda::open_device();
    uuid_ = uuid_of(card_at(0));
    number_ = cuda::allocate(sizeof(std::uint64_t));
    tallies_ = allocate_on_host(cuda::kMostTallies * sizeof(Tally));
    gate_ = cuda::make_gate();
  }

  [[nodiscard]] Record<Device> describe() const override {
    const cudaDeviceProp card = card_at(0);
    return Record<Device>::build([&](Device::Builder device) {
      device.setTarget(Target::CUDA);
      device.setName(card.name);
      device.setDeviceClass(device_class_of(card.name));
      device.setArchitecture(architecture());
      device.setDetails(details(card));
      device.setUnits(card.multiProcessorCount);
      device.setFingerprint(fmt::format("driver {}, rated at {}/{} MHz", driver_release(),
                                        attribute(cudaDevAttrClockRate) / 1000,
                                        attribute(cudaDevAttrMemoryClockRate) / 1000));
    });
  }

  [[nodiscard]] std::vector<std::string> peers() const override {
    int count = 0;
    check(cudaGetDeviceCount(&count), "counting devices");
    std::vector<std::string> uuids(count);
    for (int i = 0; i < count; ++i) uuids[i] = uuid_of(card_at(i));
    std::vector<std::string> selectors =
        cuda::selectors_of(uuids, environment_variable("CUDA_VISIBLE_DEVICES").value_or(""));
    for (std::string& each : selectors) each.insert(0, "CUDA_VISIBLE_DEVICES=");
    return selectors;
  }

  void admit(Command& runner, Access& access) const override {
    for (const auto& node : fs::directory_iterator{"/dev"}) {
      const std::string name = node.path().filename();
      if (name.starts_with("nvidia") || name == "dxg") access.devices.push_back(node.path());
    }
    access.readable.insert(access.readable.end(), {cuda::driver_folder(), CULTIVAR_CUPTI_FOLDER});
    runner.environment.push_back("LD_LIBRARY_PATH=" + cuda::driver_folder().string());
    runner.environment.emplace_back("CUDA_CACHE_DISABLE=1");
    // The driver makes channels one at a time for the whole host, which bounds the rate of runners.
    runner.environment.insert(runner.environment.end(), {"CUDA_DEVICE_MAX_CONNECTIONS=4",
                                                         "CUDA_DEVICE_MAX_COPY_CONNECTIONS=1"});
    for (std::string& variable : inherited({"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"})) {
      runner.environment.push_back(std::move(variable));
    }
  }

  Gate* gate() override { return gate_.get(); }

  [[nodiscard]] std::uint64_t free_bytes() const override {
    std::size_t unused = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&unused, &total), "measuring free memory");
    return unused;
  }

  Memory allocate(std::uint64_t bytes) override { return cuda::allocate(bytes); }

  Memory allocate_on_host(std::uint64_t bytes) override {
    void* memory = nullptr;
    if (cudaHostAlloc(&memory, bytes, cudaHostAllocMapped) != cudaSuccess) {
      cudaGetLastError();
      throw Unavailable{
          "cannot lock {} MiB of the host's memory; use smaller workloads or a larger host",
          bytes >> 20};
    }
    return {static_cast<std::byte*>(memory), cudaFreeHost};
  }

  Arena share(std::uint64_t bytes) override {
    const std::uint64_t size = cuda::shareable_size(bytes);
    Descriptor shared = cuda::create_shared(size);
    Memory memory = cuda::map_shared(shared, size);
    return {std::move(memory), size, std::move(shared)};
  }

  void copy(void* to, const void* from, std::uint64_t bytes) override {
    check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault), "copying");
  }

  void fill(void* to, std::uint8_t byte, std::uint64_t bytes) override {
    check(cudaMemsetAsync(to, byte, bytes), "filling");
  }

  void generate(void* to, const InputRecipe& recipe) override {
    cuda::launch_generate(to, recipe);
    check(cudaGetLastError(), "making inputs");
  }

  void distort(void* tensor, const Distortion& distortion) override {
    cuda::launch_distort(tensor, distortion);
    check(cudaGetLastError(), "changing inputs");
  }

  Tally compare(const Comparison& comparison) override {
    auto* parts = reinterpret_cast<Tally*>(tallies_.get());
    const unsigned count = cuda::launch_compare(comparison, parts);
    check(cudaGetLastError(), "comparing");
    finish();
    Tally total;
    for (unsigned i = 0; i < count; ++i) total.merge(parts[i]);
    return total;
  }

  std::uint64_t first_difference(const std::byte* a, const std::byte* b,
                                 std::uint64_t bytes) override {
    return find([&](std::uint64_t* first) { cuda::launch_first_difference(a, b, bytes, first); });
  }

  void release_cache() override {
    if (attribute(cudaDevAttrMaxPersistingL2CacheSize) == 0) return;
    check(cudaCtxResetPersistingL2Cache(), "resetting L2");
  }

  void finish() override { check(cudaDeviceSynchronize(), "waiting for the device"); }

  std::string disturbance() override {
    // Another process with work to do gets every other time slice, which is about 2 ms. A runner
    // that is starting takes a slice or two, so the loss must go on.
    constexpr std::uint64_t kVigilNs = 4'000'000;
    constexpr int kVigils = 6;
    for (int i = 0; i < kVigils; ++i) {
      if (find([](std::uint64_t* lost) { cuda::launch_vigil(kVigilNs, lost); }) < kVigilNs / 10) {
        return cuda::throttling_in(cuda::clock_reasons(uuid_));
      }
    }
    return "another process was using the GPU";
  }

  double bytes_per_second(std::uint64_t /*footprint*/) override {
    if (!bandwidth_) bandwidth_ = cuda::measure_bandwidth();
    return *bandwidth_;
  }

  double flops_per_second(Dtype dtype, bool reduced) override {
    const auto measured = [&](Dtype kind) {
      if (!flop_rates_.contains(kind)) flop_rates_[kind] = cuda::measure_flop_rate(kind);
      return flop_rates_[kind];
    };
    if (dtype == Dtype::FLOAT64) return measured(dtype);
    // Three products of 16-bit parts keep float32's accuracy.
    if (dtype == Dtype::FLOAT32 && !reduced)
      return std::fmax(measured(dtype), measured(Dtype::BFLOAT16) / 3);
    // Each halving of the width below 16 bits doubles the tensor cores' rate.
    const double factor = dtype == Dtype::FLOAT4_E2M1 ? 4 : size_of(dtype) == 1 ? 2 : 1;
    return factor * measured(Dtype::BFLOAT16);
  }

  [[nodiscard]] Microseconds shortest_call() const override { return Microseconds{0.5}; }

 private:
  /// What `launch` makes of a number on the device that starts as kNowhere.
  template <typename Launch>
  std::uint64_t find(const Launch& launch) {
    std::uint64_t number = 0;
    fill(number_.get(), 0xFF, sizeof number);
    launch(reinterpret_cast<std::uint64_t*>(number_.get()));
    check(cudaGetLastError(), "inspecting the device");
    copy(&number, number_.get(), sizeof number);
    return number;
  }

  std::string uuid_;
  Memory number_;
  Memory tallies_;
  std::unique_ptr<Gate> gate_;
  std::optional<double> bandwidth_;
  std::map<Dtype, double> flop_rates_;
};

}  // namespace

std::unique_ptr<Accelerator> open_cuda_accelerator() { return std::make_unique<CudaAccelerator>(); }

}  // namespace cultivar
