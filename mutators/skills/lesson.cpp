#include "mutators/skills/lesson.h"

#include <map>

#include "mutators/reply/markdown.h"
#include "mutators/skills/file.h"
#include "protocol/fields.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr std::string_view kOpen = "<skill>";
constexpr std::string_view kClose = "</skill>";
constexpr std::size_t kMostFieldBytes = 1000;
constexpr std::size_t kMostMethodBytes = 12'000;

using Form = std::map<std::string, std::string>;

Form fields_in(std::string_view text) {
  Form form{{"name", ""},   {"intent", ""}, {"anchor", ""}, {"preconditions", ""},
            {"effect", ""}, {"risks", ""},  {"method", ""}};
  std::string current;
  for (std::string_view line : split(text, '\n')) {
    const std::size_t colon = line.find(':');
    const std::string label = lower_case(trim(line.substr(0, colon)));
    if (current != "method" && colon != std::string_view::npos && form.contains(label)) {
      current = label;
      line.remove_prefix(colon + 1);
    }
    if (!current.empty()) form[current].append(line).push_back('\n');
  }
  return form;
}

}  // namespace

std::string advice_text(capnp::List<Advice>::Reader advice) {
  std::string text;
  for (const Advice::Reader each : advice) {
    const Skill::Reader skill = each.getSkill();
    std::vector<std::string> facts;
    for (const auto& [label, fact] : {std::pair{"Acts on", skill.getAnchor()},
                                      {"Only if", skill.getPreconditions()},
                                      {"Effect", skill.getEffect()},
                                      {"Risks", skill.getRisks()},
                                      {"Evidence", skill.getEvidence()}}) {
      if (fact.size() > 0) facts.push_back(fmt::format("{}: {}", label, fact));
    }
    text += paragraph(fmt::format("## {}", skill.getName())) + paragraph(view(skill.getIntent())) +
            bullets(facts) + paragraph(view(skill.getMethod()));
  }
  return section("Skills", text);
}

std::string lesson_form() {
  return paragraph(
      fmt::format("{}\n"
                  "NAME: two to four words\n"
                  "INTENT: one sentence on what to do and why it is faster\n"
                  "ANCHOR: the construct in a kernel that it acts on\n"
                  "PRECONDITIONS: what must hold, earlier optimisations included\n"
                  "EFFECT: what changes in the timings\n"
                  "RISKS: what goes wrong, and when it is slower\n"
                  "METHOD: the steps, a short code sketch, and which constants to make knobs\n"
                  "{}",
                  kOpen, kClose));
}

std::optional<Record<Skill>> take_lesson(std::string& reply) {
  const std::size_t open = reply.rfind(kOpen);
  const std::size_t close = reply.find(kClose, open);
  if (close == std::string::npos) return std::nullopt;
  Form form = fields_in(reply.substr(open + kOpen.size(), close - open - kOpen.size()));
  reply.erase(open, close + kClose.size() - open);
  if (trim(form["intent"]).empty() || trim(form["method"]).empty()) return std::nullopt;

  const auto line = [&](const char* label) { return one_line(form[label], kMostFieldBytes); };
  return Record<Skill>::build([&](Skill::Builder skill) {
    skill.setName(skill_name_from(line("name").empty() ? line("intent") : line("name")));
    skill.setIntent(line("intent"));
    skill.setAnchor(line("anchor"));
    skill.setPreconditions(line("preconditions"));
    skill.setEffect(line("effect"));
    skill.setRisks(line("risks"));
    skill.setMethod(clip(trim(form["method"]), kMostMethodBytes));
  });
}

}  // namespace cultivar
