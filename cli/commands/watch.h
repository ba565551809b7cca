#pragma once

#include "cli/options.h"

namespace cultivar {

/// `status --watch`: keeps the searches in view until they end, the user interrupts, or nothing
/// reads stdout any more. Once it has seen a broker, it outlasts that broker's silence.
ExitCode watch(const Options& options);

}  // namespace cultivar
