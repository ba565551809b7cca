#include "models/providers/concessions.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "support/source/tokens.h"
#include "support/text.h"

namespace cultivar {
namespace {

using namespace wire;
using Pointer = Json::json_pointer;

constexpr std::size_t kNowhere = std::string_view::npos;
/// A smaller number in an error is a status or the start of a range, and no kernel would fit in it.
constexpr std::uint64_t kFewestTokens = 1000;
/// Tokenisers get a little more than this from code.
constexpr std::uint64_t kBytesPerToken = 3;
constexpr std::size_t kMostErrorBytes = 2000;

constexpr std::array kCapFields{"max_tokens", "max_completion_tokens", "max_output_tokens",
                                "n_predict"};

/// A parameter without which a request still gets a reply.
struct OptionalParameter {
  std::vector<std::string_view> names;  ///< As errors call it.
  std::vector<const char*> pointers;    ///< Where it stands, in any format.
  std::string_view title;               ///< Empty if nobody would miss it.
};

/// Of those that an error names, the first is dropped.
const std::vector<OptionalParameter>& optional_parameters() {
  static const std::vector<OptionalParameter> all{
      {{"temperature"}, {"/temperature"}, "model.temperature"},
      {{"thinking", "adaptive"}, {"/thinking"}, "adaptive thinking"},
      {{"effort", "output_config"},
       {"/reasoning_effort", "/reasoning", "/output_config"},
       "model.reasoning_effort"},
      {{"encrypted"}, {"/include"}, ""},
      {{"prompt_cache_options", "prompt_cache_breakpoint"},
       {"/prompt_cache_options", "/input/0/content/0/prompt_cache_breakpoint",
        "/messages/0/content/0/prompt_cache_breakpoint"},
       ""},
      {{"cache_control"}, {"/system/0/cache_control"}, ""},
      // A stream without its options would count no tokens, so both go.
      {{"stream", "include_usage"}, {"/stream", "/stream_options"}, ""},
  };
  return all;
}

bool is_digit(char c) { return std::isdigit(static_cast<unsigned char>(c)) != 0; }

/// Whether a word starts with `name`: "stream_options" does with "stream", and "upstream" does not.
bool mentions(std::string_view words, std::string_view name) {
  for (std::size_t at = words.find(name); at != kNowhere; at = words.find(name, at + 1)) {
    if (at == 0 || std::isalpha(static_cast<unsigned char>(words[at - 1])) == 0) return true;
  }
  return false;
}

bool mentions_any(std::string_view words, const std::vector<std::string_view>& names) {
  return std::ranges::any_of(names, [&](std::string_view name) { return mentions(words, name); });
}

/// The error's message and the parameter that it blames, in lower case.
std::string words_of(std::string_view refusal) {
  const Json document = parse(refusal);
  const Json& error = error_in(first_or_self(document));
  // A gateway quotes the provider's own error here.
  const std::string message = message_of(error) + text_of(error, "metadata", "raw");
  return lower_case(fmt::format("{} {}", text_of(error, "param"),
                                clip(message.empty() ? refusal : message, kMostErrorBytes)));
}

/// The whole numbers that stand alone, and so are no part of a name or an id. The end of a range
/// that is called exclusive counts as one less.
std::vector<std::uint64_t> numbers_in(std::string_view words) {
  const auto is_in_name = [&](std::size_t at) {
    return at < words.size() && (is_word_character(words[at]) || words[at] == '-');
  };
  const auto groups_thousands = [&](std::size_t at) {
    const std::string_view rest = words.substr(at + 1);
    return words[at] == ',' && std::ranges::find_if_not(rest, is_digit) - rest.begin() == 3;
  };
  std::vector<std::uint64_t> numbers;
  for (std::size_t at = 0; at < words.size(); ++at) {
    if (!is_digit(words[at]) || (at > 0 && is_in_name(at - 1))) continue;
    std::string digits;
    for (; at < words.size() && (is_digit(words[at]) || groups_thousands(at)); ++at) {
      if (words[at] != ',') digits += words[at];
    }
    if (is_in_name(at) || digits.size() > 10) continue;
    const std::uint64_t number = std::stoull(digits);
    const bool is_excluded = number > 0 && words.substr(at).starts_with(" (exclusive");
    numbers.push_back(is_excluded ? number - 1 : number);
  }
  return numbers;
}

/// The next cap to try for a prompt that did not fit in the context beside this one.
std::uint64_t cap_beside_prompt(const Json& sent, std::uint64_t cap, std::string_view words) {
  const std::uint64_t smaller = cap * 3 / 4;
  const std::size_t at = words.find("context length");
  const auto lengths = numbers_in(words.substr(std::min(at, words.size())));
  if (lengths.empty()) return smaller;
  return std::min(smaller, lengths[0] - std::min(lengths[0], dump(sent).size() / kBytesPerToken));
}

/// An error that lists the levels of effort is about a wrong one, which the user must correct.
bool lists_efforts(std::string_view words) { return mentions(words, "medium"); }

}  // namespace

Json Concessions::applied_to(Json request) const {
  for (const std::size_t row : dropped_) {
    for (const char* place : optional_parameters()[row].pointers) {
      if (const Pointer pointer{place}; request.contains(pointer))
        request[pointer.parent_pointer()].erase(pointer.back());
    }
  }
  if (renames_cap_ && request.contains("max_tokens")) {
    request["max_completion_tokens"] = count_of(request["max_tokens"]);
    request.erase("max_tokens");
  }
  for (const char* field : kCapFields) {
    if (request.contains(field))
      request[field] = std::min({count_of(request[field]), model_cap_, prompt_cap_});
  }
  return request;
}

bool Concessions::make_for(const Json& sent, std::string_view refusal) {
  const std::string words = words_of(refusal);
  return concede_cap(sent, words) || drop_parameter(sent, words);
}

bool Concessions::concede_cap(const Json& sent, std::string_view words) {
  std::uint64_t cap = 0;
  for (const char* field : kCapFields) cap = std::max(cap, count_of(sent, field));
  const std::vector<std::uint64_t> numbers = numbers_in(words);

  if (mentions_any(words, {"context length", "context limit", "context size", "context window"})) {
    const std::uint64_t room = cap_beside_prompt(sent, cap, words);
    // An error that does not quote the cap is about the prompt alone.
    if (room < kFewestTokens || std::ranges::count(numbers, cap) == 0) return false;
    prompt_cap_ = room;
    return true;
  }
  if (!mentions_any(words, {"max_tokens", "max_completion_tokens", "max_output_tokens",
                            "maxoutputtokens", "max_new_tokens", "max tokens", "maximum tokens"})) {
    return false;
  }
  std::uint64_t most = 0;
  for (const std::uint64_t number : numbers) most = number < cap ? std::max(most, number) : most;
  if (most >= kFewestTokens) {
    model_cap_ = most;
    return true;
  }
  if (!takes_either_cap_ || !sent.contains("max_tokens") ||
      !mentions(words, "max_completion_tokens")) {
    return false;
  }
  renames_cap_ = true;
  return true;
}

bool Concessions::drop_parameter(const Json& sent, std::string_view words) {
  const auto was_sent = [&](const char* place) { return sent.contains(Pointer{place}); };
  for (std::size_t row = 0; row < optional_parameters().size(); ++row) {
    const auto& [names, pointers, title] = optional_parameters()[row];
    if (!mentions_any(words, names) || std::ranges::none_of(pointers, was_sent)) continue;
    if (names[0] == "effort" && lists_efforts(words)) return false;
    dropped_.insert(row);
    return true;
  }
  return false;
}

std::vector<std::string> Concessions::adopt(const Concessions& proven) {
  std::vector<std::string> news;
  renames_cap_ |= proven.renames_cap_;
  if (proven.model_cap_ < model_cap_) {
    model_cap_ = proven.model_cap_;
    news.push_back(fmt::format("allows only {} tokens in a reply, so that is the cap", model_cap_));
  }
  for (const std::size_t row : proven.dropped_) {
    const std::string_view title = optional_parameters()[row].title;
    if (dropped_.insert(row).second && !title.empty())
      news.push_back(fmt::format("refuses {}, so it is asked without", title));
  }
  return news;
}

}  // namespace cultivar
