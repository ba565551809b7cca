#include <cmath>

#include "models/providers/dialect.h"
#include "models/providers/provider_json.h"
#include "protocol/fields.h"

namespace cultivar {
namespace {

using namespace wire;

constexpr std::string_view kLlamaPath = "/infill";
/// Mercury takes no more, and no region needs it.
constexpr std::uint32_t kMostTokens = 8192;

Json write_fim_request(const Request& request, const Recipient& recipient) {
  const std::string_view prefix = view(request.prompt.getPrefix());
  const std::string_view suffix = view(request.prompt.getSuffix());
  const std::uint32_t most = std::min(request.settings.getMaxTokens(), kMostTokens);
  // Left to itself, one server stops at the first blank line.
  Json body = recipient.path == kLlamaPath
                  ? Json{{"input_prefix", prefix}, {"input_suffix", suffix}, {"n_predict", most}}
                  : Json{{"prompt", prefix},
                         {"suffix", suffix},
                         {"max_tokens", most},
                         {"stop", Json::array()}};
  body["model"] = recipient.model;
  if (!std::isnan(request.settings.getTemperature()))
    body["temperature"] = request.settings.getTemperature();
  return body;
}

ModelAnswer read_fim_answer(long status, std::string_view body) {
  const Json document = parse(body);
  const Json& choice = first_or_self(member(document, "choices"));
  const Json& usage = member(document, "usage");
  for (const Json* text : {&member(choice, "text"), &member(choice, "message", "content"),
                           &member(document, "content")}) {
    if (status != 200 || !text->is_string() || !member(document, "error").is_null()) continue;
    const bool is_cut =
        member(choice, "finish_reason") == "length" || member(document, "stop_type") == "limit";
    Tokens tokens{
        .input = count_of(usage, "prompt_tokens") + count_of(document, "tokens_evaluated"),
        .cache_read = count_of(usage, "cached_input_tokens"),
        .output = count_of(usage, "completion_tokens") + count_of(document, "tokens_predicted")};
    tokens.output = billed_output(usage, tokens.input, tokens.output);
    return completion(text_of(*text), is_cut ? Ending::TRUNCATED : Ending::COMPLETE, tokens)
        .with([](Completion::Builder middle) { middle.setIsMiddle(true); });
  }
  return answer_to_error(status, document, body);
}

}  // namespace

const Dialect kFim{.provider = "fim",
                   .host = "api.inceptionlabs.ai",
                   .key_variable = "INCEPTION_API_KEY",
                   .paths = {"/fim/completions", "/completions", kLlamaPath},
                   .request = write_fim_request,
                   .read = read_fim_answer};

}  // namespace cultivar
