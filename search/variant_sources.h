#pragma once

#include <map>
#include <vector>

#include "mutators/infill.h"
#include "mutators/tuning/knobs.h"
#include "population/search.h"
#include "protocol/report.capnp.h"
#include "search/journal.h"

namespace cultivar {

/// Turns a search's stored knob settings back into kernels. It reads each family's source once.
class VariantSources {
 public:
  explicit VariantSources(const Search& search) : search_{search} {}

  const KnobSpace& space_of(const Family& family);
  const std::vector<Hole>& holes_of(const Family& family);

  /// The variant as a complete source, with its settings written in.
  Record<Kernel> kernel_of(VariantId id);

  std::vector<Record<KnobValue>> knobs_of(VariantId id);

 private:
  const Search& search_;
  std::map<VariantId, KnobSpace> spaces_;
  std::map<VariantId, std::vector<Hole>> holes_;
};

/// Records the first variant of a new family. The caller has checked the kernel's knobs, and
/// `describe` gives the operator, parents, island and idea.
void found_family(Journal& journal, const Record<Kernel>& kernel,
                  const std::function<void(Variant::Builder)>& describe);

/// Records one more of a family's knob settings.
VariantId add_to_family(Journal& journal, const Family& family, Operator op, const Setting& setting,
                        const std::string& identity);

}  // namespace cultivar
