#include "fitness/cpu/accelerator.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>

#include "fitness/cpu/ceilings.h"
#include "fitness/cpu/mapping.h"
#include "fitness/judge/device_class.h"
#include "support/hash.h"
#include "support/text.h"

namespace cultivar {
namespace {

std::uint64_t physical_bytes() {
  return static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
}

/// The first core's value under any of these names in /proc/cpuinfo.
std::string cpu_fact(std::initializer_list<std::string_view> names) {
  const std::string all = read_file("/proc/cpuinfo");
  for (const std::string_view line : split(all, '\n')) {
    const std::size_t colon = line.find(':');
    if (colon != std::string_view::npos &&
        std::ranges::count(names, trim(line.substr(0, colon))) > 0) {
      return std::string{trim(line.substr(colon + 1))};
    }
  }
  return "unknown";
}

std::string vector_extensions(std::string_view flags) {
  std::vector<std::string> found;
  for (const std::string_view flag : split(flags, ' ')) {
    for (const char* family : {"sse4", "avx", "fma", "f16c", "amx", "asimd", "sve"}) {
      if (flag.starts_with(family)) found.emplace_back(flag);
    }
  }
  return join(found, " ");
}

Memory own_mapping(int descriptor, std::uint64_t bytes) {
  // Mapping would succeed, and the kernel would then kill some process to make room.
  if (bytes > physical_bytes() / 4) {
    throw PermanentlyUnavailable{
        "a workload of {} MiB is too large: the judge needs four times that, and this host has {} "
        "MiB; use smaller workloads or a larger host",
        bytes >> 20, physical_bytes() >> 20};
  }
  return map_memory(descriptor, bytes);
}

class CpuAccelerator final : public HostAccelerator {
 public:
  [[nodiscard]] Record<Device> describe() const override {
    const std::string name = cpu_fact({"model name", "CPU part"});
    const std::string flags = cpu_fact({"flags", "Features"});
    utsname system{};
    uname(&system);
    return Record<Device>::build([&](Device::Builder device) {
      device.setTarget(Target::CPU);
      device.setName(name);
      device.setDeviceClass(device_class_of(name));
      device.setArchitecture(system.machine);
      device.setDetails(fmt::format("One core, with {} KiB of L2 and these extensions: {}",
                                    l2_bytes() >> 10, vector_extensions(flags)));
      device.setFingerprint(fmt::format("features {}", content_hash(flags).substr(0, 8)));
    });
  }

  [[nodiscard]] bool is_host() const override { return true; }

  [[nodiscard]] std::vector<std::string> peers() const override { return {}; }

  void admit(Command& /*runner*/, Access& /*access*/) const override {}

  /// A core is always shared with something, and a duel's statistics allow for that.
  std::string disturbance() override { return {}; }

  /// A call finds its tensors in whichever cache holds them all.
  double bytes_per_second(std::uint64_t footprint) override {
    constexpr std::uint64_t kWithinL1 = 16 << 10;
    footprint = std::bit_floor(std::clamp<std::uint64_t>(footprint, kWithinL1, 4 * l2_bytes()));
    double& rate = bandwidths_[footprint];
    if (rate == 0) rate = cpu::measure_bandwidth(footprint);
    return rate;
  }

  double flops_per_second(Dtype dtype, bool /*reduced*/) override {
    static const double single = cpu::measure_flop_rate();
    return dtype == Dtype::FLOAT64 ? single / 2 : single;
  }

  [[nodiscard]] Microseconds shortest_call() const override { return Microseconds{0.01}; }

 private:
  std::map<std::uint64_t, double> bandwidths_;
};

}  // namespace

/// The host has other uses for its memory.
std::uint64_t HostAccelerator::free_bytes() const { return physical_bytes() / 8; }

Memory HostAccelerator::allocate(std::uint64_t bytes) { return own_mapping(-1, bytes); }

Arena HostAccelerator::share(std::uint64_t bytes) {
  Descriptor file = memory_file("arena");
  // Sealed, or a candidate could shrink the file and fault the judge.
  if (ftruncate(file.get(), static_cast<off_t>(bytes)) != 0 ||
      fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    throw Unavailable{"cannot make an arena of {} bytes: {}; free some memory", bytes,
                      system_message()};
  }
  return {own_mapping(file.get(), bytes), bytes, std::move(file)};
}

void HostAccelerator::copy(void* to, const void* from, std::uint64_t bytes) {
  std::memcpy(to, from, bytes);
}

void HostAccelerator::fill(void* to, std::uint8_t byte, std::uint64_t bytes) {
  std::memset(to, byte, bytes);
}

void HostAccelerator::generate(void* to, const InputRecipe& recipe) {
  for (std::uint64_t piece = 0, end = recipe.pieces(); piece < end; ++piece) {
    recipe.make_piece(to, piece);
  }
}

void HostAccelerator::distort(void* tensor, const Distortion& distortion) {
  for (std::uint64_t i = 0; i < distortion.values; ++i) distortion.make_piece(tensor, i);
}

Tally HostAccelerator::compare(const Comparison& comparison) {
  return with_constant(comparison.format, [&](auto format) {
    Tally tally;
    for (std::uint64_t i = 0; i < comparison.values; ++i) tally.add(comparison, i, format());
    return tally;
  });
}

std::uint64_t HostAccelerator::first_difference(const std::byte* a, const std::byte* b,
                                                std::uint64_t bytes) {
  if (std::memcmp(a, b, bytes) == 0) return kNowhere;
  return std::mismatch(a, a + bytes - 1, b).first - a;
}

std::unique_ptr<Accelerator> open_cpu_accelerator() { return std::make_unique<CpuAccelerator>(); }

}  // namespace cultivar
