#include "mutators/outline.h"

#include <algorithm>
#include <utility>

#include "support/text.h"

namespace cultivar {
namespace {

std::size_t run_length(std::string_view text, char c) {
  return std::min(text.find_first_not_of(c), text.size());
}

/// Models miscount the seven characters of a marker.
bool is_marker(std::string_view line, char c, std::string_view word) {
  const std::size_t length = run_length(line, c);
  return length >= 5 && length <= 9 && trim(line.substr(length)) == word;
}

/// The backticks or tildes with which this line opens a fence, or nothing.
std::string_view opening_fence(std::string_view line) {
  const std::size_t length = std::max(run_length(line, '`'), run_length(line, '~'));
  const bool opens = length >= 3 && line.find(line[0], length) == std::string_view::npos;
  return line.substr(0, opens ? length : 0);
}

std::string_view without_emphasis(std::string_view text) {
  constexpr std::string_view kEmphasis = "*#> \t";
  text.remove_prefix(std::min(text.find_first_not_of(kEmphasis), text.size()));
  return text.substr(0, text.find_last_not_of(kEmphasis) + 1);
}

/// Whether the code defines `run`: at the top level in Python, and with C linkage otherwise.
bool defines_run(std::string_view code, Syntax syntax) {
  if (syntax == Syntax::python) {
    return std::ranges::any_of(split(code, '\n'),
                               [](std::string_view line) { return line.starts_with("def run("); });
  }
  bool c_linkage = false;
  bool in_header = false;
  std::string_view previous;
  for (const Token& token : tokens_of(code, Syntax::c)) {
    if (token.kind == Token::Kind::comment || token.kind == Token::Kind::line_end) continue;
    if (previous == "extern" && token == "\"C\"") c_linkage = true;
    if (previous == "run" && token == "(") in_header = c_linkage;
    if (token == ";") in_header = false;
    if (token == "{" && in_header) return true;
    previous = token.text;
  }
  return false;
}

class Outliner {
 public:
  explicit Outliner(Syntax syntax) : syntax_{syntax} {}

  void read(std::string_view line) {
    if (is_marker(trim(line), '<', "SEARCH")) {
      open_edit();
    } else if (side_ != Side::none) {
      read_edit(line);
    } else if (is_marker(trim(line), '>', "REPLACE")) {
      outline_.malformed_edit = true;
    } else if (!fence_.empty()) {
      read_fenced(line);
    } else {
      read_prose(trim(line));
    }
  }

  Outline finish() && {
    outline_.unclosed = side_ != Side::none || !fence_.empty();
    return std::move(outline_);
  }

 private:
  enum class Side { none, search, replacement };

  void open_edit() {
    outline_.malformed_edit |= std::exchange(side_, Side::search) != Side::none;
    outline_.edits.emplace_back();
    outline_.file_is_last = false;
    fence_has_edit_ = true;
    awaiting_idea_ = false;
  }

  void read_edit(std::string_view line) {
    Edit& edit = outline_.edits.back();
    if (is_marker(trim(line), '=', "")) {
      outline_.malformed_edit |= std::exchange(side_, Side::replacement) != Side::search;
    } else if (is_marker(trim(line), '>', "REPLACE")) {
      outline_.malformed_edit |= std::exchange(side_, Side::none) != Side::replacement;
    } else {
      (side_ == Side::search ? edit.search : edit.replacement).push_back(line);
    }
  }

  void read_fenced(std::string_view line) {
    const std::string_view bare = trim(line);
    if (!bare.starts_with(fence_) || run_length(bare, fence_[0]) < bare.size()) {
      fenced_.append(line).push_back('\n');
      return;
    }
    fence_ = {};
    if (!fence_has_edit_) outline_.last_fence = fenced_;
    if (fence_has_edit_ || !defines_run(fenced_, syntax_)) return;
    outline_.file = fenced_;
    outline_.file_is_last = true;
  }

  void read_prose(std::string_view line) {
    fence_ = opening_fence(line);
    if (!fence_.empty()) {
      fenced_.clear();
      fence_has_edit_ = false;
      awaiting_idea_ = false;
      return;
    }
    const std::string_view text = without_emphasis(line);
    const std::size_t colon = text.find(':');
    if (text.empty()) return;
    const std::string label =
        colon == std::string_view::npos ? "" : lower_case(without_emphasis(text.substr(0, colon)));
    if (label == "skill") {
      outline_.skill = without_emphasis(text.substr(colon + 1));
    } else if (label == "idea") {
      outline_.idea = without_emphasis(text.substr(colon + 1));
      awaiting_idea_ = outline_.idea.empty();
    } else if (std::exchange(awaiting_idea_, false)) {
      outline_.idea = text;
    } else if (outline_.first_sentence.empty() && !text.ends_with(':') && !line.starts_with('#')) {
      outline_.first_sentence = text;
    }
  }

  Syntax syntax_;
  Outline outline_;
  Side side_ = Side::none;
  std::string_view fence_;  ///< What opened the fence that is being read.
  std::string fenced_;
  bool fence_has_edit_ = false;
  bool awaiting_idea_ = false;  ///< `IDEA:` stood alone on its line.
};

}  // namespace

Outline outline_of(std::string_view reply, Syntax syntax) {
  Outliner outliner{syntax};
  for (const std::string_view line : split(reply, '\n')) outliner.read(line);
  return std::move(outliner).finish();
}

}  // namespace cultivar
