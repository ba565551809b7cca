#include "cli/output.h"

#include <cstdio>

#include "support/log.h"

namespace cultivar {

SolBaselines baselines_of(const Options& options) {
  return options.baselines.empty() ? SolBaselines{} : SolBaselines{options.baselines};
}

bool wants_suite(const Options& options) {
  return options.suite || options.csv || !options.baselines.empty();
}

void print_suites(const Options& options, const std::vector<Record<SuiteReport>>& suites) {
  for (const Record<SuiteReport>& suite : suites) {
    if (!options.baselines.empty() && suite->getScored() < suite->getTasks().size()) {
      note("warning: {} lacks {} of the tasks by name, and the SOL score leaves those out",
           options.baselines, suite->getTasks().size() - suite->getScored());
    }
    if (options.csv) continue;
    if (wants_suite(options)) {
      print(options, suite);
    } else if (!options.json && task_count(*suite) > 1) {
      print("\n" + totals_text(*suite));
    }
  }
  if (options.csv) print(csv_text(suites));
}

void print(std::string_view text) {
  const bool written =
      std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0;
  if (!written && errno != EPIPE) {
    throw Unavailable{"cannot write the result: {}; check where stdout goes", system_message()};
  }
}

}  // namespace cultivar
