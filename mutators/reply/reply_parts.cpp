#include "mutators/reply/reply_parts.h"

#include <algorithm>
#include <utility>

#include "mutators/reply/passages.h"
#include "support/text.h"
#include "tasks/repository/bundle.h"

namespace cultivar {
namespace {

std::size_t run_length(std::string_view text, char c) {
  return std::min(text.find_first_not_of(c), text.size());
}

/// Models miscount the seven characters of a marker, and close a fence on its line.
bool is_marker(std::string_view line, char c, std::string_view word) {
  line = line.substr(0, line.find_last_not_of('`') + 1);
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
/// A repository's files stand for one.
bool defines_run(std::string_view code, Syntax syntax) {
  if (syntax == Syntax::python) {
    return std::ranges::any_of(split(code, '\n'),
                               [](std::string_view line) { return line.starts_with("def run("); });
  }
  if (is_bundle(code)) return true;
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

/// The code less `indentation`, if every line has that, as in a fence within a list.
std::string dedented(std::string_view code, std::string_view indentation) {
  std::vector<std::string> lines;
  for (const std::string_view line : split(code, '\n')) {
    if (!line.starts_with(indentation) && !trim(line).empty()) return std::string{code};
    lines.emplace_back(line.substr(std::min(line.size(), indentation.size())));
  }
  return join(lines, "\n");
}

/// Some models put a fence around each side of an edit.
void remove_fence(std::vector<std::string_view>& lines) {
  if (lines.size() < 2) return;
  const std::string_view fence = opening_fence(trim(lines.front()));
  if (fence.empty() || trim(lines.back()) != fence) return;
  lines.pop_back();
  lines.erase(lines.begin());
}

/// What stands before the colon, in lower case.
std::string label_of(std::string_view line) {
  const std::size_t colon = line.find(':');
  return colon == std::string_view::npos ? "" : lower_case(without_emphasis(line.substr(0, colon)));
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
      read_unfenced(line);
    }
  }

  ReplyParts finish() && {
    if (fence_.empty()) {
      end_unfenced();
    } else if (!fence_has_edit_) {
      const Passages passages = passages_in(stretch_, syntax_);
      outline_.unclosed = passages.ends_unfinished;
      take(passages);
    }
    outline_.unclosed |= side_ != Side::none;
    if (!outline_.file && outline_.edits.empty()) {
      if (!outline_.last_code) outline_.last_code = bare_code_;
      if (bare_file_) take_file(*bare_file_);
    }
    return std::move(outline_);
  }

 private:
  enum class Side { none, search, replacement };

  void open_edit() {
    if (fence_.empty()) end_unfenced();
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
      remove_fence(edit.search);
      remove_fence(edit.replacement);
    } else {
      (side_ == Side::search ? edit.search : edit.replacement).push_back(line);
    }
  }

  void read_fenced(std::string_view line) {
    const std::string_view bare = trim(line);
    if (bare.starts_with(fence_) && run_length(bare, fence_[0]) == bare.size())
      return close_fence();
    // The whole reply may be in one fence.
    if (const std::string label = label_of(bare);
        (label == "idea" || label == "skill") && !bare.starts_with('#') && stretch_.empty()) {
      return read_prose(bare);
    }
    stretch_.append(line).push_back('\n');
  }

  void close_fence() {
    fence_ = {};
    const std::string code = std::exchange(stretch_, {});
    if (fence_has_edit_ || (trim(code).empty() && outline_.last_code)) return;
    if (const Passages passages = passages_in(code, syntax_); passages.has_fence_mark)
      return take(passages);
    take(code);
  }

  void read_unfenced(std::string_view line) {
    fence_ = opening_fence(trim(line));
    if (fence_.empty()) {
      stretch_.append(line).push_back('\n');
      return read_prose(trim(line));
    }
    end_unfenced();
    indentation_ = line.substr(0, line.find(fence_));
    fence_has_edit_ = false;
    awaiting_idea_ = false;
  }

  void end_unfenced() {
    indentation_ = {};
    const Passages passages = passages_in(std::exchange(stretch_, {}), syntax_);
    for (const std::string& code : passages.whole) {
      // A few words in lower case can pass for a statement.
      if (code.find_first_of(syntax_ == Syntax::c ? ";{" : "=(") == std::string::npos) continue;
      if (code.find(outline_.first_sentence) != std::string::npos) outline_.first_sentence = {};
      bare_code_ = code;
      if (!defines_run(code, syntax_)) continue;
      bare_file_ = code;
      if (passages.has_fence_mark) take(code);
    }
  }

  void take(const Passages& passages) {
    for (const std::string& code : passages.whole) take(code);
  }

  void take(const std::string& code) {
    outline_.last_code = code;
    if (std::string file = dedented(code, indentation_); defines_run(file, syntax_))
      take_file(std::move(file));
  }

  void take_file(std::string file) {
    outline_.file = std::move(file);
    outline_.file_is_last = true;
  }

  void read_prose(std::string_view line) {
    const std::string_view text = without_emphasis(line);
    const std::size_t colon = text.find(':');
    if (text.empty()) return;
    const std::string label = label_of(text);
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
  ReplyParts outline_;
  Side side_ = Side::none;
  std::string_view fence_;        ///< What opened the fence that is being read.
  std::string_view indentation_;  ///< Of that fence.
  std::string stretch_;  ///< The lines since a fence last opened or closed, less any edits.
  std::optional<std::string> bare_code_;  ///< The last with no fence near it.
  std::optional<std::string> bare_file_;
  bool fence_has_edit_ = false;
  bool awaiting_idea_ = false;  ///< `IDEA:` stood alone on its line.
};

}  // namespace

ReplyParts parts_of_reply(std::string_view reply, Syntax syntax) {
  Outliner outliner{syntax};
  for (const std::string_view line : split(reply, '\n')) outliner.read(line);
  return std::move(outliner).finish();
}

}  // namespace cultivar
