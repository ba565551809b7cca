#include "fitness/judge/case.h"

#include "support/hash.h"
#include "tasks/workload.h"

namespace cultivar {
namespace {

static_assert(static_cast<Recipe::Kind>(Distribution::Kind::FAN_IN) == Recipe::Kind::FAN_IN);

std::uint8_t poison_for(Dtype dtype) {
  const bool has_nan = dtype == Dtype::BOOL || (is_floating(dtype) && dtype != Dtype::FLOAT4_E2M1);
  // Where every pattern is a number, a changing one cannot keep matching. These are far from zero.
  return has_nan ? 0xFF : 0x41 + (secret_number() % 0x3F);
}

}  // namespace

void set_out(Accelerator& accelerator, const Layout& layout, const Case& secret, std::byte* region,
             bool zeroed) {
  const std::byte* original = secret.region.get();
  accelerator.copy(region, original, layout.boundary());
  for (const Slot& slot : layout.outputs()) {
    accelerator.copy(region + slot.end(), original + slot.end(), slot.guard_bytes);
    if (slot.overwrites) {
      accelerator.copy(region + slot.offset, region + layout.inputs()[*slot.overwrites].offset,
                       slot.bytes);
    } else {
      accelerator.fill(region + slot.offset, zeroed ? 0 : poison_for(slot.dtype), slot.bytes);
    }
  }
}

void draw(Accelerator& accelerator, const Slot& slot, Distribution::Reader distribution,
          std::byte* region) {
  accelerator.generate(
      region + slot.offset,
      {.kind = static_cast<Recipe::Kind>(distribution.getKind()),
       .low = static_cast<float>(distribution.getLow()),
       .high = static_cast<float>(distribution.getHigh()),
       .format = slot.format(),
       .values = slot.values,
       .columns = slot.dims.empty() ? 1 : static_cast<std::uint64_t>(slot.dims.back()),
       .seed = secret_number()});
}

bool can_distort(const Layout& layout, unsigned input) {
  const Dtype dtype = layout.inputs()[input].dtype;
  const Input::Reader source = layout.workload().getInputs()[input];
  const bool is_mask =
      source.isRandom() && source.getRandom().getKind() == Distribution::Kind::CAUSAL_MASK;
  return is_floating(dtype) && dtype != Dtype::FLOAT4_E2M1 && !is_mask &&
         !layout.task().getInputs()[input].getByValue();
}

void distort(Accelerator& accelerator, const Layout& layout, unsigned input, Distortion distortion,
             std::byte* region) {
  const Slot& slot = layout.inputs()[input];
  distortion.format = slot.format();
  distortion.values = slot.values;
  distortion.seed = secret_number();
  accelerator.distort(region + slot.offset, distortion);
  for (const Slot& output : layout.outputs()) {
    if (output.overwrites == input)
      accelerator.copy(region + output.offset, region + slot.offset, slot.bytes);
  }
}

}  // namespace cultivar
