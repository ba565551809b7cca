#include "fitness/judge/accelerator.h"

#include "fitness/cuda/driver.h"
#include "fitness/cuda/kernels.h"
#include "fitness/judge/device_class.h"
#include "support/error.h"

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

class CudaAccelerator final : public Accelerator {
 public:
  CudaAccelerator() {
    cuda::open_device();
    finding_ = allocate(sizeof(Tally));
  }

  [[nodiscard]] Record<Device> describe() const override {
    cudaDeviceProp card{};
    check(cudaGetDeviceProperties(&card, 0), "describing the device");
    return Record<Device>::build([&](Device::Builder device) {
      device.setTarget(Target::CUDA);
      device.setName(card.name);
      device.setDeviceClass(device_class_of(card.name));
      device.setArchitecture(architecture());
      device.setDetails(details(card));
      device.setFingerprint(fmt::format("driver {}, rated at {}/{} MHz", driver_release(),
                                        attribute(cudaDevAttrClockRate) / 1000,
                                        attribute(cudaDevAttrMemoryClockRate) / 1000));
    });
  }

  void admit(Command& runner, Access& access) const override {
    for (const auto& node : fs::directory_iterator{"/dev"}) {
      const std::string name = node.path().filename();
      if (name.starts_with("nvidia") || name == "dxg") access.devices.push_back(node.path());
    }
    access.readable.insert(access.readable.end(), {cuda::driver_folder(), CULTIVAR_CUPTI_FOLDER});
    runner.environment.push_back("LD_LIBRARY_PATH=" + cuda::driver_folder().string());
    runner.environment.emplace_back("CUDA_CACHE_DISABLE=1");
    for (std::string& variable : inherited({"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"})) {
      runner.environment.push_back(std::move(variable));
    }
  }

  [[nodiscard]] std::uint64_t spare_bytes() const override {
    std::size_t unused = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&unused, &total), "measuring free memory");
    return unused / 4;
  }

  Memory allocate(std::uint64_t bytes) override {
    void* memory = nullptr;
    if (const cudaError_t status = cudaMalloc(&memory, bytes); status != cudaSuccess) {
      cudaGetLastError();
      throw Unavailable{
          "cannot allocate {} MiB on the GPU: {}; free the card, or use smaller workloads",
          bytes >> 20, cudaGetErrorString(status)};
    }
    return {static_cast<std::byte*>(memory), cudaFree};
  }

  Arena share(std::uint64_t bytes) override {
    const std::uint64_t size = cuda::shareable_size(bytes);
    Descriptor shared = cuda::create_shared(size);
    Memory memory{cuda::map_shared(shared, size),
                  [size](std::byte* address) { cuda::unmap_shared(address, size); }};
    return {std::move(memory), size, std::move(shared)};
  }

  void copy(void* to, const void* from, std::uint64_t bytes) override {
    check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault), "copying");
  }

  void fill(void* to, std::uint8_t byte, std::uint64_t bytes) override {
    check(cudaMemsetAsync(to, byte, bytes), "filling");
  }

  void generate(void* to, const Recipe& recipe) override {
    cuda::launch_generate(to, recipe);
    check(cudaGetLastError(), "making inputs");
  }

  Tally compare(const Comparison& comparison) override {
    return find(Tally{}, [&](Tally* total) { cuda::launch_compare(comparison, total); });
  }

  std::uint64_t first_difference(const std::byte* a, const std::byte* b,
                                 std::uint64_t bytes) override {
    return find(kNowhere,
                [&](std::uint64_t* first) { cuda::launch_first_difference(a, b, bytes, first); });
  }

  void release_cache() override {
    if (attribute(cudaDevAttrMaxPersistingL2CacheSize) == 0) return;
    check(cudaCtxResetPersistingL2Cache(), "resetting L2");
  }

  void finish() override { check(cudaDeviceSynchronize(), "preparing a call"); }

 private:
  /// What `launch` makes of `finding` on the device.
  template <typename Finding, typename Launch>
  Finding find(Finding finding, const Launch& launch) {
    check(cudaMemcpyAsync(finding_.get(), &finding, sizeof finding, cudaMemcpyDefault),
          "comparing");
    launch(reinterpret_cast<Finding*>(finding_.get()));
    check(cudaGetLastError(), "comparing");
    copy(&finding, finding_.get(), sizeof finding);
    return finding;
  }

  Memory finding_;
};

}  // namespace

std::unique_ptr<Accelerator> open_cuda_accelerator() { return std::make_unique<CudaAccelerator>(); }

}  // namespace cultivar
