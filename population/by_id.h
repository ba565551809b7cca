#pragma once

#include <cstdint>
#include <deque>
#include <stdexcept>
#include <utility>
#include <vector>

namespace cultivar {

/// Values in the order of their ids, which only rise. References to them stay valid. A lookup reads
/// one slot of a flat table. With std::unordered_map, cache misses cost the broker 8% of its time.
template <typename Value>
class ById {
 public:
  using Item = std::pair<const std::uint64_t, Value>;

  /// The id is above all others.
  Value& add(std::uint64_t id) {
    items_.emplace_back(id, Value{});
    if (2 * items_.size() > slots_.size()) {
      slots_.assign(2 * slots_.size(), {});
      for (std::size_t i = 0; i < items_.size(); ++i)
        slots_[slot_of(items_[i].first)] = {items_[i].first, i + 1};
    }
    slots_[slot_of(id)] = {id, items_.size()};
    return items_.back().second;
  }

  [[nodiscard]] bool contains(std::uint64_t id) const { return slots_[slot_of(id)].number != 0; }
  /// These throw std::out_of_range.
  [[nodiscard]] Value& at(std::uint64_t id) { return items_[position_of(id)].second; }
  [[nodiscard]] const Value& at(std::uint64_t id) const { return items_[position_of(id)].second; }
  [[nodiscard]] std::size_t position_of(std::uint64_t id) const {
    const std::size_t number = slots_[slot_of(id)].number;
    if (number == 0) throw std::out_of_range{"no such id"};
    return number - 1;
  }

  [[nodiscard]] std::size_t size() const { return items_.size(); }
  [[nodiscard]] const Item& back() const { return items_.back(); }
  [[nodiscard]] auto begin() { return items_.begin(); }
  [[nodiscard]] auto end() { return items_.end(); }
  [[nodiscard]] auto begin() const { return items_.begin(); }
  [[nodiscard]] auto end() const { return items_.end(); }

 private:
  struct Slot {
    std::uint64_t id = 0;
    std::size_t number = 0;  ///< Of its item, from 1.
  };

  /// The one that has the id, or the empty one that would.
  [[nodiscard]] std::size_t slot_of(std::uint64_t id) const {
    const std::size_t mask = slots_.size() - 1;
    std::size_t slot = ((id * 0x9E3779B97F4A7C15) >> 32) & mask;
    while (slots_[slot].number != 0 && slots_[slot].id != id) slot = (slot + 1) & mask;
    return slot;
  }

  std::deque<Item> items_;
  std::vector<Slot> slots_ = std::vector<Slot>(8);
};

}  // namespace cultivar
