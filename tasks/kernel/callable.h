#pragma once

#include <string>
#include <string_view>

#include "tasks/export/artefact.h"

namespace cultivar {

/// For a harness, which calls a kernel only as it was tested, and so needs no guard.
///
/// One Python text that holds the whole kernel, and defines `_call(inputs, buffers=None)`, which
/// returns the list of outputs. A native kernel is built when it is imported, with no framework
/// header, and called through ctypes. `entry` is the name that the caller will define after it.
std::string callable_source(const Winner& winner, std::string_view entry);

}  // namespace cultivar
