#pragma once

#include "search/journal.h"

namespace cultivar {

/// Records the first variant of a new family. The caller has checked the kernel's knobs, and
/// `describe` gives the operator, parents, island and idea.
void found_family(Journal& journal, const Record<Kernel>& kernel,
                  const std::function<void(Variant::Builder)>& describe);

/// Gives it the operator, island and parents of the request that it comes of.
void describe_child(Variant::Builder variant, ProposeJob::Reader request);

/// Records one more of a family's knob settings.
VariantId add_to_family(Journal& journal, const Family& family, Operator op, const Setting& setting,
                        const std::string& identity);

}  // namespace cultivar
