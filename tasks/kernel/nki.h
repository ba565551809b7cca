#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "protocol/target_traits.h"

/// What sets the neuron target's kernels apart from other Python.
namespace cultivar {

/// The target that this code can only run on, if there is one: its language's, or neuron for NKI.
std::optional<Target> target_needed_by(Kernel::Reader code);

/// "nki" or "neuronxcc.nki"
std::string_view package_of(NkiDialect dialect);

/// The imports that a kernel in this dialect opens with.
std::string nki_imports(NkiDialect dialect);

/// Throws InputError if the task has an argument that an NKI kernel cannot take.
void check_fits_nki(Task::Reader task);

}  // namespace cultivar
