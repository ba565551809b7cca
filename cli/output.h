#pragma once

#include <string_view>
#include <vector>

#include "cli/options.h"
#include "protocol/json.h"
#include "results/evidence.h"
#include "results/plain_text.h"
#include "results/suite.h"

namespace cultivar {

SolBaselines baselines_of(const Options& options);
/// Whether the flags ask for the table of tasks, in place of a command's usual lines.
bool wants_suite(const Options& options);
/// That table, or else, after those lines as text, the totals of any suite of several tasks.
void print_suites(const Options& options, const std::vector<Record<SuiteReport>>& suites);

/// Writes to stdout. A reader that has gone, as `head` does, is no error.
void print(std::string_view text);

template <typename T>
void print(const Options& options, const Record<T>& report) {
  print(options.json ? to_json(report) + "\n" : plain_text(*report));
}

/// As a line of JSON each, or as one table.
template <typename T>
void print(const Options& options, const std::vector<Record<T>>& reports) {
  if (!options.json) return print(plain_text(reports));
  for (const Record<T>& report : reports) print(to_json(report) + "\n");
}

}  // namespace cultivar
