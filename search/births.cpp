#include "search/births.h"

#include "mutators/identity.h"
#include "protocol/fields.h"
#include "tasks/kernel/language.h"

namespace cultivar {

void found_family(Journal& journal, const Record<Kernel>& kernel,
                  const std::function<void(Variant::Builder)>& describe) {
  const Setting written = KnobSpace{std::string{source_of(*kernel)}}.written();
  journal.record([&](Entry::Builder entry) {
    Variant::Builder variant = entry.initBorn();
    variant.setId(journal.next_variant_id());
    variant.setFamily(journal.next_variant_id());
    variant.setKernel(journal.keep(kernel));
    variant.setIdentity(identity_of(*kernel));
    fill(variant.initKnobs(written.size()), written);
    describe(variant);
  });
}

void describe_child(Variant::Builder variant, ProposeJob::Reader request) {
  variant.setOperator(request.getOperator());
  variant.setIsland(request.getIsland());
  auto parents = variant.initParents(request.getParents().size());
  for (unsigned i = 0; i < parents.size(); ++i) parents.set(i, request.getParents()[i].getId());
}

VariantId add_to_family(Journal& journal, const Family& family, Operator op, const Setting& setting,
                        const std::string& identity) {
  const VariantId id = journal.next_variant_id();
  journal.record([&](Entry::Builder entry) {
    Variant::Builder variant = entry.initBorn();
    variant.setId(id);
    variant.setOperator(op);
    variant.setParents({family.id()});
    variant.setIsland(family.island);
    variant.setFamily(family.id());
    variant.setIdentity(identity);
    fill(variant.initKnobs(setting.size()), setting);
  });
  return id;
}

}  // namespace cultivar
