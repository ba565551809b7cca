#include "fitness/judge/oracle.h"

#include <fcntl.h>

#include <algorithm>

#include "fitness/judge/inspection.h"
#include "fitness/reference_name.h"
#include "protocol/fields.h"
#include "support/hash.h"
#include "support/text.h"
#include "tasks/workload.h"

namespace cultivar {
namespace {

static_assert(static_cast<Recipe::Kind>(Distribution::Kind::FAN_IN) == Recipe::Kind::FAN_IN);

Recipe recipe_for(const Slot& slot, Distribution::Reader distribution) {
  return {.kind = static_cast<Recipe::Kind>(distribution.getKind()),
          .low = static_cast<float>(distribution.getLow()),
          .high = static_cast<float>(distribution.getHigh()),
          .format = slot.format(),
          .values = slot.values,
          .columns = slot.dims.empty() ? 1 : static_cast<std::uint64_t>(slot.dims.back()),
          .seed = secret_number()};
}

void upload(Accelerator& accelerator, Input::Stored::Reader stored, std::byte* to,
            const Slot& slot) {
  const Descriptor file{open(stored.getPath().cStr(), O_RDONLY | O_CLOEXEC)};
  std::vector<std::byte> chunk(std::min<std::uint64_t>(slot.bytes, 1 << 24));
  for (std::uint64_t done = 0; done < slot.bytes;) {
    const ssize_t count = pread(file.get(), chunk.data(), std::min(chunk.size(), slot.bytes - done),
                                static_cast<off_t>(stored.getOffset() + done));
    if (count <= 0) {
      throw InputError{
          "cannot read the input '{}' from {}; put that file at the same path on every worker's "
          "host",
          slot.name, stored.getPath()};
    }
    accelerator.copy(to + done, chunk.data(), count);
    done += count;
  }
}

Record<Scalar> read_scalar(Accelerator& accelerator, Dtype declared, const std::byte* slot) {
  return Record<Scalar>::build([&](Scalar::Builder scalar) {
    double real = 0;
    std::int64_t integer = 0;
    if (is_floating(declared)) {
      accelerator.copy(&real, slot, sizeof real);
      scalar.setReal(real);
    } else {
      accelerator.copy(&integer, slot, sizeof integer);
      declared == Dtype::BOOL ? scalar.setBoolean(integer != 0) : scalar.setInteger(integer);
    }
  });
}

}  // namespace

Oracle::Oracle(Accelerator& accelerator, Task::Reader task, const RunnerSetup& setup,
               std::string_view library, std::uint64_t bytes, Seconds timeout)
    : accelerator_{accelerator},
      task_{task},
      timeout_{timeout},
      arena_{accelerator.share(bytes)},
      runner_{setup, arena_} {
  runner_.await_ready();
  const auto load_python =
      Record<ToRunner>::build([&](ToRunner::Builder request) { request.setLoadReference(task); });
  require(
      library.empty() ? runner_.hand_over(load_python, timeout) : runner_.load(library, timeout),
      "while it was loaded");
}

void Oracle::make(const Layout& layout, Case& made) {
  make_inputs(layout, made);
  made.reference = run_reference(layout, made);
  for (const Slot& slot : layout.outputs()) {
    accelerator_.copy(made.region.get() + slot.offset, arena_.memory.get() + slot.offset,
                      slot.bytes);
  }
}

void Oracle::make_and_repeat(const Layout& layout, Case& made) {
  make(layout, made);
  const std::byte* first = made.region.get();
  const std::string workload = describe(task_, layout.workload());
  if (const auto failure = inspect_outputs(accelerator_, layout, first, first)) {
    throw blame(
        fmt::format("gives values that are not finite on {}: {}", workload, failure->reason),
        "no kernel can match those, so fix the reference or its inputs");
  }
  made.reference = run_reference(layout, made);
  if (const auto failure = inspect_outputs(accelerator_, layout, arena_.memory.get(), first)) {
    throw blame(
        fmt::format("does not repeat on {}: the second time, {}", workload, failure->reason),
        "make its randomness an input, or widen the tolerance");
  }
}

void Oracle::make_inputs(const Layout& layout, Case& made) {
  std::byte* region = made.region.get();
  // The guard zones' byte. Zeros and ones are what stray writes most often leave.
  accelerator_.fill(region, 1 + (secret_number() % 254), layout.bytes());
  const auto sources = layout.workload().getInputs();
  for (unsigned i = 0; i < sources.size(); ++i) {
    const Slot& slot = layout.inputs()[i];
    if (sources[i].isRandom()) {
      accelerator_.generate(region + slot.offset, recipe_for(slot, sources[i].getRandom()));
    } else if (sources[i].isStored()) {
      upload(accelerator_, sources[i].getStored(), region + slot.offset, slot);
    }
  }
  make_custom_inputs(layout, made);

  made.scalars.assign(sources.size(), {});
  for (unsigned i = 0; i < sources.size(); ++i) {
    const Argument::Reader argument = task_.getInputs()[i];
    if (!argument.getByValue()) continue;
    made.scalars[i] = sources[i].isScalar() ? Record<Scalar>{sources[i].getScalar()}
                                            : read_scalar(accelerator_, argument.getDtype(),
                                                          region + layout.inputs()[i].offset);
  }
}

void Oracle::make_custom_inputs(const Layout& layout, Case& made) {
  std::vector<const Slot*> custom;
  for (unsigned i = 0; i < layout.inputs().size(); ++i) {
    if (layout.workload().getInputs()[i].isCustom()) custom.push_back(&layout.inputs()[i]);
  }
  if (custom.empty()) return;

  accelerator_.finish();
  const auto request = Record<ToRunner>::build([&](ToRunner::Builder message) {
    auto generate = message.initGenerate();
    layout.describe_call(generate.initCall(), 0, {});
    generate.setSeed(secret_number());
  });
  require(runner_.hand_over(request, timeout_),
          fmt::format("in {} on {}", task_.getCustomInputs(), describe(task_, layout.workload())));
  for (const Slot* slot : custom) {
    accelerator_.copy(made.region.get() + slot->offset, arena_.memory.get() + slot->offset,
                      slot->bytes);
  }
}

Handover Oracle::run_reference(const Layout& layout, const Case& made) {
  // It gets a copy, since some references work in place.
  accelerator_.copy(arena_.memory.get(), made.region.get(), layout.boundary());
  poison_outputs(accelerator_, layout, arena_.memory.get());
  accelerator_.finish();
  const auto request = Record<ToRunner>::build([&](ToRunner::Builder message) {
    layout.describe_call(message.initCall(), 0, made.scalars);
  });
  return require(runner_.hand_over(request, timeout_), "on " + describe(task_, layout.workload()));
}

Handover Oracle::require(Handover handover, const std::string& when) const {
  if (!handover.failure) return handover;
  throw blame(fmt::format("failed {}: {}", when, one_line(handover.failure->reason, 1500)),
              handover.failure->verdict == Verdict::TIMEOUT
                  ? "make it faster, or raise judge.reference_timeout_seconds"
                  : "fix the reference and run again");
}

InputError Oracle::blame(const std::string& cause, std::string_view remedy) const {
  return InputError{"{}: {} {}; {}", task_.getName(), reference_name(task_), cause, remedy};
}

}  // namespace cultivar
