#include "mutators/identity.h"

#include <algorithm>
#include <vector>

#include "mutators/annotations.h"
#include "mutators/tokens.h"
#include "protocol/fields.h"
#include "support/hash.h"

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

  [[nodiscard]] std::string hash() const { return content_hash(text_).substr(0, kDigits); }

 private:
  std::string text_;
};

}  // namespace

std::string identity_of(Kernel::Reader kernel) {
  Essence essence;
  essence.add(std::to_string(static_cast<int>(kernel.getLanguage())));
  for (const auto flag : kernel.getFlags()) essence.add(fmt::format("flag {}", flag));
  for (const auto library : kernel.getLibraries()) essence.add(fmt::format("library {}", library));
  const auto files = kernel.getFiles();
  for (unsigned index = 0; index < files.size(); ++index) {
    // Nothing refers to the first file by name.
    if (index > 0) essence.add(fmt::format("\n{}\n", files[index].getPath()));
    if (kernel.getLanguage() == Language::PYTHON) {
      essence.add_python(view(files[index].getContent()));
    } else {
      essence.add_c(view(files[index].getContent()));
    }
  }
  return essence.hash();
}

}  // namespace cultivar
