#pragma once

#include <cstdint>
#include <deque>
#include <unordered_map>
#include <utility>

namespace cultivar {

/// Values in the order of their ids, which only rise. References to them stay valid.
template <typename Value>
class ById {
 public:
  using Item = std::pair<const std::uint64_t, Value>;

  /// The id is above all others.
  Value& add(std::uint64_t id) {
    items_.emplace_back(id, Value{});
    positions_.emplace(id, items_.size() - 1);
    return items_.back().second;
  }

  [[nodiscard]] bool contains(std::uint64_t id) const { return positions_.contains(id); }
  /// These throw std::out_of_range.
  [[nodiscard]] Value& at(std::uint64_t id) { return items_[position_of(id)].second; }
  [[nodiscard]] const Value& at(std::uint64_t id) const { return items_[position_of(id)].second; }
  [[nodiscard]] std::size_t position_of(std::uint64_t id) const { return positions_.at(id); }

  [[nodiscard]] std::size_t size() const { return items_.size(); }
  [[nodiscard]] const Item& back() const { return items_.back(); }
  [[nodiscard]] auto begin() { return items_.begin(); }
  [[nodiscard]] auto end() { return items_.end(); }
  [[nodiscard]] auto begin() const { return items_.begin(); }
  [[nodiscard]] auto end() const { return items_.end(); }

 private:
  std::deque<Item> items_;
  std::unordered_map<std::uint64_t, std::size_t> positions_;
};

}  // namespace cultivar
