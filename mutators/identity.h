#pragma once

#include <string>
#include <vector>

#include "mutators/tuning/knobs.h"
#include "protocol/task.capnp.h"

namespace cultivar {

/// A short hash that is equal for kernels that differ only in comments and spacing.
/// `knob:` and `require:` comments count, because they change what can be tuned.
std::string identity_of(Kernel::Reader kernel);

/// The identities of one kernel's knob settings, for the cost of reading its source once.
class SettingIdentities {
 public:
  /// `space` is that of the kernel's source.
  SettingIdentities(Kernel::Reader kernel, const KnobSpace& space);

  /// As `identity_of` gives for the kernel with that setting written in.
  [[nodiscard]] std::string of(const Setting& setting) const;

 private:
  std::vector<std::string> between_;              ///< What is hashed around the knobs' literals,
  std::vector<std::vector<std::string>> values_;  ///< and for each value of each.
};

}  // namespace cultivar
