#include "protocol/fields.h"
#include "protocol/names.h"
#include "results/html/sections/sections.h"
#include "results/html/widgets.h"
#include "results/html/wording.h"
#include "support/text.h"

namespace cultivar::html {
namespace {

struct Yield {
  std::uint64_t variants = 0;
  std::uint64_t passed = 0;
  std::uint64_t promoted = 0;
  std::uint64_t attempts = 0;
  std::uint64_t wins = 0;
  std::uint64_t tokens = 0;
  double usd = 0;
};

std::string duration(double seconds) { return format_duration(Seconds{seconds}); }

Markup yield_table(const Search& search) {
  std::map<Operator, Yield> yields;
  for (const auto& [id, member] : search.members) {
    if (std::isnan(member.screened_at)) continue;
    Yield& yield = yields[member.variant->getOperator()];
    ++yield.variants;
    yield.passed += member.verdict() == Verdict::PASS ? 1 : 0;
    yield.promoted += search.titles.contains(id) && !is_withdrawn(search, id) ? 1 : 0;
  }
  for (const auto& [id, attempt] : search.attempts) {
    Yield& yield = yields[attempt.credited()];
    ++yield.attempts;
    yield.wins += attempt.won() ? 1 : 0;
    yield.tokens += attempt.tokens;
    yield.usd += attempt.usd;
  }
  std::vector<std::vector<Cell>> rows;
  for (const auto& [op, yield] : yields) {
    const bool was_asked = yield.attempts > 0;
    rows.push_back({{name_of(op)},
                    count_cell(yield.variants),
                    count_cell(yield.passed),
                    count_cell(yield.promoted),
                    was_asked ? count_cell(yield.attempts) : Cell{},
                    was_asked ? count_cell(yield.wins) : Cell{},
                    yield.tokens > 0 ? count_cell(yield.tokens) : Cell{},
                    was_asked ? number_cell(yield.usd, dollars) : Cell{}});
  }
  return table(
      {"Operator", "Variants", "Passed", "Promoted", "Attempts", "Wins", "Tokens", "Dollars"},
      rows);
}

Markup work_table(const Counters& counters) {
  std::vector<std::vector<Cell>> rows;
  rows.reserve(counters.device_time.size());
  for (const auto& [purpose, work] : counters.device_time) {
    rows.push_back({{name_of(purpose)},
                    count_cell(work.evaluations),
                    number_cell(work.build_seconds, duration),
                    number_cell(work.judge_seconds, duration)});
  }
  return table({"Purpose", "Evaluations", "Building", "Judging"}, rows);
}

Markup model_figures(Summary::Reader summary) {
  if (summary.getModelCalls() == 0) {
    return figure("Model calls", 0,
                  summary.getModels().size() == 0 ? "no model was named" : "no reply yet");
  }
  const std::uint64_t in = summary.getInputTokens();
  const std::uint64_t out = summary.getOutputTokens();
  const double budget = summary.getBudget().getUsd();
  const std::string limit = budget > 0 ? "of " + dollars(budget) : "";
  return figure("Model calls", grouped(summary.getModelCalls()),
                join(to_strings(summary.getModels()), ", ")) +
         (in + out == 0 ? figure("Tokens", kUnknown, "not counted")
                        : figure("Tokens", grouped(in + out), grouped(out) + " of them out")) +
         figure("Dollars", dollars(summary.getUsd()),
                std::isnan(summary.getUsd()) ? "no price was given" : limit);
}

}  // namespace

Markup cost(const Subject& subject) {
  const Summary::Reader summary = *subject.summary;
  const double budget = summary.getBudget().getSeconds();
  const Markup totals =
      figure("Time", duration(summary.getSeconds()), budget > 0 ? "of " + duration(budget) : "") +
      figure("Evaluations", grouped(subject.search.evaluations),
             "for " + amount(summary.getEvaluated(), "variant")) +
      model_figures(summary);
  return section(
      "Cost",
      subject.search.attempts.empty()
          ? "What was spent, and what each operator yielded."
          : "An attempt is one idea with its repairs. It is a win if it ended in a new "
            "champion, with any settings.",
      figures(totals) + yield_table(subject.search) + work_table(subject.search.counters));
}

}  // namespace cultivar::html
