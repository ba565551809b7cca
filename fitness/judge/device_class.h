#pragma once

#include <cctype>
#include <string>
#include <string_view>

#include "support/text.h"

namespace cultivar {

/// "NVIDIA H100 80GB HBM3" as "h100-80gb-hbm3".
inline std::string device_class_of(std::string_view name) {
  std::string words = lower_case(name);
  for (const char* noise : {"nvidia", "(r)", "(tm)"}) words = replace_all(words, noise, "");
  std::string slug;
  for (const char letter : words) {
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0) {
      slug += letter;
    } else if (!slug.empty() && slug.back() != '-') {
      slug += '-';
    }
  }
  if (slug.ends_with('-')) slug.pop_back();
  return slug;
}

}  // namespace cultivar
