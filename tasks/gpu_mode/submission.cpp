#include "protocol/fields.h"
#include "support/text.h"
#include "tasks/gpu_mode/gpu_mode.h"
#include "tasks/kernel/callable.h"
#include "tasks/kernel/signature.h"

namespace cultivar {

Wrapping gpu_mode_wrapping(Task::Reader task) {
  const PythonNames names = python_names_of(task);
  Wrapping wrapping{"custom_kernel",
                    fmt::format(R"({}

{}
    _buffers = [{}]
    _returned = custom_kernel(_data([{}], _buffers))
    if _returned is None:
        raise TypeError("custom_kernel returned nothing; return its output")
    _found = _outputs(_returned)
    return [_each.to(_buffer.dtype) for _each, _buffer in zip(_found, _buffers)]
)",
                                task.getGlue(), python_signature_of(task),
                                join(names.outputs, ", "), join(names.inputs, ", "))};
  const auto files = task.getReference().getFiles();
  for (unsigned i = 1; i < files.size(); ++i)
    wrapping.others[str(files[i].getPath())] = str(files[i].getContent());
  return wrapping;
}

Artefact write_submission(const Winner& winner) {
  std::optional<std::string> source = gpu_mode_wrapping(*winner.task).unwrap(*winner.kernel);
  if (!source) {
    source = fmt::format(R"({}

{}

def custom_kernel(data):
    return _answer(_call(*_inputs_and_buffers(data)))
)",
                         callable_source(winner, "custom_kernel"), winner.task->getGlue());
  }
  const std::string leaderboard = one_line(view(winner.originals->getLeaderboard()), 100);
  if (!leaderboard.empty() && source->find("#!POPCORN") == std::string::npos) {
    source->insert(0, fmt::format("#!POPCORN leaderboard {}\n#!POPCORN gpu {}\n\n", leaderboard,
                                  one_line(gpu_of(winner), 100)));
  }
  return {"submission.py", {{"submission.py", *source}}};
}

}  // namespace cultivar
