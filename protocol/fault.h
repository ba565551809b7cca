#pragma once

#include <exception>

#include "protocol/evaluate.capnp.h"

namespace cultivar {

/// Writes down an exception so that it can cross to another process with its blame intact.
void describe_fault(Fault::Builder fault, const std::exception& error);

/// Throws it again, as InputError or Unavailable.
[[noreturn]] void raise_fault(Fault::Reader fault);

}  // namespace cultivar
