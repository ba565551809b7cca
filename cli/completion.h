#pragma once

#include <CLI/CLI.hpp>

#include <string>
#include <string_view>
#include <vector>

namespace cultivar {

/// The shells' scripts pass this, then the words up to the cursor.
constexpr std::string_view kAskForCompletions = "--complete";

/// Prints what the last word could become, a line each, with its help after a tab. Prints nothing
/// where a path should come, which shells complete for themselves.
void print_completions(const CLI::App& program, std::vector<std::string> words);

}  // namespace cultivar
