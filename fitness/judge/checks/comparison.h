#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fitness/judge/accelerator.h"
#include "fitness/judge/failure.h"
#include "fitness/judge/layout.h"

namespace cultivar {

/// Compares regions on the device that are laid out as one workload is.
class Inspector {
 public:
  Inspector(Accelerator& accelerator, const Layout& layout)
      : accelerator_{accelerator}, layout_{layout} {}

  /// One for each output.
  [[nodiscard]] std::vector<Tally> tally(const std::byte* actual, const std::byte* expected) const;
  /// As if each value of that output were `level`.
  [[nodiscard]] Tally tally_level(unsigned output, double level, const std::byte* expected) const;

  /// Whether an output with this tally meets the workload's tolerance, by SOL-ExecBench's rule
  /// and NKIBench's.
  [[nodiscard]] bool is_tolerated(unsigned output, const Tally& tally) const;

  /// Holds each output to that rule, and then its relative error to any limit that it has.
  [[nodiscard]] std::optional<Failure> inspect_outputs(
      const std::byte* actual, const std::byte* expected,
      const std::vector<double>& limits = {}) const;

  /// Checks that the inputs and every guard zone are as they were. An input may instead be as it
  /// is in `left`, the region after the reference's run, if the reference changed it.
  [[nodiscard]] std::optional<Failure> inspect_surroundings(const std::byte* actual,
                                                            const std::byte* original,
                                                            const std::byte* left = nullptr) const;

  /// "y[3, 17] is 0 but should be 0.25"
  [[nodiscard]] std::string example(unsigned output, std::uint64_t index, const std::byte* actual,
                                    const std::byte* expected) const;

  [[nodiscard]] std::vector<double> values_of(const Slot& slot, const std::byte* region,
                                              std::uint64_t first, std::uint64_t most) const;

  /// The same, with each output's absolute tolerance no more than a share of its typical value.
  [[nodiscard]] Inspector scaled_to(const std::byte* expected) const;

 private:
  [[nodiscard]] Comparison pair_for(unsigned output, const std::byte* actual,
                                    const std::byte* expected) const;
  [[nodiscard]] Tally tally_input(const Slot& input, const std::byte* actual,
                                  const std::byte* left) const;
  [[nodiscard]] std::string explain(unsigned output, const Tally& tally, const std::byte* actual,
                                    const std::byte* expected) const;
  /// Where the values are that do not match by `pair`'s rule, whose tally this is.
  [[nodiscard]] std::string locate(unsigned output, const Comparison& pair, const Tally& tally,
                                   const std::byte* actual, const std::byte* expected) const;

  Accelerator& accelerator_;
  const Layout& layout_;
  std::vector<double> most_atol_;
};

}  // namespace cultivar
