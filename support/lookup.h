#pragma once

namespace cultivar {

/// The map's value for the key, or else a default one: zero or empty.
template <typename Map>
const typename Map::mapped_type& at_or_default(const Map& map, const typename Map::key_type& key) {
  static const typename Map::mapped_type none{};
  const auto found = map.find(key);
  return found == map.end() ? none : found->second;
}

}  // namespace cultivar
