#include "search/variant_sources.h"

#include "mutators/identity.h"
#include "protocol/fields.h"
#include "tasks/kernel/language.h"

namespace cultivar {

const KnobSpace& VariantSources::space_of(const Family& family) {
  const auto known = spaces_.find(family.id());
  if (known != spaces_.end()) return known->second;
  return spaces_.emplace(family.id(), std::string{source_of(*family.kernel)}).first->second;
}

const std::vector<Hole>& VariantSources::holes_of(const Family& family) {
  const auto [holes, is_new] = holes_.try_emplace(family.id());
  if (is_new) holes->second = holes_in(*family.kernel);
  return holes->second;
}

Record<Kernel> VariantSources::kernel_of(VariantId id) {
  const Family& family = search_.family_of(id);
  if (id == family.id()) return family.kernel;
  const Setting setting = to_vector(search_.members.at(id).variant->getKnobs());
  return with_source(*family.kernel, space_of(family).render(setting));
}

std::vector<Record<KnobValue>> VariantSources::knobs_of(VariantId id) {
  const auto setting = search_.members.at(id).variant->getKnobs();
  std::vector<Record<KnobValue>> values;
  for (const Knob& knob : space_of(search_.family_of(id)).knobs()) {
    values.push_back(Record<KnobValue>::build([&](KnobValue::Builder value) {
      value.setName(knob.name);
      value.setValue(knob.values.at(setting[values.size()]));
    }));
  }
  return values;
}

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
