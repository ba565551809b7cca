#pragma once

#include <string_view>

namespace cultivar::html {

/// report.css and report.js, which the build embeds.
extern const std::string_view kStyle;
extern const std::string_view kScript;

}  // namespace cultivar::html
