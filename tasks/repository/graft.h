#pragma once

#include <functional>
#include <string>

#include "protocol/task.capnp.h"
#include "tasks/kernel/python_text.h"
#include "tasks/repository/call.h"

/// Two versions of a repository's function in one set of files, for a guard or a splice.
namespace cultivar {

/// Which calls go to the second version.
struct Detour {
  std::string helpers;  ///< Code to put before the function.
  std::string condition;
};

/// Is given the second version's name, and whether it keeps anything between calls.
using DetourWriter =
    std::function<Detour(const Recognition& call, const std::string& name, bool keeps_state)>;

/// The files `base`, in which the function first hands some calls to its version in `variant`.
/// Whatever that version needs and `base` lacks is added at the end of its file, with `suffix`
/// after any name that is taken. No line of `base` is lost, so its other functions are unchanged.
/// Throws InputError as `recognise_call` does, and if both versions would need the same state.
TextFiles graft(Task::Reader task, const TextFiles& base, const TextFiles& variant,
                std::string suffix, const DetourWriter& detour);

/// Whether the kernel can be either side of a graft.
bool can_graft(Task::Reader task, Kernel::Reader kernel);

}  // namespace cultivar
