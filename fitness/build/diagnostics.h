#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "protocol/profile.capnp.h"
#include "protocol/record.h"

/// Reading what compilers print.
namespace cultivar {

/// The first few distinct errors, each with its source line and where in the kernel it arose.
/// Output in which no error can be told apart is kept, up to a modest length.
std::string errors_in(std::string_view output);

/// The registers, spills and static shared memory of each function in `ptxas -v` output.
std::vector<Record<Launch>> functions_in(std::string_view output);

/// The same, by what `cuobjdump -res-usage` printed. A function's stack stands for its spills.
std::vector<Record<Launch>> functions_in_usage(std::string_view output);

/// The first few that differ, a line each.
std::vector<std::string> warnings_in(std::string_view output);

}  // namespace cultivar
