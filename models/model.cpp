#include "models/model.h"

#include <array>
#include <vector>

#include "models/exchange.h"
#include "models/remote.h"
#include "support/error.h"
#include "support/text.h"

namespace cultivar {
namespace {

/// Both functions take what follows the colon in PROVIDER:ARGUMENT.
struct Provider {
  std::string_view prefix;
  std::string (*name)(std::string_view argument);
  std::unique_ptr<Model> (*open)(std::string_view argument);
};

template <const Dialect& kDialect>
Provider remote() {
  return {
      kDialect.provider,
      [](std::string_view argument) {
        return fmt::format("{}:{}", kDialect.provider, model_in(kDialect, argument));
      },
      [](std::string_view argument) { return open_remote(model_endpoint(kDialect, argument)); }};
}

const std::array kProviders{
    remote<kChat>(),
    remote<kResponses>(),
    remote<kMessages>(),
    Provider{"exchange", [](std::string_view /*folder*/) { return std::string{"exchange"}; },
             [](std::string_view folder) {
               if (folder.empty())
                 throw InputError{"an exchange needs a folder; write exchange:DIR"};
               return open_exchange(folder);
             }},
};

const Provider& provider_of(std::string_view spec) {
  const std::string_view prefix = spec.substr(0, spec.find_first_of(":@"));
  std::vector<std::string> known;
  for (const Provider& provider : kProviders) {
    if (provider.prefix == prefix) return provider;
    known.emplace_back(provider.prefix);
  }
  throw InputError{"a model is written PROVIDER:NAME, and '{}' is not a provider; {}",
                   one_line(prefix, 60), suggestion(prefix, known)};
}

std::string_view argument_of(std::string_view spec) {
  const std::string_view rest = spec.substr(provider_of(spec).prefix.size());
  return rest.starts_with(':') ? rest.substr(1) : std::string_view{};
}

}  // namespace

std::string model_name(std::string_view spec) { return provider_of(spec).name(argument_of(spec)); }

std::unique_ptr<Model> open_model(std::string_view spec) {
  return provider_of(spec).open(argument_of(spec));
}

}  // namespace cultivar
