#include "search/breeding/model_choice.h"

#include <algorithm>

#include "protocol/model_facts.h"
#include "search/brakes.h"
#include "support/text.h"

namespace cultivar {

std::optional<std::string> ModelChoice::why_given_up(const std::string& model) const {
  if (auto fault = retries_.retirement_of(model)) return fault;
  static const Streaks kNone;
  return reason_to_give_up(search_, model,
                           budget_.share().streaks ? *budget_.share().streaks : kNone);
}

std::vector<std::string> ModelChoice::left() const {
  std::vector<std::string> models = to_strings(search_.plan->getModels());
  const bool could_write = !std::ranges::all_of(models, only_infills);
  std::erase_if(models, [&](const std::string& model) { return why_given_up(model).has_value(); });
  if (could_write && std::ranges::all_of(models, only_infills)) models.clear();
  return models;
}

std::vector<std::string> ModelChoice::to_ask() const {
  const std::vector<std::string> planned = left();
  std::vector<std::string> well = planned;
  std::erase_if(well, [&](const std::string& model) { return retries_.is_ailing(model); });
  return std::ranges::all_of(well, only_infills) ? planned : well;
}

std::vector<std::string> ModelChoice::to_ask_of(const std::vector<std::string>& offered) const {
  std::vector<std::string> models = to_ask();
  std::erase_if(models,
                [&](const std::string& model) { return std::ranges::count(offered, model) == 0; });
  return models;
}

bool ModelChoice::waits_for_ailing_model() const {
  return std::ranges::any_of(to_ask(),
                             [&](const std::string& model) { return retries_.is_ailing(model); });
}

std::optional<std::string> ModelChoice::brake() const {
  if (!search_.has_models()) return std::nullopt;
  if (!left().empty()) return reason_to_stop_asking(search_);
  std::vector<std::string> reasons;
  for (const std::string& model : to_strings(search_.plan->getModels())) {
    if (const auto reason = why_given_up(model)) reasons.push_back(*reason);
  }
  return "no model is left to ask: " + join(reasons, "; ");
}

std::optional<std::string> ModelChoice::news() {
  for (const std::string& model : to_strings(search_.plan->getModels())) {
    const auto reason = why_given_up(model);
    if (reason && !left().empty() && told_of_.insert(model).second)
      return fmt::format("{}: one model is given up: {}", search_.task->getName(), *reason);
  }
  return std::nullopt;
}

bool all_only_infill(const Search& search) {
  return std::ranges::all_of(to_strings(search.plan->getModels()), only_infills);
}

}  // namespace cultivar
