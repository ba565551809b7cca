#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "models/model.h"

/// OpenAI's Chat Completions format, over HTTP and in Batch files.
namespace cultivar {

/// The model, and what its token cap is called unless the settings say otherwise.
struct ChatRecipient {
  std::string_view model;
  std::string_view token_field;
};

/// The JSON of a request. It has no sampling parameter that the user did not set.
std::string chat_request(const Request& request, const ChatRecipient& recipient);

struct ChatFailure {
  enum class Kind {
    passing,  ///< A later try may work.
    bad_key,
    no_credit,
    not_found,
    bad_request,
  };

  Kind kind;
  std::string cause;  ///< One line.
};

using ChatAnswer = std::variant<Record<Completion>, ChatFailure>;

/// What any status and any bytes mean. An error that is about this prompt alone (too long, or
/// filtered) is a refused Completion.
ChatAnswer read_chat_answer(long status, std::string_view body);

/// A line of a Batch input file, with its line end.
std::string batch_request(const Request& request, const ChatRecipient& recipient);

struct BatchReply {
  std::string id;
  Record<Completion> completion;  ///< Refused, with the cause, if the request failed.
};

/// Empty unless the text is a whole line of a Batch output file.
std::optional<BatchReply> read_batch_reply(std::string_view line);

/// A Completion that used no tokens.
Record<Completion> plain_completion(const std::string& text, Completion::Ending ending);

}  // namespace cultivar
