#include "tasks/model/export.h"

#include "support/error.h"
#include "tasks/model/region.h"
#include "tasks/own/own.h"

namespace cultivar {

Artefact write_model_region(const Winner& winner) {
  const std::optional<std::string_view> pattern = region_pattern(*winner.task);
  if (!pattern) {
    throw InputError{
        "cultivar.capture did not write this task, or its objective or REGION line has been "
        "changed; capture it again, or use --format torch"};
  }
  Artefact artefact = write_torch_module(winner);
  artefact.files.emplace("region.json", fmt::format("{}\n", *pattern));
  return artefact;
}

}  // namespace cultivar
