#include "models/endpoint.h"

#include <algorithm>

#include "models/http.h"
#include "support/error.h"
#include "support/installation.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr std::string_view kOpenAiHost = "api.openai.com";
constexpr std::string_view kOpenAiBase = "https://api.openai.com/v1";

std::size_t address_start(std::string_view argument) {
  return std::min(argument.find("@http://"), argument.find("@https://"));
}

/// A mistyped address would pass for part of the name, and send the task to OpenAI.
bool holds_address(std::string_view model) {
  const std::size_t at = model.rfind('@');
  return model.find("://") != std::string_view::npos ||
         (at != 0 && model.find_first_of(":/", at) != std::string_view::npos);
}

std::string base_url_in(std::string_view argument) {
  const std::size_t at = address_start(argument);
  std::string_view base = at == std::string_view::npos ? kOpenAiBase : argument.substr(at + 1);
  base = base.substr(0, base.find_last_not_of('/') + 1);
  if (base.ends_with(kChatPath)) base.remove_suffix(kChatPath.size());
  return std::string{base};
}

std::optional<std::string> key_in(const std::string& variable) {
  const std::string key{trim(environment_variable(variable).value_or(""))};
  if (std::ranges::any_of(key, [](char c) { return c < ' ' || c > '~'; })) {
    throw InputError{"{} holds a character that no key has; set it to the key alone", variable};
  }
  return key.empty() ? std::nullopt : std::optional{key};
}

}  // namespace

std::string_view openai_model_in(std::string_view argument) {
  const std::string_view model = argument.substr(0, address_start(argument));
  if (trim(model).empty() || holds_address(model)) {
    throw InputError{
        "an openai model needs a name, and any address must start with http:// or https://; write "
        "openai:NAME or openai:NAME@http://HOST:PORT/v1"};
  }
  return model;
}

OpenAiEndpoint openai_endpoint(std::string_view argument) {
  OpenAiEndpoint endpoint{std::string{openai_model_in(argument)}, base_url_in(argument)};
  const std::optional<Url> url = parse_url(endpoint.base_url);
  if (!url || url->has_extras) {
    throw InputError{
        "the address of the model {} is not a plain URL; write it like http://HOST:PORT/v1, and "
        "put "
        "any key in CULTIVAR_API_KEY",
        endpoint.model};
  }
  const bool official = url->host == kOpenAiHost;
  if (official && url->scheme != "https") {
    throw InputError{"a key must not travel to {} unencrypted; use https://", kOpenAiHost};
  }
  endpoint.token_field = official ? "max_completion_tokens" : "max_tokens";
  endpoint.key_variable = official ? "OPENAI_API_KEY" : "CULTIVAR_API_KEY";
  endpoint.key = key_in(endpoint.key_variable);
  if (official && !endpoint.key) {
    throw InputError{
        "openai:{0} is at {1}, which needs a key; set OPENAI_API_KEY, or name another server with "
        "openai:{0}@http://HOST:PORT/v1",
        endpoint.model, kOpenAiHost};
  }
  return endpoint;
}

}  // namespace cultivar
