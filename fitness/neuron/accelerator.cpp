#include "fitness/cpu/accelerator.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>

#include "fitness/neuron/runtime.h"
#include "support/installation.h"
#include "support/text.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

using neuron::Chip;
using neuron::kChips;

/// Each holds a name such as "trn2.48xlarge" or "Trn2".
constexpr std::array kInstanceFiles{
    "/sys/devices/virtual/dmi/id/product_name",
    "/sys/devices/virtual/neuron_device/neuron0/info/architecture/instance_type"};

/// Longer than the judge will wait, so that it is the judge that decides.
constexpr const char* kExecutionTimeout = "NEURON_RT_EXEC_TIMEOUT=3600";

/// Empty where there is no such file.
std::string word_in(const fs::path& file) {
  return std::string{trim(read_made_file(file).value_or(""))};
}

const Chip& find_chip(std::string_view setting) {
  std::vector<std::string> names;
  for (const Chip& chip : kChips) {
    if (chip.name == setting) return chip;
    names.emplace_back(chip.name);
  }
  if (!setting.empty())
    throw InputError{"worker.neuron_chip is '{}'; {}", setting, suggestion(setting, names)};
  for (const char* file : kInstanceFiles) {
    // Inferentia2 has the first Trainium's cores.
    const std::string instance = replace_all(lower_case(word_in(file)), "inf2", "trn1");
    for (const Chip& chip : kChips) {
      if (instance.starts_with(chip.name)) return chip;
    }
  }
  throw PermanentlyUnavailable{
      "this host has NeuronCores and does not say of which chip; name it with --set "
      "worker.neuron_chip=CHIP, one of {}",
      join(names, ", ")};
}

/// One unless the user asks for two, which is also how NKI launches a kernel.
unsigned cores_in_one() {
  const std::string value = environment_variable(neuron::kPairingVariable).value_or("1");
  if (value != "1" && value != "2")
    throw InputError{"{} is '{}'; set it to 1 or 2", neuron::kPairingVariable, value};
  return value == "1" ? 1 : 2;
}

/// This does not take any core.
unsigned count_cores(unsigned in_one) {
  // The runtime's own default differs between chips. The judge has one thread.
  setenv(neuron::kPairingVariable, std::to_string(in_one).c_str(), 1);
  std::uint32_t count = 0;
  if (neuron::call("nrt_get_total_vnc_count", &count) != neuron::kSuccess || count == 0) {
    throw PermanentlyUnavailable{
        "the Neuron Runtime finds no NeuronCore; check that aws-neuronx-dkms is loaded and that "
        "/dev/neuron0 can be opened, or use --target cpu"};
  }
  return count;
}

/// Those that the user has named, as in "0-3,8", or else all.
std::vector<unsigned> visible_cores(unsigned count) {
  const std::string list =
      environment_variable(neuron::kCoresVariable).value_or(fmt::format("0-{}", count - 1));
  std::vector<unsigned> cores;
  for (const std::string_view range : split(list, ',')) {
    const std::vector<std::string_view> ends = split(range, '-');
    const double first = parse_number(trim(ends.front())).value_or(-1);
    const double last = parse_number(trim(ends.back())).value_or(-1);
    if (ends.size() > 2 || first < 0 || last < first || last >= count) {
      throw InputError{"{} is '{}', and this host has {}; name some of them, as in 0-{}",
                       neuron::kCoresVariable, list, counted(count, "NeuronCore"), count - 1};
    }
    for (auto core = static_cast<unsigned>(first); core <= last; ++core) {
      if (std::ranges::count(cores, core) == 0) cores.push_back(core);
    }
  }
  return cores;
}

std::string software() {
  neuron::Version version{};
  neuron::require("nrt_get_version", &version, sizeof version);
  const std::string driver = word_in("/sys/module/neuron/version");
  return fmt::format("runtime {}, driver {}", fmt::join(version.numbers, "."),
                     driver.empty() ? "unknown" : driver);
}

