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

  return Record<BuildReport>::build([&](BuildReport::Builder report) {
    report.setArchitecture(device_->getArchitecture());
    report.setVerdict(build.built.empty() ? Verdict::COMPILE_ERROR : Verdict::PASS);
    report.setReason(build.errors);
    if (build.built.empty()) return;
    const Record<Built> built = read_built(build.built);
    report.setFunctions(built->getFunctions());
    std::vector<std::string> notes = to_strings(built->getNotes());
    const std::vector<std::string> warnings = warnings_in(build.printed);
    fill(report.initWarnings(warnings.size()), warnings);
    const bool is_triton = !is_native && target == Target::CUDA;
    try {
      if (is_triton || disassembles) {
        const MachineCode code{*built, target, toolchain_.programs[0], sandbox_, *settings_, stop};
        // Triton's compiler says nothing of what it made.
        if (const auto functions = is_triton ? code.functions() : std::vector<Record<Launch>>{};
            !functions.empty()) {
          fill(report.initFunctions(functions.size()), functions);
        }
        if (disassembles) report.setMachineCode(code.listing());
      }
    } catch (const InputError& error) {
      if (disassembles) throw;
      notes.push_back(fmt::format("its registers are not known: {}", error.what()));
    }
    fill(report.initNotes(notes.size()), notes);
  });
}

}  // namespace cultivar
