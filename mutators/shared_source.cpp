#include "mutators/shared_source.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "mutators/tuning/knobs.h"
#include "support/source/annotations.h"
#include "support/source/tokens.h"
#include "support/text.h"
#include "tasks/kernel/language.h"

namespace cultivar {
namespace {

std::string without_regions(std::string_view source, Syntax syntax) {
  std::string text;
  const char* copied = source.begin();
  for (const Token& token : tokens_of(source, syntax)) {
    if (token.kind != Token::Kind::comment) continue;
    text.append(copied, token.text.begin())
        .append(replace_all(token.text, "EVOLVE-BLOCK", "block"));
    copied = token.text.end();
  }
  return text.append(copied, source.end());
}

/// A variant's source, as a form with a blank for each knob, and the values that fill it.
struct Form {
  KnobSpace space;
  std::vector<std::string> values;
  std::string blank;

  Form(std::string_view source, Syntax syntax, std::string_view choice)
      : space{std::string{source}} {
    std::vector<std::string> marks;
    for (const Knob& knob : space.knobs()) {
      marks.push_back(fmt::format("{}_{}_", choice, values.size()));
      values.push_back(knob.values[space.written()[values.size()]]);
    }
    // The preprocessor fills no blank inside a string, so such a knob is part of the form.
    const std::string marked = filled(marks);
    for (const Token& token :
         tokens_of(syntax == Syntax::c ? marked : std::string_view{}, syntax)) {
      for (std::size_t i = 0; token.kind == Token::Kind::quoted && i < marks.size(); ++i) {
        if (token.text.find(fmt::format("{}_{}_", choice, i)) != std::string_view::npos)
          marks[i] = values[i];
      }
    }
    blank = filled(marks);
  }

  [[nodiscard]] std::string filled(const std::vector<std::string>& literals) const {
    return space.render_literals({literals.begin(), literals.end()});
  }
};

std::string with_choices(const std::vector<Form>& family, std::string_view choice) {
  std::vector<std::string> literals = family[0].values;
  for (std::size_t knob = 0; knob < literals.size(); ++knob) {
    const auto values =
        std::views::transform(family, [&](const Form& form) { return form.values[knob]; });
    if (std::ranges::count(values, values[0]) < std::ssize(family))
      literals[knob] = fmt::format("{}({})", choice, fmt::join(values, ", "));
  }
  return family[0].filled(literals);
}

}  // namespace

std::vector<SharedSource> share_sources(const std::map<std::uint64_t, Record<Kernel>>& variants,
                                        std::string_view choice) {
  const Syntax syntax =
      variants.begin()->second->getLanguage() == Language::PYTHON ? Syntax::python : Syntax::c;
  std::vector<SharedSource> shared;
  std::vector<std::vector<Form>> families;
  for (const auto& [id, kernel] : variants) {
    Form form{trim(source_of(*kernel)), syntax, choice};
    std::size_t family = 0;
    while (family < families.size() && families[family][0].blank != form.blank) ++family;
    families.resize(std::max(families.size(), family + 1));
    shared.resize(families.size());
    families[family].push_back(std::move(form));
    shared[family].variants.push_back(id);
  }
  for (std::size_t i = 0; i < shared.size(); ++i)
    shared[i].text =
        without_regions(without_annotations(with_choices(families[i], choice)), syntax);
  return shared;
}

}  // namespace cultivar
