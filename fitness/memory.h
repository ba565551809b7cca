#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace cultivar {

/// Memory that a device can address, aligned to 256 bytes. The host reaches it only by copying.
using Memory = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

}  // namespace cultivar
