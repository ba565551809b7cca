#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "models/providers/dialect.h"

/// OpenAI's Chat Completions format, over HTTP and in Batch files.
namespace cultivar {

ModelAnswer read_chat_answer(long status, std::string_view body);

/// A line of a Batch input file, with its line end.
std::string batch_request(const Request& request, const Recipient& recipient);

struct BatchReply {
  std::string id;
  Record<Completion> completion;  ///< Refused, with the cause, if the request failed.
};

/// Empty unless the text is a whole line of a Batch output file.
std::optional<BatchReply> read_batch_reply(std::string_view line);

}  // namespace cultivar
