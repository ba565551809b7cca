#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "support/files.h"

namespace cultivar {

std::string_view version();

/// The folder that holds `bin/`, `libexec/cultivar/` and, in a bundle, `lib/`.
fs::path installation_root();

/// One of our own files in `libexec/cultivar/`. Throws Unavailable if it is missing.
fs::path helper_path(std::string_view name);

/// A program, by path or by name. One that came in the bundle goes before one on PATH.
std::optional<fs::path> find_program(std::string_view name);

/// An environment variable; empty when it is unset or blank.
std::optional<std::string> environment_variable(const std::string& name);

}  // namespace cultivar
