#pragma once

#include <string>

#include "search/search_context.h"

/// The questions that agents work on.
namespace cultivar {

/// Makes the request a session if its model is an agent, and otherwise none, and gives it what the
/// instruments need.
void fit_to_model(ProposeJob::Builder request, const Search& search);
/// Gives a session the skills that suit its device.
void add_library(ProposeJob::Builder request, const Search& search);

/// Whether the open question's workspace travels through an exchange.
bool travels(const SearchContext& context, const std::string& job);
/// Whether something has been judged since that workspace last had its results.
bool is_behind(const SearchContext& context, const std::string& job);
/// Whether a closing search must go on, for an agent to end or for a workspace to get its results.
bool awaits_sessions(const SearchContext& context);

}  // namespace cultivar
