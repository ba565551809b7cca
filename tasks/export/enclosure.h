#pragma once

#include <string>
#include <string_view>

#include "tasks/python_text.h"

namespace cultivar {

/// A C++ or CUDA file inside a namespace, so that its names cannot meet those of another file. Its
/// includes go before that, and its macros end with it. `beside` are the files that it may include.
/// Throws InputError if it includes itself.
std::string enclosed(std::string_view source, std::string_view name, const TextFiles& beside = {});

}  // namespace cultivar
