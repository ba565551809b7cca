#include "protocol/model_facts.h"

#include <algorithm>
#include <cmath>

#include "protocol/fields.h"
#include "protocol/settings.h"
#include "support/text.h"

namespace cultivar {

std::map<std::string, std::vector<double>> prices_in(std::string_view setting) {
  std::map<std::string, std::vector<double>> prices;
  for (const std::string_view item : split(setting, ',')) {
    if (trim(item).empty()) continue;
    const std::size_t equals = item.rfind('=');
    std::vector<double> price;
    for (const std::string_view number : split(item.substr(equals + 1), '/'))
      price.push_back(parse_number(trim(number)).value_or(-1));
    if (equals == std::string_view::npos || price.size() < 2 || price.size() > 3 ||
        std::ranges::min(price) < 0) {
      throw InputError{
          "model.prices cannot hold '{}'; write MODEL=INPUT/OUTPUT or MODEL=INPUT/OUTPUT/CACHED, "
          "in dollars for a million tokens, with commas between models",
          trim(item)};
    }
    prices[std::string{trim(item.substr(0, equals))}] = price;
  }
  return prices;
}

Record<ModelSettings> settings_for(std::string_view model, ModelSettings::Reader settings) {
  std::vector<double> price = prices_in(view(settings.getPrices()))[std::string{model}];
  if (price.empty() && (model.starts_with("local:") || model == kMcpModel)) price = {0, 0};
  std::vector<std::string> overrides;
  for (const ModelSettings::Own::Reader each : settings.getOwn()) {
    if (view(each.getModel()) == model) overrides.push_back(str(each.getAssignment()));
  }
  const auto shared = Record<Settings>::build([&](Settings::Builder all) {
    all.setModel(settings);
    ModelSettings::Builder own = all.getModel();
    own.disownOwn();
    if (price.empty()) return;
    own.setInputUsdPerMillion(price[0]);
    own.setOutputUsdPerMillion(price[1]);
    own.setCachedUsdPerMillion(price.size() > 2 ? price[2] : NAN);
  });
  return Record<ModelSettings>{with_overrides(shared, overrides)->getModel()};
}

double price_of(ModelSettings::Reader settings, Usage::Reader usage) {
  // What providers charge for writing a prompt to their cache, over its usual price.
  constexpr double kCacheWriteSurcharge = 0.25;
  const double input = settings.getInputUsdPerMillion();
  const double discount = std::fmax(input - settings.getCachedUsdPerMillion(), 0);
  return ((static_cast<double>(usage.getInputTokens()) * input) -
          (static_cast<double>(usage.getCacheReadTokens()) * discount) +
          (static_cast<double>(usage.getCacheWrittenTokens()) * input * kCacheWriteSurcharge) +
          (static_cast<double>(usage.getOutputTokens()) * settings.getOutputUsdPerMillion())) /
         1e6;
}

}  // namespace cultivar
