#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace cultivar {

inline constexpr std::string_view kChatPath = "/chat/completions";

/// A model behind a Chat Completions endpoint, and the key that is meant for that host.
struct OpenAiEndpoint {
  std::string model;
  std::string base_url;  ///< With no slash at its end.
  std::string key_variable;
  std::optional<std::string> key;
  std::string token_field;
};

/// The NAME of `NAME` or `NAME@BASE_URL`. Throws InputError.
std::string_view openai_model_in(std::string_view argument);

/// Reads `NAME` or `NAME@BASE_URL`, and the key from the environment. Throws InputError.
OpenAiEndpoint openai_endpoint(std::string_view argument);

}  // namespace cultivar
