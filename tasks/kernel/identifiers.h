#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cultivar {

/// A distinct C++ identifier for each name, none of them a keyword or a word that the signature of
/// `run` uses. A name that can stand as it is does so, at its first appearance.
std::vector<std::string> identifiers_for(const std::vector<std::string>& names);

/// One for a task, where it names a library or an operator.
std::string task_identifier(std::string_view name);

}  // namespace cultivar
