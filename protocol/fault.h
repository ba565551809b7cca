#pragma once

#include <exception>

#include "protocol/evaluate.capnp.h"
#include "protocol/fields.h"
#include "support/error.h"

namespace cultivar {

/// Writes down an exception so that it can cross to another process with its blame intact.
inline void describe_fault(Fault::Builder fault, const std::exception& error) {
  const bool bad_input = dynamic_cast<const InputError*>(&error) != nullptr;
  fault.setReason(error.what());
  fault.setBadInput(bad_input);
  fault.setPermanent(bad_input || dynamic_cast<const PermanentlyUnavailable*>(&error) != nullptr);
  fault.setOutOfCredit(dynamic_cast<const OutOfCredit*>(&error) != nullptr);
  fault.setMayBeBilled(dynamic_cast<const Unanswered*>(&error) != nullptr);
}

/// Throws it again, as InputError or Unavailable.
[[noreturn]] inline void raise_fault(Fault::Reader fault) {
  if (fault.getBadInput()) throw InputError{"{}", fault.getReason()};
  if (fault.getPermanent()) throw PermanentlyUnavailable{"{}", fault.getReason()};
  throw Unavailable{"{}", fault.getReason()};
}

}  // namespace cultivar
