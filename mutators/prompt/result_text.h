#pragma once

#include <string>

#include "protocol/report.capnp.h"
#include "protocol/session.capnp.h"
#include "protocol/task.capnp.h"

/// What the instruments found, in words for a model.
namespace cultivar {

/// "1 try" or "3 tries".
std::string tries_text(std::size_t count);

/// The machine code if it has that, and otherwise the compiler's report.
std::string result_text(BuildReport::Reader build);
std::string result_text(Task::Reader task, TryReport::Reader tried);

/// A line on each try, and what the session has left.
std::string standings_text(SessionReport::Reader session);

}  // namespace cultivar
