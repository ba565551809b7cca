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

/// `configured`, or else ours among the user's caches. Throws InputError if there is no such place.
fs::path cache_folder(std::string_view configured);

/// Ours among the user's lasting data. Empty if there is no such place.
fs::path data_folder();

/// An environment variable; empty when it is unset or blank.
std::optional<std::string> environment_variable(const std::string& name);

}  // namespace cultivar
