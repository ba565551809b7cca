#include "fitness/judge/checks/discrete_inputs.h"

#include <algorithm>
#include <array>
#include <cfloat>
#include <numeric>
#include <span>
#include <utility>

namespace cultivar {
namespace {

bool is_named(const Discrete& tensor, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(
      parts, [&](std::string_view part) { return tensor.name.find(part) != std::string::npos; });
}

bool is_sorted(const Discrete& tensor) {
  return std::ranges::is_sorted(tensor.values) && tensor.values.front() < tensor.values.back();
}

/// Positions such as 0, 1, 2 are sorted too, and may come in any order.
bool are_offsets(const Discrete& tensor) {
  if (!is_sorted(tensor)) return false;
  if (is_named(tensor, {"ptr", "offset", "cu_", "cum", "start", "bound"})) return true;
  const auto last = static_cast<std::int64_t>(tensor.values.back());
  return tensor.values.front() == 0 && tensor.sizes.contains(last) &&
         last >= std::ssize(tensor.values);
}

bool are_lengths(const Discrete& tensor) {
  return is_named(tensor, {"len", "count", "size", "num_"}) && !are_offsets(tensor);
}

bool has_repeats(std::vector<double> values) {
  std::ranges::sort(values);
  return std::ranges::adjacent_find(values) != values.end();
}

/// The slices of the first axis that has more than one.
std::vector<std::span<double>> slices_of(Discrete& tensor) {
  const auto axis = std::ranges::find_if(tensor.dims, [](std::int64_t dim) { return dim > 1; });
  const std::size_t size = tensor.values.size() / (axis == tensor.dims.end() ? 1 : *axis);
  std::vector<std::span<double>> slices;
  for (std::size_t at = 0; at < tensor.values.size(); at += size)
    slices.emplace_back(tensor.values.data() + at, size);
  return slices;
}

double draw_up_to(Discrete& tensor, double most) {
  return static_cast<double>(tensor.random() % (static_cast<std::uint64_t>(most) + 1));
}

/// Keeps their sum.
void move_between(Discrete& tensor, std::span<double> lengths) {
  const double longest = tensor.has_stated_maximum ? std::ranges::max(lengths) : DBL_MAX;
  for (double& from : lengths) {
    double& to = lengths[tensor.random() % lengths.size()];
    const double moved = draw_up_to(tensor, std::max(std::min(from - 1, longest - to), 0.0));
    from -= moved;
    to += moved;
  }
}

}  // namespace

void vary_mask(Discrete& mask, bool to_zero) {
  const auto [least, most] = std::ranges::minmax(mask.values);
  // A float mask that is all zeros is added, since to multiply by it would leave nothing.
  const double other = least < 0 ? least : most == 0 && mask.is_floating ? -DBL_MAX : 1;
  const auto width = static_cast<std::size_t>(mask.dims.empty() ? 1 : mask.dims.back());
  constexpr std::array kShares{0.1, 0.5, 0.9, 1.0};
  for (std::size_t row = 0; row < mask.values.size(); row += width) {
    // A lone row must change, and not to one state throughout.
    std::bernoulli_distribution changes{row == 0 ? 0.5
                                                 : kShares.at(mask.random() % kShares.size())};
    std::array<bool, 2> has_seen{};
    for (double& value : std::span{mask.values}.subspan(row, width)) {
      const bool is_kept = !std::exchange(has_seen.at(value == 0 ? 0 : 1), true) && width > 1;
      if (!is_kept && changes(mask.random)) value = to_zero ? 0 : other;
    }
  }
}

void reorder(Discrete& indices) {
  if (are_offsets(indices) || (is_sorted(indices) && has_repeats(indices.values))) return;
  std::vector<std::span<double>> slices = slices_of(indices);
  const std::vector<double> before = indices.values;
  for (std::size_t i = slices.size(); i-- > 1;)
    std::ranges::swap_ranges(slices[i], slices[indices.random() % i]);
  // Rows that are all alike, as a batch's positions are, change only if each is turned.
  if (indices.values != before || indices.dims.size() < 2) return;
  for (const std::span<double> slice : slices) {
    if (!has_repeats({slice.begin(), slice.end()})) std::ranges::shuffle(slice, indices.random);
  }
}

void repeat_values(Discrete& indices) {
  if (are_offsets(indices) || are_lengths(indices) || !has_repeats(indices.values)) return;
  const bool was_sorted = is_sorted(indices);
  const std::vector<std::span<double>> slices = slices_of(indices);
  for (const std::span<double> slice : slices) {
    if (indices.random() % 2 == 0 && slice.data() != slices[0].data())
      std::ranges::copy(slices[0], slice.begin());
  }
  if (was_sorted) std::ranges::sort(indices.values);
}

void vary_lengths(Discrete& tensor) {
  std::vector<double>& values = tensor.values;
  if (are_offsets(tensor)) {
    std::adjacent_difference(values.begin(), values.end(), values.begin());
    move_between(tensor, std::span{values}.subspan(1));
    std::partial_sum(values.begin(), values.end(), values.begin());
    return;
  }
  const bool is_level = std::ranges::count(values, values[0]) == std::ssize(values);
  if (!are_lengths(tensor) && !is_level) return;
  const auto total = static_cast<std::int64_t>(std::reduce(values.begin(), values.end()));
  if (values.size() > 1 && tensor.sizes.contains(total) && values[0] > 1) {
    // The longest may be the axis that they are padded to, whatever their total happens to be.
    tensor.has_stated_maximum |=
        tensor.sizes.contains(static_cast<std::int64_t>(std::ranges::max(values)));
    return move_between(tensor, values);
  }
  for (double& value : values) {
    if (value > 1) value = 1 + draw_up_to(tensor, value - 2);
  }
}

}  // namespace cultivar
