#include "mutators/reply/tried_kernel.h"

#include "mutators/prompt/tools.h"
#include "mutators/regions.h"
#include "mutators/reply/reply.h"
#include "mutators/tuning/knobs.h"
#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/text.h"
#include "tasks/kernel/language.h"
#include "tasks/repository/bundle.h"
#include "tasks/rules.h"

namespace cultivar {

Record<Kernel> kernel_from_file(Task::Reader task, ProposeJob::Reader job, Language language,
                                const std::string& source) {
  if (trim(source).empty()) throw InputError{"the file is empty; define `run` in it"};
  Record<Kernel> kernel = make_kernel(language, source);
  if (job.getParents().size() > 0 || job.hasFrame()) {
    const Kernel::Reader base = job.hasFrame() ? job.getFrame() : job.getParents()[0].getKernel();
    const std::string whole = task.hasRepository() ? overlaid(source_of(base), source) : source;
    check_regions(replace_all(source_of(base), "\r\n", "\n"), whole);
    if (base.getLanguage() == language) kernel = with_source(base, whole);
  }
  check_language("this kernel", *kernel, task, job.getDevice().getTarget());
  const KnobSpace readable{std::string{source_of(*kernel)}};
  if (const auto rule = broken_rule(task, source)) throw InputError{"{}", *rule};
  return kernel;
}

Record<Kernel> kernel_from_code(Task::Reader task, ProposeJob::Reader job,
                                const std::string& code) {
  if (trim(code).empty() && job.getParents().size() > 0)
    return Record<Kernel>{job.getParents()[0].getKernel()};
  // Without the other parents, `unchanged` can only mean the first.
  const auto alone = Record<ProposeJob>{job}.with([&](ProposeJob::Builder changed) {
    if (job.getParents().size() > 1) changed.initParents(1).setWithCaveats(0, job.getParents()[0]);
  });
  const Record<Proposal> read =
      read_reply(*alone, *Record<Completion>::build([&](Completion::Builder reply) {
        reply.setText(written_reply("", "", code));
      }));
  if (read->getOutcome() == Outcome::UNCHANGED) return kernel_from_code(task, job, "");
  if (read->getOutcome() != Outcome::CHILD)
    throw InputError{"{}: {}", name_of(read->getOutcome()), read->getReason()};
  const Kernel::Reader kernel = read->getKernel();
  return kernel_from_file(task, job, kernel.getLanguage(), std::string{source_of(kernel)});
}

}  // namespace cultivar
