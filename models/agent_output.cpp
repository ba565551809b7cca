#include "models/agent_output.h"

#include <cmath>
#include <map>

#include "models/providers/provider_json.h"
#include "support/text.h"

namespace cultivar {
namespace {

using namespace wire;

struct Report {
  std::optional<std::string> text;
  std::string error;
  Tokens tokens;
  double usd = NAN;
  /// Claude Code repeats a message's counts with each of its blocks, and sums them only at its end.
  std::map<std::string, Json> usage_by_message;

  void add(const Json& event) {
    const std::string type = text_of(event, "type");
    read_text(event, type);
    read_error(event, type);
    count_usage(member(event, "usage"));
    count_stats(member(event, "stats"));
    if (type == "assistant")
      usage_by_message[text_of(member(event, "message"), "id")] = member(event, "message", "usage");
    if (type == "step_finish") count_step(member(event, "part"));
    if (const Json& cost = member(event, "total_cost_usd"); cost.is_number() && cost >= 0)
      usd = cost;
  }

  void read_text(const Json& event, std::string_view type) {
    const Json& item = member(event, "item");
    for (const Json& said :
         {member(event, "result"), member(event, "response"),
          member(item, "type") == "agent_message" ? member(item, "text") : Json{},
          type == "text" ? member(event, "part", "text") : Json{}}) {
      if (!said.is_string()) continue;
      text = text_of(said);
      error.clear();
    }
    // Gemini CLI streams its text in pieces, and what follows a tool starts on a new line.
    if (type == "message" && member(event, "role") == "assistant") {
      if (!text) text.emplace();
      *text += content_text(member(event, "content"));
    }
    if (type == "tool_result" && text) *text += '\n';
  }

  void read_error(const Json& event, std::string_view type) {
    // An agent goes on after a warning, or a tool that failed.
    if (member(event, "severity") == "warning" || type == "tool_result") return;
    const Json& cause = member(event, "error");
    if (member(event, "is_error") == true) {
      error = text.value_or(text_of(event, "subtype"));
    } else if (type == "result" && member(event, "status") == "success") {
      error.clear();
      if (!text) text.emplace();
    } else if (!cause.is_null() || type == "error") {
      error = message_of(cause.is_null() ? event : cause);
      if (error.empty()) error = dump(event);
    } else if (type == "result" && member(event, "status") == "error" && error.empty()) {
      error = dump(event);
    }
  }

  /// As Claude Code and Codex count.
  void count_usage(const Json& usage) {
    const std::uint64_t read = count_of(usage, "cache_read_input_tokens");
    const std::uint64_t written = count_of(usage, "cache_creation_input_tokens");
    const std::uint64_t input = count_of(usage, "input_tokens") + read + written;
    tokens.input += input;
    tokens.cache_read += read + count_of(usage, "cached_input_tokens");
    tokens.cache_written += written;
    tokens.output += billed_output(usage, input, count_of(usage, "output_tokens"));
  }

  /// As Gemini CLI counts: in sums when it streams, and otherwise for each model.
  void count_stats(const Json& stats) {
    count_usage(stats);
    tokens.cache_read += count_of(stats, "cached");
    for (const Json& model : member(stats, "models")) {
      const Json& counts = member(model, "tokens");
      tokens.input += count_of(counts, "prompt") + count_of(counts, "tool");
      tokens.cache_read += count_of(counts, "cached");
      tokens.output += count_of(counts, "candidates") + count_of(counts, "thoughts");
    }
  }

  /// As opencode counts. Its cost is zero for a model whose price it does not know.
  void count_step(const Json& step) {
    const Json& counts = member(step, "tokens");
    const std::uint64_t read = count_of(counts, "cache", "read");
    const std::uint64_t written = count_of(counts, "cache", "write");
    tokens.input += count_of(counts, "input") + read + written;
    tokens.cache_read += read;
    tokens.cache_written += written;
    tokens.output += count_of(counts, "output") + count_of(counts, "reasoning");
    if (const Json& cost = member(step, "cost"); cost.is_number() && cost > 0)
      usd = std::fmax(usd, 0) + cost.get<double>();
  }
};

AgentReport report_in(std::string_view output, bool has_events) {
  Report report;
  if (const Json whole = parse(output); whole.is_object()) {
    report.add(whole);
  } else if (whole.is_array()) {
    for (const Json& event : whole) report.add(event);
  } else if (has_events) {
    for (const std::string_view line : split(output, '\n')) {
      if (trim(line).starts_with('{')) report.add(parse(line));
    }
  }
  if (report.tokens.input + report.tokens.output == 0) {
    for (const auto& [id, usage] : report.usage_by_message) report.count_usage(usage);
  }
  return {completion(report.text.value_or(std::string{output}), Completion::Ending::COMPLETE,
                     report.tokens)
              .with([&](Completion::Builder priced) { priced.setUsd(report.usd); }),
          one_line(report.error, kMostCauseBytes)};
}

}  // namespace

AgentReport read_agent_report(std::string_view output) { return report_in(output, true); }

ModelAnswer read_agent_output(std::string_view output) {
  // A reply in plain text may hold JSON among its code.
  const AgentReport report = report_in(output, trim(output).starts_with('{'));
  if (report.error.empty()) return report.completion;
  return ModelFailure{ModelFailure::Kind::passing, report.error};
}

}  // namespace cultivar
