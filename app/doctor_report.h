#pragma once

#include <functional>
#include <string>
#include <vector>

#include "protocol/doctor.capnp.h"
#include "protocol/record.h"
#include "support/error.h"

namespace cultivar {

/// The findings of `cultivar doctor`, in order.
class DoctorReport {
 public:
  using Status = Diagnosis::Status;

  /// `look` returns what it found, or throws an error of the form "cause; remedy", which is then
  /// recorded with the status `otherwise`. Says whether it returned.
  bool check(const std::string& subject, Status otherwise,
             const std::function<std::string()>& look);

  [[nodiscard]] bool ready() const;
  [[nodiscard]] const std::vector<Record<Diagnosis::Check>>& checks() const { return checks_; }

 private:
  std::vector<Record<Diagnosis::Check>> checks_;
};

/// Thrown by a check for what is no more than a warning, however much its subject matters.
class Shortcoming : public Error {
 public:
  using Error::Error;
};

}  // namespace cultivar
