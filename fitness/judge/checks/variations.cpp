#include "fitness/judge/checks/variations.h"

#include <algorithm>
#include <bit>

#include "fitness/judge/checks/comparison.h"
#include "fitness/judge/checks/discrete_inputs.h"
#include "protocol/fields.h"
#include "support/hash.h"
#include "support/text.h"
#include "tasks/shapes/ranges.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

using Alteration = std::function<bool(Case&)>;

/// Masks and indices are changed on the host.
constexpr std::uint64_t kMostDiscreteValues = 1 << 24;
/// A scalar under this is taken for an epsilon, which shows only when it is far larger.
constexpr double kSmallScalar = 1e-2;

bool names_a_maximum(Task::Reader task) {
  const auto any = [](auto list) {
    return std::ranges::any_of(to_vector(list), [](auto each) {
      return lower_case(view(each.getName())).find("max") != std::string::npos;
    });
  };
  return any(task.getAxes()) || any(task.getInputs());
}

class Varier {
 public:
  Varier(TaskContext& context, const WorkloadState& workload, unsigned input)
      : context_{context},
        layout_{workload.layout},
        input_{input},
        slot_{layout_.inputs()[input]} {}

  void add_for_scalar(std::vector<Variation>& all) const {
    const std::string words = fmt::format("another value of {}", slot_.name);
    if (layout_.task().getInputs()[input_].getDtype() == Dtype::BOOL) {
      all.push_back({words, {scalar([](auto each) { each.setBoolean(!each.getBoolean()); })}});
    } else if (is_floating(slot_.dtype)) {
      const Alteration gentle = scalar([](Scalar::Builder each) {
        each.setReal(each.getReal() == 0 ? 0.25 : 0.75 * each.getReal());
      });
      const auto further = [&](double if_small) {
        return scalar([if_small](Scalar::Builder each) {
          const bool is_small = std::abs(each.getReal()) < kSmallScalar;
          each.setReal(is_small ? each.getReal() * if_small : each.getReal() / 16);
        });
      };
      all.push_back({words, {gentle, further(0x1p10), further(0x1p7)}});
    } else if (!axis_followed_by(layout_.task(), input_)) {
      all.push_back({words, {scalar([sizes = sizes_in(layout_.workload())](Scalar::Builder each) {
                       const std::int64_t value = each.getInteger();
                       if (sizes.contains(value)) return;
                       const bool is_round = std::has_single_bit(static_cast<std::uint64_t>(value));
                       const std::int64_t nearby = is_round ? value / 2 : value - 1;
                       // A negative number often turns something off.
                       each.setInteger(value < 2 ? std::max<std::int64_t>(value + 1, 1) : nearby);
                     })}});
    }
  }

  /// Scaling keeps a symmetric matrix symmetric and a sorted row sorted, so it comes first.
  void add_for_floats(std::vector<Variation>& all, InputKind kind, bool is_faint) const {
    std::vector<Alteration> steps{distortion({.scale = 0.5}), distortion({.noise = 0.5})};
    if (kind == InputKind::constant)
      steps = {distortion({.noise = 0.5}), distortion({.scatter = 0.25})};
    if (is_faint) steps.insert(steps.end(), 3, distortion({.scale = 32}));
    all.push_back({fmt::format("other values of {}", slot_.name), std::move(steps)});
  }

  void add_for_mask(std::vector<Variation>& all) const {
    for (const bool to_zero : {false, true}) {
      all.push_back({fmt::format("{} zeros in the mask {}", to_zero ? "more" : "fewer", slot_.name),
                     {on_host([to_zero](Discrete& mask) { vary_mask(mask, to_zero); })},
                     true});
    }
  }

  void add_for_whole_numbers(std::vector<Variation>& all, bool is_random) const {
    all.push_back({fmt::format("many equal values in {}", slot_.name), {on_host(repeat_values)}});
    if (is_random) return;
    all.push_back(
        {fmt::format("the values of {} in another order", slot_.name), {on_host(reorder)}});
    all.push_back({fmt::format("other lengths in {}", slot_.name), {on_host(vary_lengths)}});
  }

 private:
  Alteration scalar(const std::function<void(Scalar::Builder)>& change) const {
    return [input = input_, change](Case& made) {
      const Record<Scalar> before = made.scalars[input];
      return (made.scalars[input] = before.with(change)) != before;
    };
  }

  [[nodiscard]] Alteration distortion(const Distortion& change) const {
    return [*this, change](Case& made) {
      distort(context_.accelerator(), layout_, input_, change, made.region.get());
      return true;
    };
  }

  Alteration on_host(const std::function<void(Discrete&)>& change) const {
    return [*this, change](Case& made) {
      Accelerator& accelerator = context_.accelerator();
      const std::vector<double> before =
          Inspector{accelerator, layout_}.values_of(slot_, made.region.get(), 0, slot_.values);
      Discrete tensor{.name = lower_case(slot_.name),
                      .dims = slot_.strides.empty() ? slot_.dims : std::vector{std::ssize(before)},
                      .is_floating = is_floating(slot_.dtype),
                      .values = before,
                      .sizes = sizes_in(layout_.workload()),
                      .has_stated_maximum = names_a_maximum(layout_.task()),
                      .random = std::mt19937_64{secret_number()}};
      change(tensor);
      if (tensor.values == before) return false;
      // Values that stay keep their bytes, since a double cannot hold every one.
      std::vector<std::uint64_t> raw((slot_.bytes + 7) / 8);
      accelerator.copy(raw.data(), made.region.get() + slot_.offset, slot_.bytes);
      for (std::size_t i = 0; i < before.size(); ++i) {
        if (tensor.values[i] != before[i])
          store_value(slot_.format(), raw.data(), i, tensor.values[i]);
      }
      accelerator.copy(made.region.get() + slot_.offset, raw.data(), slot_.bytes);
      return true;
    };
  }

  TaskContext& context_;
  const Layout& layout_;
  unsigned input_;
  const Slot& slot_;
};

}  // namespace

std::vector<Variation> variations_of(TaskContext& context, const WorkloadState& workload) {
  std::vector<Variation> all;
  for (unsigned i = 0; i < workload.kinds.size(); ++i) {
    const Varier varier{context, workload, i};
    const InputKind kind = workload.kinds[i];
    const bool is_random = workload.layout.workload().getInputs()[i].isRandom();
    const bool is_faint = context.faint_inputs.contains(i);
    const bool fits_host = workload.layout.inputs()[i].values <= kMostDiscreteValues;
    // A detached device has its scalars compiled in.
    if (context.task().getInputs()[i].getByValue() && !is_random &&
        !context.accelerator().is_detached())
      varier.add_for_scalar(all);
    if (is_continuous(kind) && (!is_random || is_faint)) varier.add_for_floats(all, kind, is_faint);
    if (kind == InputKind::mask && fits_host) varier.add_for_mask(all);
    if (kind == InputKind::whole && fits_host) varier.add_for_whole_numbers(all, is_random);
  }
  return all;
}

}  // namespace cultivar