/// It never opens its core, which would shut every runner out.
class NeuronAccelerator final : public HostAccelerator {
 public:
  explicit NeuronAccelerator(std::string_view chip)
      : in_one_{cores_in_one()},
        count_{count_cores(in_one_)},
        cores_{visible_cores(count_)},
        chip_{find_chip(chip)} {
    if (in_one_ > 1 && !chip_.pairs_cores)
      throw InputError{"{} cannot pair its cores; unset {}", chip_.name, neuron::kPairingVariable};
  }

  [[nodiscard]] Record<Device> describe() const override {
    const bool paired = in_one_ > 1;
    return Record<Device>::build([&](Device::Builder device) {
      device.setTarget(Target::NEURON);
      device.setName(fmt::format("AWS {}, {}", chip_.title,
                                 paired ? "two NeuronCores as one" : "one NeuronCore"));
      device.setDeviceClass(fmt::format("{}{}", chip_.name, paired ? "-lnc2" : ""));
      device.setArchitecture(std::string{chip_.name});
      device.setUnits(paired ? in_one_ : 0);
      device.setDetails(fmt::format(
          "A NeuronCore has Tensor, Vector, Scalar and GpSimd engines, which run side by side. "
          "SBUF "
          "has 128 partitions of {} KiB, and PSUM eight banks of 512 float32 values in each "
          "partition. A product's moving operand has a free size of at most {}. One core peaks at "
          "{:g} GB/s of DMA, and at {:g}, {:g} and {:g} TFLOP/s on operands of 8, 16 and 32 bits.",
          chip_.partition_kib, chip_.most_moving, chip_.dma_gigabytes, chip_.teraflops_8,
          chip_.teraflops_16, chip_.teraflops_32));
      device.setFingerprint(software());
    });
  }

  [[nodiscard]] std::vector<std::string> peers() const override {
    std::vector<std::string> selectors;
    selectors.reserve(cores_.size());
    for (const unsigned core : cores_)
      selectors.push_back(fmt::format("{}={}", neuron::kCoresVariable, core));
    return selectors;
  }

  void admit(Command& runner, Access& access) const override {
    // The runtime numbers cores across every device that it can see.
    for (const auto& node : fs::directory_iterator{"/dev"}) {
      if (node.path().filename().string().starts_with("neuron"))
        access.devices.push_back(node.path());
    }
    const fs::path folder = neuron::runtime_folder();
    access.readable.insert(access.readable.end(), {folder, neuron::kInstallation});
    runner.environment.insert(
        runner.environment.end(),
        {"LD_LIBRARY_PATH=" + folder.string(), peers().front(),
         fmt::format("{}={}", neuron::kPairingVariable, in_one_), kExecutionTimeout});
  }

  [[nodiscard]] bool is_detached() const override { return true; }

  /// With a judge on each core, they have half of the host's memory between them.
  [[nodiscard]] std::uint64_t free_bytes() const override {
    return HostAccelerator::free_bytes() * 4 / std::max(count_, 4U);
  }

  /// No other process can use the core while a runner has it.
  std::string disturbance() override { return {}; }

  double bytes_per_second(std::uint64_t /*footprint*/) override {
    return 1e9 * chip_.dma_gigabytes * in_one_;
  }

  double flops_per_second(Dtype dtype, bool reduced) override {
    const std::uint64_t bytes = size_of(dtype);
    const double narrow = bytes == 1 ? chip_.teraflops_8 : chip_.teraflops_16;
    return 1e12 * (bytes <= 2 || reduced ? narrow : chip_.teraflops_32) * in_one_;
  }

  [[nodiscard]] Microseconds shortest_call() const override { return Microseconds{0.5}; }

 private:
  unsigned in_one_;
  unsigned count_;
  std::vector<unsigned> cores_;  ///< Its own is the first.
  Chip chip_;
};

}  // namespace

std::unique_ptr<Accelerator> open_neuron_accelerator(std::string_view chip) {
  return std::make_unique<NeuronAccelerator>(chip);
}

}  // namespace cultivar
