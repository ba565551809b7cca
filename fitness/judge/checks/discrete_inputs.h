#pragma once

#include <cstdint>
#include <random>
#include <set>
#include <string>
#include <vector>

/// Changes to masks, indices, lengths and offsets that keep what a kernel may rely on. Each leaves
/// a tensor as it is where it does not apply.
namespace cultivar {

struct Discrete {
  std::string name;  ///< In lower case.
  std::vector<std::int64_t> dims;
  bool is_floating = false;
  std::vector<double> values;
  std::set<std::int64_t> sizes;     ///< Every size in its workload.
  bool has_stated_maximum = false;  ///< Some other input or axis may state its longest length.
  std::mt19937_64 random;
};

/// Gives many places the one state. Each row keeps the first place that has each state, so none
/// is shut out entirely.
void vary_mask(Discrete& mask, bool to_zero);

/// Shuffles indices along the first axis that has a choice, so that each row stays as it was.
/// Values that are sorted, with repeats, stay so.
void reorder(Discrete& indices);

/// Makes half of them equal, unless they are all different and so may have to be.
void repeat_values(Discrete& indices);

/// Shortens lengths, or moves the boundaries between offsets. A total that is one of the
/// workload's sizes is kept, and no length that was above zero becomes zero.
void vary_lengths(Discrete& tensor);

}  // namespace cultivar
