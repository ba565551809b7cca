#include "models/agent_output.h"

#include <cmath>

#include "models/wire.h"
#include "support/text.h"

namespace cultivar {
namespace {

using namespace wire;

struct Report {
  std::optional<std::string> text;
  std::string error;
  Tokens tokens;
  double usd = NAN;

  void add(const Json& event) {
    const std::string type = text_of(member(event, "type"));
    const Json& item = member(event, "item");
    for (const Json& said :
         {member(event, "result"), member(event, "response"),
          member(item, "type") == "agent_message" ? member(item, "text") : Json{},
          type == "text" ? member(member(event, "part"), "text") : Json{}}) {
      if (!said.is_string()) continue;
      text = text_of(said);
      error.clear();
    }
    if (member(event, "is_error") == true) {
      error = text.value_or(text_of(member(event, "subtype")));
    } else if (const Json& cause = member(event, "error"); !cause.is_null() || type == "error") {
      error = message_of(cause).empty() ? dump(event) : message_of(cause);
    }
    count(member(event, "usage"));
    if (const Json& cost = member(event, "total_cost_usd"); cost.is_number() && cost >= 0)
      usd = cost;
  }

  void count(const Json& usage) {
    const std::uint64_t read = count_of(member(usage, "cache_read_input_tokens"));
    const std::uint64_t written = count_of(member(usage, "cache_creation_input_tokens"));
    tokens.input += count_of(member(usage, "input_tokens")) + read + written;
    tokens.cache_read += read + count_of(member(usage, "cached_input_tokens"));
    tokens.cache_written += written;
    tokens.output += count_of(member(usage, "output_tokens"));
  }
};

}  // namespace

ModelAnswer read_agent_output(std::string_view output) {
  Report report;
  if (const Json whole = parse(output); whole.is_object()) {
    report.add(whole);
  } else if (trim(output).starts_with('{')) {
    for (const std::string_view line : split(output, '\n')) report.add(parse(line));
  }
  if (!report.error.empty())
    return ModelFailure{ModelFailure::Kind::passing, one_line(report.error, kMostCauseBytes)};
  return completion(report.text.value_or(std::string{output}), Completion::Ending::COMPLETE,
                    report.tokens)
      .with([&](Completion::Builder priced) { priced.setUsd(report.usd); });
}

}  // namespace cultivar
