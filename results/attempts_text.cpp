#include <fmt/ranges.h>

#include "protocol/fields.h"
#include "protocol/names.h"
#include "results/plain_text.h"
#include "support/text.h"

namespace cultivar {
namespace {

constexpr std::size_t kAttemptRemarkLength = 90;

std::string variant_text(std::uint64_t id) { return id == 0 ? "-" : fmt::format("#{}", id); }

std::string result_text(AttemptReport::Reader attempt) {
  return attempt.getResult().size() > 0 ? str(attempt.getResult()) : "under way";
}

}  // namespace

std::vector<Row> facts_of(AttemptReport::Reader attempt) {
  std::vector<Row> facts{
      {"attempt",
       fmt::format("{}, on island {}, by {} in {}", attempt.getNumber(), attempt.getIsland(),
                   attempt.getModel(), counted(attempt.getCalls(), "call"))}};
  if (attempt.getSkill().size() > 0) {
    facts.push_back({"skill", str(attempt.getSkill())});
    facts.push_back({"because", str(attempt.getWhy())});
  }
  if (attempt.getTries().size() > 0)
    facts.push_back({"tries", fmt::format("#{}", fmt::join(to_vector(attempt.getTries()), ", #"))});
  if (attempt.hasEnding()) facts.push_back({"session", str(attempt.getEnding())});
  facts.push_back({"result", result_text(attempt)});
  return facts;
}

std::string plain_text(AttemptReport::Reader attempt) {
  std::string text = tabulate(facts_of(attempt));
  for (const Transcript::Reader transcript : attempt.getTranscripts())
    text += "\n" + plain_text(transcript);
  return text;
}

std::string plain_text(const std::vector<Record<AttemptReport>>& attempts) {
  std::vector<Row> rows{
      {"attempt", "operator", "island", "model", "child", "skill", "usd", "result", "idea"}};
  for (const Record<AttemptReport>& each : attempts) {
    rows.push_back({std::to_string(each->getNumber()), name_of(each->getOperator()),
                    std::to_string(each->getIsland()), str(each->getModel()),
                    variant_text(each->getChild()), or_dash(view(each->getSkill())),
                    format_dollars(each->getUsd()),
                    one_line(result_text(*each), kAttemptRemarkLength),
                    one_line(view(each->getIdea()), kAttemptRemarkLength)});
  }
  return tabulate_sparse(std::move(rows));
}

std::string plain_text(Transcript::Reader transcript) {
  const Prompt::Reader prompt = transcript.getPrompt();
  const Completion::Reader completion = transcript.getCompletion();
  std::string text =
      completion.getIsMiddle()
          ? fmt::format("--- prefix\n{}\n--- suffix\n{}\n", prompt.getPrefix(), prompt.getSuffix())
          : fmt::format("--- system\n{}\n\n--- user\n{}\n\n", prompt.getSystem(), prompt.getUser());
  for (const Prompt::Turn::Reader turn : prompt.getTurns()) {
    text += fmt::format("--- earlier reply\n{}\n\n", turn.getVerbatim());
    for (const Pair::Reader result : turn.getResults())
      text += fmt::format("--- result\n{}\n\n", result.getValue());
  }
  text += fmt::format("--- reply\n{}\n", completion.getText());
  for (const ToolCall::Reader call : completion.getCalls()) {
    for (const Pair::Reader argument : call.getArguments())
      text +=
          fmt::format("--- {}: {}\n{}\n", call.getName(), argument.getName(), argument.getValue());
  }
  if (transcript.hasToolResult())
    text += fmt::format("--- result\n{}\n", transcript.getToolResult());
  if (completion.hasSession())
    text += fmt::format("--- notes\n{}\n", completion.getSession().getNotes());
  return printable(text);
}

std::string plain_text(SteeringReport::Reader steering) {
  std::vector<Row> facts;
  for (const auto note : steering.getNotes()) facts.push_back({"note", str(note)});
  if (steering.getFocus() != 0) facts.push_back({"focus", variant_text(steering.getFocus())});
  if (steering.getBanned().size() > 0)
    facts.push_back(
        {"banned", fmt::format("#{}", fmt::join(to_vector(steering.getBanned()), ", #"))});

  std::vector<Row> islands{{"island", "state", "best", "latency", "strategy"}};
  for (const SteeringReport::Island::Reader each : steering.getIslands()) {
    islands.push_back({std::to_string(each.getNumber()), each.getOpen() ? "open" : "closed",
                       variant_text(each.getBest()), format_latency(each.getLatencyUs()),
                       one_line(view(each.getStrategy()), kAttemptRemarkLength)});
  }
  std::vector<Row> findings{{"conclusion", "kind", "sentence"}};
  for (const SteeringReport::Finding::Reader each : steering.getConclusions()) {
    findings.push_back({std::to_string(each.getNumber()),
                        each.getRetracted() ? "retracted" : name_of(each.getKind()),
                        str(each.getSentence())});
  }
  return printable(fmt::format("{}\n{}\n{}{}", steering.getTask(), tabulate(std::move(facts), "  "),
                               tabulate(std::move(islands), "  "),
                               findings.size() > 1 ? "\n" + tabulate(findings, "  ") : ""));
}

std::string plain_text(const std::vector<Record<Skill>>& skills) {
  std::vector<Row> rows{{"skill", "targets", "standing", "intent"}};
  for (const Record<Skill>& skill : skills) {
    const std::size_t proofs = skill->getVerified().size();
    rows.push_back({str(skill->getName()), or_dash(join(to_strings(skill->getTargets()), ",")),
                    proofs > 0                        ? "reproduced " + counted(proofs, "time")
                    : skill->getEvidence().size() > 0 ? "candidate"
                                                      : "written",
                    one_line(view(skill->getIntent()), kAttemptRemarkLength)});
  }
  return tabulate(std::move(rows));
}

}  // namespace cultivar
