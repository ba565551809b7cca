#include <algorithm>

#include "app/exporter.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "protocol/fields.h"
#include "support/log.h"
#include "support/text.h"
#include "tasks/load.h"

namespace cultivar {
namespace {

/// One task's failure must not cost the others their exports.
ExitCode export_search(const Options& options, Exporter& exporter, const Search& search,
                       VariantId id) {
  if (exporter.leaves_to_model(search, id)) {
    print(options, refused(search, "no kernel has beaten the model's own code, which stays"));
    return kDone;
  }
  Record<Evidence> evidence = refused(search, "it has no champion");
  try {
    if (id != kNoVariant) evidence = exporter.export_variant(search, id);
  } catch (const Error& error) {
    const std::string name = str(search.task->getName()) + ": ";
    const std::string_view cause = error.what();
    note("cultivar: {}{}", cause.starts_with(name) ? "" : name, cause);
    if (options.json && !wants_suite(options)) print(options, refused(search, error.what()));
    return dynamic_cast<const InputError*>(&error) != nullptr ? kBadInput : kMachineryFailed;
  }
  // Stdout is then the suite's alone.
  wants_suite(options) ? note("{}", trim(plain_text(*evidence))) : print(options, evidence);
  if (evidence->hasSubmission() &&
      evidence->getSubmission().getState() == Submitted::State::UNKNOWN)
    return kMachineryFailed;
  return went_well(*evidence) ? kDone : kKernelFailed;
}

}  // namespace

ExitCode command::export_winners(const Options& options) {
  if (!options.exporting.format.empty()) export_format(options.exporting.format);
  const SolBaselines baselines = baselines_of(options);
  const Snapshot snapshot{options.location};
  Exporter exporter{options.exporting, options.location, options.host, snapshot};
  if (!options.variant.empty()) {
    return export_search(options, exporter, snapshot.search_with(options.variant),
                         number_in(options.variant));
  }

  const std::vector<const Search*> searches = snapshot.searches(options.task);
  if (searches.empty()) throw InputError{"there is no search yet, and so nothing to export"};
  ExitCode worst = kDone;
  std::set<SearchId> failed;
  for (const Search* search : searches) {
    const ExitCode code = export_search(options, exporter, *search, search->champion_id);
    if (code == kKernelFailed) failed.insert(search->id);
    worst = std::max(worst, code);
  }
  print_suites(options, report_suites(searches, baselines, failed));
  return worst;
}

}  // namespace cultivar
