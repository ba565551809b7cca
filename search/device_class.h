#pragma once

#include <string_view>

#include "population/search.h"
#include "protocol/fields.h"

namespace cultivar {

/// Whether a class that a user asks for takes in a device's own: "h100" admits itself and
/// "h100-80gb-hbm3", and an empty one admits all.
inline bool admits_class(std::string_view wanted, std::string_view own) {
  return wanted.empty() || own == wanted || (own.starts_with(wanted) && own[wanted.size()] == '-');
}

/// Until a device has measured for the search, "h100" admits "h100-80gb-hbm3".
inline bool is_of_class(Device::Reader device, const Search& search) {
  const std::string_view own = view(device.getDeviceClass());
  const std::string& wanted = search.device_class;
  return device.getTarget() == search.target &&
         (search.seats.empty() ? admits_class(wanted, own) : own == wanted);
}

/// Whether the device may measure for the search: it also has the search's fingerprint.
inline bool suits(Device::Reader device, const Search& search) {
  return is_of_class(device, search) &&
         (search.seats.empty() || device.getFingerprint() == search.device().getFingerprint());
}

}  // namespace cultivar
