#include "models/endpoint.h"

#include <algorithm>

#include "support/error.h"
#include "support/http.h"
#include "support/installation.h"
#include "support/text.h"
#include "support/url.h"

namespace cultivar {
namespace {

std::size_t address_start(std::string_view argument) {
  return std::min(argument.find("@http://"), argument.find("@https://"));
}

/// A mistyped address would pass for part of the name, and send the task to the provider.
bool holds_address(std::string_view model) {
  const std::size_t at = model.rfind('@');
  return model.find("://") != std::string_view::npos ||
         (at != 0 && model.find_first_of(":/", at) != std::string_view::npos);
}

std::string base_url_in(const Dialect& dialect, std::string_view argument) {
  const std::size_t at = address_start(argument);
  if (at == std::string_view::npos) return fmt::format("https://{}/v1", dialect.host);
  std::string_view base = argument.substr(at + 1);
  return std::string{base.substr(0, base.find_last_not_of('/') + 1)};
}

std::optional<std::string> key_in(const std::string& variable) {
  const std::string key{trim(environment_variable(variable).value_or(""))};
  if (std::ranges::any_of(key, [](char c) { return c < ' ' || c > '~'; })) {
    throw InputError{"{} holds a character that no key has; set it to the key alone", variable};
  }
  return key.empty() ? std::nullopt : std::optional{key};
}

}  // namespace

std::string_view model_in(const Dialect& dialect, std::string_view argument) {
  const std::string_view model = argument.substr(0, address_start(argument));
  if (trim(model).empty() || holds_address(model)) {
    throw InputError{
        "a model needs a name, and any address must start with http:// or https://; write {0}:NAME "
        "or {0}:NAME@http://HOST:PORT/v1",
        dialect.provider};
  }
  return model;
}

ModelEndpoint model_endpoint(const Dialect& dialect, std::string_view argument) {
  ModelEndpoint endpoint{&dialect, std::string{model_in(dialect, argument)},
                         base_url_in(dialect, argument), dialect.paths[0]};
  const auto named = std::ranges::find_if(
      dialect.paths, [&](std::string_view path) { return endpoint.base_url.ends_with(path); });
  if (named != dialect.paths.end()) {
    endpoint.path = *named;
    endpoint.base_url.resize(endpoint.base_url.size() - named->size());
  }
  const std::optional<Url> url = parse_url(endpoint.base_url);
  if (!url || !url->is_http() || url->has_extras) {
    throw InputError{
        "the address of the model {} is not a plain URL; write it like http://HOST:PORT/v1, and "
        "put any key in CULTIVAR_API_KEY",
        endpoint.model};
  }
  endpoint.is_official = url->host == dialect.host;
  if (endpoint.is_official && url->scheme != "https") {
    throw InputError{"a key must not travel to {} unencrypted; use https://", dialect.host};
  }
  // Some of OpenAI's models take tools, or any request, only as Responses.
  if (endpoint.is_official && &dialect == &kChat && named == dialect.paths.end()) {
    endpoint.dialect = &kResponses;
    endpoint.path = kResponses.paths[0];
  }
  endpoint.key_variable = endpoint.is_official ? dialect.key_variable : "CULTIVAR_API_KEY";
  endpoint.key = key_in(endpoint.key_variable);
  if (endpoint.is_official && !endpoint.key) {
    throw InputError{
        "{0}:{1} is at {2}, which needs a key; set {3}, or name another server with "
        "{0}:{1}@http://HOST:PORT/v1",
        dialect.provider, endpoint.model, dialect.host, dialect.key_variable};
  }
  return endpoint;
}

}  // namespace cultivar
