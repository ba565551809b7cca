#include "fitness/judge/case.h"

#include "support/hash.h"
#include "tasks/shapes/workload.h"

namespace cultivar {

static_assert(static_cast<InputRecipe::Kind>(Distribution::Kind::FAN_IN) ==
              InputRecipe::Kind::FAN_IN);

std::uint8_t poison_for(const Layout& layout, const Slot& slot) {
  const Dtype dtype = slot.dtype;
  const bool is_nan =
      is_floating(dtype) && dtype != Dtype::FLOAT4_E2M1 && !small_float(slot.format()).has_one_zero;
  if (dtype == Dtype::BOOL || (is_nan && layout.non_finite() != NonFinite::all)) return 0xFF;
  // Where any pattern may be right, a changing one cannot keep matching. These are far from zero,
  // and finite in every format.
  return 0x41 + (secret_number() % 0x3B);
}

void reset_outputs(Accelerator& accelerator, const Layout& layout, const Case& secret,
                   std::byte* region, bool zeroed) {
  for (const Slot& slot : layout.outputs()) {
    if (slot.overwrites) continue;
    accelerator.copy(region + slot.end(), secret.region.get() + slot.end(), slot.guard_bytes);
    accelerator.fill(region + slot.offset, zeroed ? 0 : poison_for(layout, slot), slot.bytes);
  }
}

std::vector<Copy> input_copies(const Layout& layout, const Case& secret, std::byte* region) {
  std::vector<Copy> copies{{region, secret.region.get(), layout.boundary()}};
  for (const Slot& slot : layout.outputs()) {
    if (!slot.overwrites) continue;
    // The two have like guard zones.
    const Slot& input = layout.inputs()[*slot.overwrites];
    copies.push_back(
        {region + slot.offset, secret.region.get() + input.offset, slot.bytes + slot.guard_bytes});
  }
  return copies;
}

void copy_outputs(Accelerator& accelerator, const Layout& layout, std::byte* to,
                  const std::byte* from) {
  for (const Slot& slot : layout.outputs())
    accelerator.copy(to + slot.offset, from + slot.offset, slot.bytes);
}

void set_out(Accelerator& accelerator, const Layout& layout, const Case& secret, std::byte* region,
             bool zeroed) {
  reset_outputs(accelerator, layout, secret, region, zeroed);
  for (const Copy& each : input_copies(layout, secret, region))
    accelerator.copy(each.to, each.from, each.bytes);
}

void post_call(Accelerator& accelerator, const Layout& layout, const Case& secret, Runner& runner,
               const Arena& arena, std::uint64_t offset, Seconds timeout) {
  set_out(accelerator, layout, secret, arena.memory.get() + offset);
  accelerator.finish();
  runner.post(
      [&](ToRunner::Builder request) {
        layout.describe_call(request.initBind(), offset, secret.scalars);
      },
      timeout);
  if (has_constants(layout.task()))
    runner.post([](ToRunner::Builder request) { request.setPrepare(); }, timeout);
  runner.post([](ToRunner::Builder request) { request.setCall(Manner::UNTIMED); }, timeout);
}

void draw(Accelerator& accelerator, const Slot& slot, Distribution::Reader distribution,
          std::byte* region) {
  accelerator.generate(
      region + slot.offset,
      {.kind = static_cast<InputRecipe::Kind>(distribution.getKind()),
       .low = static_cast<float>(distribution.getLow()),
       .high = static_cast<float>(distribution.getHigh()),
       .format = slot.format(),
       .values = slot.values,
       .columns = slot.dims.empty() ? 1 : static_cast<std::uint64_t>(slot.dims.back()),
       .seed = secret_number()});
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
