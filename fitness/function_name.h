#pragma once

#include <cxxabi.h>

#include <cstdlib>
#include <memory>
#include <string>

#include "support/text.h"

namespace cultivar {

/// A device function's symbol as people write it, without its type or parameters.
inline std::string function_name(const std::string& symbol) {
  constexpr std::size_t kMostBytes = 120;
  const std::unique_ptr<char, decltype(&std::free)> plain{
      symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr)
                               : nullptr,
      std::free};
  if (!plain) return clip(symbol, kMostBytes);
  std::string name = replace_all(plain.get(), "(anonymous namespace)::", "");
  if (name.starts_with("void ")) name.erase(0, std::string_view{"void "}.size());
  for (int depth = 0; name.ends_with(')') || (depth > 0 && !name.empty()); name.pop_back()) {
    depth += static_cast<int>(name.back() == ')') - static_cast<int>(name.back() == '(');
  }
  return clip(name, kMostBytes);
}

}  // namespace cultivar
