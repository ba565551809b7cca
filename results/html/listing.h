#pragma once

#include <string_view>

#include "results/html/markup.h"

/// Code that folds away. Each shows whole lines up to `room` bytes, and says what it left out.
namespace cultivar::html {

/// With its lines numbered.
Markup source_listing(std::string_view path, std::string_view source, std::size_t room);

/// Empty if nothing changed. A short one starts unfolded.
Markup diff_listing(std::string_view path, std::string_view before, std::string_view after,
                    std::size_t room);

}  // namespace cultivar::html
