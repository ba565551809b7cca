#include "population/conclusion.h"
#include "protocol/fields.h"
#include "results/html/sections/sections.h"
#include "results/html/widgets.h"
#include "results/html/wording.h"
#include "support/text.h"

namespace cultivar::html {
namespace {

constexpr std::size_t kSentenceLength = 600;

/// A sentence is the model's idea, and then in brackets what the judge found.
Markup sentence_of(const Search& search, Conclusion::Reader conclusion) {
  const std::string_view sentence = view(conclusion.getSentence());
  if (sentence.ends_with(kAgentsNote)) {
    const std::string_view note = sentence.substr(0, sentence.size() - kAgentsNote.size());
    return markup("<li>{}{}</li>", clip(note, kSentenceLength),
                  aside("An agent's note, which the judge has not checked"));
  }
  const auto attempt = search.attempts.find(str(conclusion.getAttempt()));
  if (attempt == search.attempts.end())
    return markup("<li>{}{}</li>", clip(sentence, kSentenceLength), aside("From another search"));
  const std::string& idea = attempt->second.idea;
  std::string_view found = sentence.substr(sentence.find('[', idea.size()) + 1);
  if (found.ends_with(']')) found.remove_suffix(1);
  return markup(
      "<li>{}{}</li>", clip(idea, kSentenceLength),
      aside(markup("Attempt {}: {}", attempt->second.number, replace_all(found, " us,", " µs,"))));
}

Markup column_of(const Subject& subject, Conclusion::Kind kind, const char* noun) {
  const Search& search = subject.search;
  Markup items;
  std::size_t count = 0;
  for (std::size_t i = search.conclusions.size(); i-- > 0;) {
    const Conclusion::Reader conclusion = *search.conclusions[i];
    if (conclusion.getKind() != kind || !conclusion.hasSentence() || !search.stands(i)) continue;
    if (++count <= subject.room.items) items += sentence_of(search, conclusion);
  }
  if (count == 0) return {};
  const Markup rest = count > subject.room.items
                          ? markup("<code>cultivar steer</code> lists the {} before these.",
                                   grouped(count - subject.room.items))
                          : Markup{};
  return markup(R"(<div class="{}"><h3>{}</h3><ul>{}</ul>{}</div>)", noun, amount(count, noun),
                items, aside(rest));
}

}  // namespace

Markup conclusions(const Subject& subject) {
  const Markup columns = column_of(subject, Conclusion::Kind::WIN, "win") +
                         column_of(subject, Conclusion::Kind::TRAP, "trap");
  if (columns.empty()) return {};
  return section("Conclusions",
                 "Latest first. A model states each idea, and the judge supplies the numbers.",
                 markup(R"(<div class="conclusions">{}</div>)", columns));
}

}  // namespace cultivar::html
