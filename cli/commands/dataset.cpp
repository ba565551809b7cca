#include "results/dataset.h"

#include <algorithm>

#include "app/snapshot.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "support/text.h"

namespace cultivar {

ExitCode command::dataset(const Options& options) {
  const Snapshot snapshot{options.location};
  Dataset sets{{"sft", {}}, {"infill", {}}, {"preference", {}}, {"repair", {}}};
  for (const Search* search : snapshot.searches(options.task))
    add_examples(sets, *search, snapshot.archive(), options.least_speedup);
  if (std::ranges::all_of(sets, [](const auto& set) { return set.second.empty(); })) {
    throw InputError{
        "no model's kernel in that run has a confirmed speed-up above {}, so nothing was written; "
        "--min-speedup 0 keeps all that passed",
        options.least_speedup};
  }
  for (const auto& [name, lines] : sets) {
    const fs::path file = fs::path{options.output} / (name + ".jsonl");
    write_file(file, join(lines, "\n") + (lines.empty() ? "" : "\n"));
    const auto count = Record<Count>::build([&, &name = name, &lines = lines](Count::Builder set) {
      set.setName(name);
      set.setCount(lines.size());
    });
    print((options.json ? to_json(count)
                        : fmt::format("{}: {}", file.string(), counted(lines.size(), "example"))) +
          "\n");
  }
  return kDone;
}

}  // namespace cultivar
