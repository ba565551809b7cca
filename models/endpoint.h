#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "models/providers/dialect.h"

namespace cultivar {

/// A model behind an HTTP endpoint, and the key that is meant for that host.
struct ModelEndpoint {
  const Dialect* dialect;
  std::string model;
  std::string base_url;  ///< With no slash at its end.
  std::string_view path;
  bool is_official = false;
  std::string key_variable;
  std::optional<std::string> key;
};

/// The NAME of `NAME` or `NAME@BASE_URL`. Throws InputError.
std::string_view model_in(const Dialect& dialect, std::string_view argument);

/// Reads `NAME` or `NAME@BASE_URL`, and the key from the environment. At OpenAI's own host, kChat
/// gives way to kResponses unless the address ends in its path. Throws InputError.
ModelEndpoint model_endpoint(const Dialect& dialect, std::string_view argument);

}  // namespace cultivar
