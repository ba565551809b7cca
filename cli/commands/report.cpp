#include <nlohmann/json.hpp>

#include <fstream>

#include "app/snapshot.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "results/html/page.h"
#include "support/text.h"

namespace cultivar {
namespace {

bool is_web_page(const fs::path& file) {
  constexpr std::string_view kOpening = "<!doctype html>";
  std::string opening(kOpening.size(), ' ');
  std::ifstream{file}.read(opening.data(), std::ssize(opening));
  return opening == kOpening;
}

}  // namespace

ExitCode command::write_report(const Options& options) {
  const fs::path file = options.output.empty() ? "cultivar-report.html" : options.output;
  std::error_code unreadable;
  const fs::file_status present = fs::symlink_status(file, unreadable);
  if (!file.has_filename() || file == "-" ||
      (fs::exists(present) && !fs::is_regular_file(present))) {
    throw InputError{"{} is not a plain file; give --output a name such as report.html",
                     file.string()};
  }
  if (fs::exists(present) && fs::file_size(file) > 0 && !is_web_page(file)) {
    throw InputError{
        "{} exists, and is no earlier report; remove it, or give --output another name",
        file.string()};
  }

  const Snapshot snapshot{options.location};
  std::vector<html::Source> sources;
  for (const Record<Summary>& summary : snapshot.summaries(options.task))
    sources.push_back({snapshot.search(summary->getSearch()), summary});
  if (sources.empty())
    throw InputError{"there is no search to report on; start one with `cultivar run` or `submit`"};

  const std::string page = html::page(sources);
  write_file(file, page);
  const nlohmann::ordered_json written{
      {"path", file.string()}, {"searches", sources.size()}, {"bytes", page.size()}};
  print(options.json ? written.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)
                     : printable(file.string()));
  print("\n");
  return kDone;
}

}  // namespace cultivar
