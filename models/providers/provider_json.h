#pragma once

#include <nlohmann/json.hpp>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/providers/answer.h"
#include "support/clock.h"

/// What every provider's format is read with. Servers leave out and retype fields freely, so
/// whatever is not there reads as null, empty or zero, and nothing here throws.
namespace cultivar::wire {

using Json = nlohmann::json;
using Ending = Completion::Ending;

constexpr std::size_t kMostCauseBytes = 400;

std::string dump(const Json& json);
Json parse(std::string_view text);

/// What is under these keys, each inside the last: `member(event, "message", "usage")`.
template <std::same_as<const char*>... Keys>
const Json& member(const Json& json, Keys... keys) {
  static const Json null;
  const Json* inner = &json;
  for (const char* key : std::initializer_list<const char*>{keys...}) {
    const auto found = inner->find(key);
    if (found == inner->end()) return null;
    inner = &*found;
  }
  return *inner;
}

std::string text_of(const Json& json, auto... keys) {
  const Json& value = member(json, keys...);
  return value.is_string() ? value.get<std::string>() : "";
}

std::uint64_t count_of(const Json& json, auto... keys) {
  const Json& value = member(json, keys...);
  return value.is_number_unsigned() ? value.get<std::uint64_t>() : 0;
}

const Json& first_or_self(const Json& json);

/// Content is a string, null, or parts of which only some are the answer.
std::string content_text(const Json& content);

/// The type of the event that stands for "[DONE]".
constexpr const char* kEndOfStream = "done";

/// The data of each server-sent event, less any other that is not a JSON object.
/// Nothing if the body is not such a stream.
std::optional<std::vector<Json>> events_in(std::string_view body);

struct Tokens {
  std::uint64_t input = 0;  ///< Counts the next two.
  std::uint64_t cache_read = 0;
  std::uint64_t cache_written = 0;
  std::uint64_t output = 0;
};

/// The output tokens that are billed for a reply that counts `output` of them. Some providers leave
/// reasoning out of that count, and show it only in a total or apart.
std::uint64_t billed_output(const Json& usage, std::uint64_t input, std::uint64_t output);

/// As both of OpenAI's formats count, under these two names.
Tokens tokens_in(const Json& usage, const std::string& input, const char* output);

Record<Completion> completion(const std::string& text, Ending ending, const Tokens& tokens);

/// Some servers put an error's fields at the top of the document.
const Json& error_in(const Json& document);

/// An error is an object with a message, or the message alone.
std::string message_of(const Json& error);

/// What a document that holds no reply means. `raw` is quoted if it has no message.
ModelAnswer answer_to_error(long status, const Json& document, std::string_view raw);

/// For a stream that ended early, with this error or none.
ModelAnswer answer_to_broken_stream(const Json& error, bool had_output);

/// How long an error says to wait, as Gemini does in place of a header.
std::optional<Seconds> retry_delay_in(std::string_view body);

}  // namespace cultivar::wire
