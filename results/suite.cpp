#include "results/suite.h"

#include <algorithm>
#include <array>

#include "population/assessment.h"
#include "protocol/fields.h"
#include "results/table.h"
#include "support/statistics.h"
#include "support/text.h"

namespace cultivar {
namespace {

/// KernelBench's.
constexpr std::array kThresholds{0.0, 0.5, 0.8, 1.0, 1.5, 2.0};

void describe(SuiteReport::Row::Builder row, const Search& search, const SolBaselines& baselines,
              bool excluded) {
  const VariantState* champion = search.champion();
  const bool correct =
      !excluded && champion != nullptr && champion->audit->getBenchmarkVerdict() <= Verdict::PASS;
  row.setTask(search.task->getName());
  row.setCorrect(correct);
  const State state = search.standing->getState();
  row.setUnfinished(champion == nullptr && state != State::FINISHED && state != State::FAILED);
  row.setReferenceLatencyUs(search.reference.latency_us());
  row.setCompiledLatencyUs(search.compiled->getLatencyUs());
  row.setSolScore(
      baselines.score(*search.task, correct ? champion->latencies_us() : Samples{}).value_or(NAN));
  if (!correct) return;
  row.setLatencyUs(champion->latency_us());
  row.setSpeedup(search.reference.latency_us() / champion->latency_us());
  if (const auto speedup = speedup_of(champion->measurement, search.reference.measurement))
    row.setSpeedupLow((*speedup)->getLow());
}

/// By more than noise. Every correct kernel is above 0, however little it has been timed.
bool is_above(SuiteReport::Row::Reader row, double p) {
  return row.getCorrect() && (p == 0 || row.getSpeedupLow() > p);
}

void total(SuiteReport::Builder suite) {
  Samples speedups;
  Samples scores;
  const std::vector<SuiteReport::Row::Reader> rows = to_vector(suite.asReader().getTasks());
  for (const SuiteReport::Row::Reader row : rows) {
    if (row.getCorrect()) suite.setCorrect(suite.getCorrect() + 1);
    if (!std::isnan(row.getSpeedup())) speedups.push_back(row.getSpeedup());
    if (!std::isnan(row.getSolScore())) scores.push_back(row.getSolScore());
  }
  if (!speedups.empty()) suite.setGeometricMeanSpeedup(std::exp(mean(logarithms(speedups))));
  if (!scores.empty()) {
    suite.setSolScore(mean(scores));
    suite.setSolScoreCaveat(sol_score_caveat(view(suite.asReader().getDeviceClass())));
  }
  suite.setScored(scores.size());
  auto shares = suite.initFastP(kThresholds.size());
  for (unsigned i = 0; const double p : kThresholds) {
    const auto above = std::ranges::count_if(rows, [&](auto row) { return is_above(row, p); });
    shares[i].setP(p);
    shares[i++].setShare(static_cast<double>(above) / task_count(suite));
  }
}

std::string ratio_text(double value, const char* unit = "") {
  return std::isnan(value) ? "-" : fmt::format("{:.3f}{}", value, unit);
}

std::string csv_number(double value) {
  return std::isnan(value) ? "" : fmt::format("{:.6g}", value);
}

/// A spreadsheet would run text that starts like a formula, even in quotes.
std::string csv_words(std::string_view text) {
  const bool is_formula = text.find_first_of("=+-@\t\r") == 0;
  return fmt::format("\"{}{}\"", is_formula ? "'" : "", replace_all(printable(text), "\"", "\"\""));
}

}  // namespace

std::vector<Record<SuiteReport>> report_suites(const std::vector<const Search*>& searches,
                                               const SolBaselines& baselines,
                                               const std::set<SearchId>& excluded,
                                               unsigned unread) {
  std::map<std::string, std::vector<const Search*>> classes;
  for (const Search* search : searches) {
    if (!search->plan->getLearns()) classes[search->device_class].push_back(search);
  }
  std::vector<Record<SuiteReport>> suites;
  suites.reserve(classes.size());
  for (const auto& entry : classes) {
    suites.push_back(Record<SuiteReport>::build([&](SuiteReport::Builder suite) {
      suite.setDeviceClass(entry.first);
      suite.setUnread(unread);
      auto rows = suite.initTasks(entry.second.size());
      for (unsigned i = 0; const Search* search : entry.second)
        describe(rows[i++], *search, baselines, excluded.contains(search->id));
      total(suite);
    }));
  }
  return suites;
}

unsigned task_count(SuiteReport::Reader suite) {
  return suite.getTasks().size() + suite.getUnread();
}

std::string totals_text(SuiteReport::Reader suite) {
  std::vector<std::string> shares;
  for (const SuiteReport::Fast::Reader each : suite.getFastP())
    shares.push_back(fmt::format("{:.0f}% over {:g}x", 100 * each.getShare(), each.getP()));
  std::vector<Row> rows{{"fast_p", join(shares, ", ") + ", each by more than noise"}};
  const auto unsettled = std::ranges::count_if(to_vector(suite.getTasks()), [](auto row) {
    return row.getCorrect() && std::isnan(row.getSpeedupLow());
  });
  if (unsettled > 0) {
    rows.push_back(
        {"", fmt::format("{} had too few rounds for an interval, and can count only over 0x",
                         counted(unsettled, "task"))});
  }
  rows.push_back({"speed-up", ratio_text(suite.getGeometricMeanSpeedup(), "x") +
                                  " over the reference, as a geometric mean of the correct ones"});
  if (suite.getScored() > 0) {
    rows.push_back(
        {"SOL score", fmt::format("{}, over {} with baselines", ratio_text(suite.getSolScore()),
                                  counted(suite.getScored(), "task"))});
    rows.push_back({"", fmt::format("an estimate: {}", suite.getSolScoreCaveat())});
  }
  if (const auto open = std::ranges::count_if(to_vector(suite.getTasks()),
                                              &SuiteReport::Row::Reader::getUnfinished)) {
    rows.push_back({"unfinished", counted(open, "task") +
                                      " with no champion yet, so these scores may still rise"});
  }
  if (suite.getUnread() > 0) {
    rows.push_back({"left out", counted(suite.getUnread(), "task") +
                                    " that could not be read, and so cannot be correct"});
  }
  return printable(fmt::format(
      "{} of {} correct on {}\n{}", suite.getCorrect(), counted(task_count(suite), "task"),
      suite.getDeviceClass().size() > 0 ? view(suite.getDeviceClass()) : "no device yet",
      tabulate(std::move(rows), "  ")));
}

std::string plain_text(SuiteReport::Reader suite) {
  std::vector<Row> rows{
      {"task", "correct", "latency", "reference", "torch.compile", "speed-up", "SOL score"}};
  for (const SuiteReport::Row::Reader each : suite.getTasks()) {
    const char* verdict = each.getCorrect() ? "yes" : each.getUnfinished() ? "not yet" : "no";
    rows.push_back({str(each.getTask()), verdict, format_latency(each.getLatencyUs()),
                    format_latency(each.getReferenceLatencyUs()),
                    format_latency(each.getCompiledLatencyUs()), ratio_text(each.getSpeedup(), "x"),
                    ratio_text(each.getSolScore())});
  }
  return tabulate_sparse(std::move(rows)) + "\n" + totals_text(suite);
}

std::string csv_text(const std::vector<Record<SuiteReport>>& suites) {
  std::string text =
      "task,device_class,correct,latency_us,reference_latency_us,compiled_latency_us,speedup,"
      "sol_score";
  for (const double p : kThresholds) text += fmt::format(",fast_{:g}", p);
  text += '\n';
  for (const Record<SuiteReport>& suite : suites) {
    const auto add_row = [&](std::string_view task, const Samples& values) {
      text += csv_words(task) + ',' + csv_words(view(suite->getDeviceClass()));
      for (const double value : values) text += ',' + csv_number(value);
      text += '\n';
    };
    for (const SuiteReport::Row::Reader row : suite->getTasks()) {
      Samples values{row.getCorrect() ? 1.0 : 0.0, row.getLatencyUs(), row.getReferenceLatencyUs(),
                     row.getCompiledLatencyUs(),   row.getSpeedup(),   row.getSolScore()};
      for (const double p : kThresholds) values.push_back(is_above(row, p) ? 1 : 0);
      add_row(view(row.getTask()), values);
    }
    Samples totals{static_cast<double>(suite->getCorrect()),
                   NAN,
                   NAN,
                   NAN,
                   suite->getGeometricMeanSpeedup(),
                   suite->getSolScore()};
    for (const SuiteReport::Fast::Reader each : suite->getFastP())
      totals.push_back(each.getShare());
    add_row("", totals);
  }
  return text;
}

}  // namespace cultivar
