#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string_view>
#include <vector>

#include "models/providers/answer.h"

namespace cultivar {

struct Recipient {
  std::string_view model;
  bool is_official = false;  ///< It is at its format's own host, which takes all of that format.
  std::string_view path;
};

/// One format in which a model can be asked over HTTP.
struct Dialect {
  std::string_view provider;  ///< As `--model` names it.
  std::string_view host;
  std::string_view key_variable;  ///< Its key is for that host alone.
  std::string_view key_header = "Authorization: Bearer ";
  std::string_view version_header;
  std::vector<std::string_view> paths;  ///< The first, unless an address ends in another.

  /// A request's body, for a stream if the format has them. It has no sampling parameter that the
  /// user did not set.
  nlohmann::json (*request)(const Request& request, const Recipient& recipient);
  /// What any status and any bytes mean, streamed or not.
  ModelAnswer (*read)(long status, std::string_view body);
};

extern const Dialect kChat;       ///< OpenAI's Chat Completions.
extern const Dialect kResponses;  ///< OpenAI's Responses.
extern const Dialect kMessages;   ///< Anthropic's Messages.
extern const Dialect kFim;        ///< Filling in the middle, as several servers do it.

}  // namespace cultivar
