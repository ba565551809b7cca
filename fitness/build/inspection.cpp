#include "fitness/build/builder.h"
#include "fitness/build/diagnostics.h"
#include "fitness/build/machine_code.h"
#include "protocol/fields.h"
#include "support/hash.h"

namespace cultivar {

Record<BuildReport> Builder::inspect(Task::Reader task, Kernel::Reader kernel, bool disassembles,
                                     Seconds timeout, const std::stop_token& stop) {
  const Target target = device_->getTarget();
  const bool is_native = kernel.getLanguage() != Language::PYTHON;
  // A search's own builds are silent, so this one has a place of its own in the cache.
  Recipe recipe = recipe_for(task, kernel);
  std::erase(recipe.plan.arguments, "-w");
  if (is_native && target == Target::CPU) recipe.plan.arguments.emplace_back("-Wall");
  recipe.key = content_hash("with warnings " + recipe.key);
  const std::string output_key = content_hash("output of " + recipe.key);

  Build build;
  const std::optional<fs::path> output = cache_.find(output_key);
  if (const auto kept = cache_.find(recipe.key); kept && output) {
    build = {.built = *kept, .printed = read_file(*output)};
  } else {
    const RankedSemaphore::Place core = cores_.take(0);
    build = compile(recipe, timeout, stop);
    if (!build.built.empty()) cache_.publish(output_key, build.printed);
  }

  const bool is_built = !build.built.empty();
  const Record<Built> built = is_built ? read_built(build.built) : Record<Built>{};
  const std::vector<std::string> warnings = warnings_in(build.printed);
  Record<BuildReport> report = Record<BuildReport>::build([&](BuildReport::Builder told) {
    told.setArchitecture(device_->getArchitecture());
    told.setVerdict(is_built ? Verdict::PASS : Verdict::COMPILE_ERROR);
    told.setReason(build.errors);
    told.setFunctions(built->getFunctions());
    told.setNotes(built->getNotes());
    fill(told.initWarnings(warnings.size()), warnings);
  });
  // Triton's compiler says nothing of what it made.
  const bool is_triton = !is_native && target == Target::CUDA;
  if (!is_built || (!is_triton && !disassembles)) return report;
  try {
    const MachineCode code{*built, target, toolchain_.programs[0], sandbox_, *settings_, stop};
    return report.with([&](BuildReport::Builder told) {
      if (disassembles) told.setMachineCode(code.listing());
      if (!is_triton) return;
      const std::vector<Record<Launch>> functions = code.functions();
      fill(told.initFunctions(functions.size()), functions);
    });
  } catch (const InputError& error) {
    if (disassembles) throw;
    std::vector<std::string> notes = to_strings(built->getNotes());
    notes.push_back(fmt::format("its registers are not known: {}", error.what()));
    return report.with(
        [&](BuildReport::Builder told) { fill(told.initNotes(notes.size()), notes); });
  }
}

}  // namespace cultivar
