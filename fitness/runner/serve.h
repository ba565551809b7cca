#pragma once

#include <cstdint>

extern "C" {

/// An interpreter's side of a runner: it performs a step, given that step's record as JSON.
/// On failure it prints why and returns nonzero.
using CultivarHost = int (*)(const char* step, const char* json, void* arena, std::uint64_t bytes);

/// Serves the judge on descriptor 3, with the arena on descriptor 4, until the judge hangs up.
/// `host` is null in a native runner. Returns the process's exit code.
__attribute__((visibility("default"))) int cultivar_serve(CultivarHost host);
}
