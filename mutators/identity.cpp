#include "mutators/identity.h"

#include <algorithm>
#include <optional>

#include "protocol/fields.h"
#include "support/hash.h"
#include "support/source/annotations.h"
#include "support/source/tokens.h"

namespace cultivar {
namespace {

constexpr std::size_t kDigits = 16;

/// The parts of a kernel that matter, each with its length so that no two run together.
class Essence {
 public:
  void add(std::string_view part) { text_ += fmt::format("{}:{}", part.size(), part); }

  void add_annotations(std::string_view comment) {
    for (const auto& [kind, body, opens_comment] : annotations_in(comment)) {
      const bool knob = kind == Annotation::Kind::knob;
      add(knob ? "knob:" : "require:");
      for (const Token& token :
           tokens_of(body.substr(0, knob ? body.find('(', 1) : body.size()), Syntax::python)) {
        if (token != ",") add(token.text);
      }
    }
  }

  /// A line's end matters after a preprocessor directive.
  void add_c(std::string_view source) {
    std::vector<std::string_view> line;
    const std::string ended = std::string{source} + '\n';
    for (const Token& token : tokens_of(ended, Syntax::c)) {
      const bool directive = !line.empty() && line[0] == "#";
      if (token.kind == Token::Kind::comment) {
        add_annotations(token.text);
      } else if (token.kind == Token::Kind::line_end) {
        if (directive) add("\n");
        line.clear();
      } else {
        const bool opens_parameters = directive && line.size() == 3 && line[1] == "define" &&
                                      token == "(" && line[2].end() == token.text.begin();
        if (opens_parameters) add("");
        add(token.text);
        line.push_back(token.text);
      }
    }
  }

  /// Outside brackets, where a line starts matters, and how far in.
  void add_python(std::string_view source) {
    const char* line_start = source.data();
    int depth = 0;
    for (const Token& token : tokens_of(source, Syntax::python)) {
      if (token.kind == Token::Kind::comment) {
        add_annotations(token.text);
      } else if (token.kind == Token::Kind::line_end) {
        if (depth == 0) line_start = token.text.end();
      } else {
        if (line_start != nullptr) add({line_start, token.text.begin()});
        line_start = nullptr;
        if (token == "(" || token == "[" || token == "{") ++depth;
        if (token == ")" || token == "]" || token == "}") depth = std::max(depth - 1, 0);
        add(token.text);
      }
    }
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
};

std::string hash_of(std::string_view essence) { return content_hash(essence).substr(0, kDigits); }

std::string essence_of_literal(std::string_view literal, Language language) {
  Essence essence;
  const Syntax syntax = language == Language::PYTHON ? Syntax::python : Syntax::c;
  for (const Token& token : tokens_of(literal, syntax)) essence.add(token.text);
  return essence.text();
}

/// With `source` in place of its first file's.
std::string essence_of(Kernel::Reader kernel, std::optional<std::string_view> source = {}) {
  Essence essence;
  essence.add(std::to_string(static_cast<int>(kernel.getLanguage())));
  for (const auto flag : kernel.getFlags()) essence.add(fmt::format("flag {}", flag));
  for (const auto library : kernel.getLibraries()) essence.add(fmt::format("library {}", library));
  const auto files = kernel.getFiles();
  for (unsigned index = 0; index < files.size(); ++index) {
    // Nothing refers to the first file by name.
    if (index > 0) essence.add(fmt::format("\n{}\n", files[index].getPath()));
    const std::string_view content =
        index == 0 && source ? *source : view(files[index].getContent());
    kernel.getLanguage() == Language::PYTHON ? essence.add_python(content) : essence.add_c(content);
  }
  return essence.text();
}

}  // namespace

std::string identity_of(Kernel::Reader kernel) { return hash_of(essence_of(kernel)); }

SettingIdentities::SettingIdentities(Kernel::Reader kernel, const KnobSpace& space) {
  // No source holds its own hash, so this word is found only where a literal was.
  const std::string marker = "knob_" + content_hash(essence_of(kernel));
  const std::string marked = essence_of(
      kernel, space.render_literals(std::vector<std::string_view>(space.knobs().size(), marker)));
  const std::string hole = essence_of_literal(marker, kernel.getLanguage());
  std::size_t from = 0;
  for (const Knob& knob : space.knobs()) {
    // One in a comment or a string is not found, and its settings then differ at the end.
    const std::size_t at = std::min(marked.find(hole, from), marked.size());
    between_.push_back(marked.substr(from, at - from));
    from = std::min(at + hole.size(), marked.size());
    values_.emplace_back();
    for (const std::string& value : knob.values)
      values_.back().push_back(essence_of_literal(value, kernel.getLanguage()));
  }
  between_.push_back(marked.substr(from));
}

std::string SettingIdentities::of(const Setting& setting) const {
  std::string essence = between_[0];
  for (std::size_t knob = 0; knob < values_.size(); ++knob)
    essence.append(values_[knob].at(setting.at(knob))).append(between_[knob + 1]);
  return hash_of(essence);
}

}  // namespace cultivar
