#include <algorithm>

#include "population/summary.h"
#include "protocol/fields.h"
#include "protocol/names.h"
#include "results/html/listing.h"
#include "results/html/sections/sections.h"
#include "results/html/widgets.h"
#include "results/html/wording.h"
#include "support/text.h"

namespace cultivar::html {
namespace {

constexpr std::size_t kIdeaLength = 600;
constexpr std::size_t kStepReasonLength = 300;

Markup timing_of(const VariantState& member) {
  if (member.verdict() > Verdict::PASS)
    return markup(R"(<b class="bad">{}</b>)", heading(name_of(member.verdict())));
  if (!member.passed()) return markup(R"(<span class="tag">no time that counts</span>)");
  return markup(R"(<span class="tag">{}</span> <b>{}</b>)",
                member.confirmed() ? "confirmed" : "screen", latency(member.latency_us()));
}

Markup gain_of(const Search& search, const VariantState& member, const VariantState* before) {
  if (before == nullptr || before == &member || !member.passed()) return {};
  double ratio = before->latency_us() / member.latency_us();
  Markup basis = "by a screen, unconfirmed";
  const char* kind = "";
  if (const auto duel = search.duels.find({member.id(), before->id()});
      duel != search.duels.end() && duel->second > 1 && search.era == 0) {
    ratio = duel->second;
    basis = "confirmed in their duel";
    kind = "good";
  } else if (const auto speedup = speedup_of(member.measurement, before->measurement)) {
    ratio = (*speedup)->getRatio();
    basis = "confirmed, " + interval((*speedup)->getLow(), (*speedup)->getHigh());
    kind = (*speedup)->getLow() > 1 ? "good" : "";
  }
  return markup(R"(<p class="gain"><b class="{}">{}</b> the speed of {}, {}</p>)", kind,
                times(ratio), variant_name(before->id()), basis);
}

Markup intent_of(Variant::Reader variant) {
  const std::string idea = one_line(view(variant.getIdea()), kIdeaLength);
  if (variant.getOperator() == Operator::START)
    return markup("The starting kernel, <code>{}</code>", idea);
  if (variant.getOperator() == Operator::KNOB) return "The same source, with other settings";
  if (variant.getOperator() == Operator::SPLICE) return heading(idea);
  return idea.empty() ? "No intent was stated" : idea;
}

/// Those in which a variant differs from the first of its family.
Markup settings_of(const Search& search, const VariantState& member) {
  const Family& family = search.family_of(member.id());
  const auto first = search.members.at(family.id()).variant->getKnobs();
  Markup items;
  for (unsigned i = 0; const Knob& knob : family.space().knobs()) {
    const std::string& before = knob.values.at(first[i]);
    const std::string& after = knob.values.at(member.variant->getKnobs()[i++]);
    if (before != after)
      items += markup("<li>{} <span>{} →</span> <b>{}</b></li>", knob.name, before, after);
  }
  return items.empty() ? items : markup(R"(<ul class="knobs">{}</ul>)", items);
}

Markup other_parents(const Search& search, Variant::Reader variant) {
  Markup items;
  // A splice's first parent is one part among the rest.
  const bool is_splice = variant.getOperator() == Operator::SPLICE;
  for (unsigned i = is_splice ? 0 : 1; i < variant.getParents().size(); ++i) {
    const VariantState& parent = search.members.at(variant.getParents()[i]);
    const VariantState& founder = search.members.at(parent.variant->getFamily());
    const auto served = std::ranges::count(to_vector(variant.getTable()), parent.id());
    items += markup(
        "<li><header><span>{}</span><span>{}</span></header>{}{}</li>",
        is_splice
            ? markup("<b>{}</b> serves {}", variant_name(parent.id()), amount(served, "workload"))
            : markup("Merged with <b>{}</b>", variant_name(parent.id())),
        timing_of(parent), aside(intent_of(*founder.variant)), settings_of(search, parent));
  }
  return items.empty() ? items : markup(R"(<ul class="parents">{}</ul>)", items);
}

Markup changes_of(const Search& search, const VariantState& member, std::size_t room) {
  const Variant::Reader variant = *member.variant;
  if (variant.getOperator() == Operator::KNOB) return settings_of(search, member);
  if (member.is_splice() || variant.getParents().size() == 0) return {};
  const Record<Kernel> parent = search.kernel_of(variant.getParents()[0]);
  const Record<Kernel> child = search.kernel_of(member.id());
  std::map<std::string_view, std::pair<std::string_view, std::string_view>> files;
  for (const File::Reader file : parent->getFiles())
    files[view(file.getPath())].first = view(file.getContent());
  for (const File::Reader file : child->getFiles())
    files[view(file.getPath())].second = view(file.getContent());
  Markup diffs;
  for (const auto& [path, texts] : files)
    diffs += diff_listing(path, texts.first, texts.second, room);
  return diffs;
}

Markup author_of(const Search& search, const VariantState& member) {
  const Attempt* attempt = search.attempt_behind(member.id());
  if (attempt == nullptr || member.variant->getOperator() == Operator::KNOB) return {};
  return markup(" by {}{}{}", attempt->model, attempt->skill.empty() ? "" : ", with the skill ",
                attempt->skill);
}

}  // namespace

Markup lineage(const Subject& subject) {
  const Search& search = subject.search;
  const auto line = subject.champion->getLineage();
  if (line.size() == 0) return {};
  Markup steps;
  // A repair is compared with the last ancestor that worked, and a draft with the start.
  const VariantState* before =
      line[0].getOperator() == Operator::START ? nullptr : search.best_start();
  for (const VariantReport::Reader step : line) {
    const VariantState& member = search.members.at(step.getId());
    steps +=
        markup(R"(<li class="{}"><header><span><b>{}</b> {}{}</span><span>{}</span></header>)"
               R"(<p class="intent">{}</p>{}{}{}{}</li>)",
               search.titles.contains(member.id()) && member.passed() ? "crowned" : "",
               variant_name(member.id()), name_of(step.getOperator()), author_of(search, member),
               timing_of(member), intent_of(*member.variant), gain_of(search, member, before),
               aside(one_line(view(step.getReason()), kStepReasonLength)),
               other_parents(search, *member.variant),
               changes_of(search, member, subject.room.code_bytes / line.size()));
    if (member.passed()) before = &member;
  }
  return section(
      "Lineage",
      "How the champion came to be. A filled dot was promoted. Each time is that variant’s latest: "
      "a screen is one quick round, and a confirmed one is several on fresh inputs.",
      markup(R"(<ol class="lineage">{}</ol>)", steps));
}

Markup source(const Subject& subject) {
  const auto files = subject.champion->getFiles();
  Markup listings;
  for (const File::Reader file : files) {
    listings += source_listing(view(file.getPath()), view(file.getContent()),
                               subject.room.code_bytes / files.size());
  }
  return section("Source",
                 markup("The champion, with its settings written in. <code>cultivar export</code> "
                        "packs it for use."),
                 listings);
}

}  // namespace cultivar::html
