#include "fitness/judge/strides.h"

#include <fmt/ranges.h>

#include <map>

#include "protocol/fields.h"
#include "support/text.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

constexpr std::size_t kMostSentenceBytes = 2000;

bool is_overwritten(Task::Reader task, unsigned input) {
  bool found = false;
  for (const Argument::Reader output : task.getOutputs())
    found |= overwritten_by(task, output) == input;
  return found;
}

std::vector<std::int64_t> numbers_in(std::string_view line) {
  std::vector<std::int64_t> numbers;
  for (const std::string_view word : split(line, ' ')) {
    numbers.push_back(static_cast<std::int64_t>(parse_number(word).value_or(0)));
  }
  return numbers;
}

}  // namespace

StridedTask with_generators_strides(const Record<Task>& task, Launcher& launcher,
                                    const Oracle::Setup& reference, bool may_refuse) {
  if (task->getCustomInputs().size() == 0) return {task};
  std::unique_ptr<Runner> runner = start_reference(launcher, reference, nullptr);

  std::map<unsigned, std::vector<std::string>> findings;
  StridedTask strided{task.with([&](Task::Builder changed) {
    for (unsigned index = 0; index < task->getWorkloads().size(); ++index) {
      const std::string label = describe(*task, task->getWorkloads()[index]);
      const RoundTrip trip = runner->round_trip(
          [&](ToRunner::Builder request) { request.setStrides(index); }, reference.timeout);
      if (may_refuse && runner->failure()) runner = start_reference(launcher, reference, nullptr);
      if (const auto& failure = runner->failure()) {
        throw blame_reference(*task, fmt::format("in {} on {}", task->getCustomInputs(), label),
                              *failure);
      }
      for (const auto line : trip.reply->getLines()) {
        std::vector<std::int64_t> strides = numbers_in(view(line));
        const auto position = static_cast<unsigned>(strides.front());
        strides.erase(strides.begin());
        Input::Builder input = changed.getWorkloads()[index].getInputs()[position];
        if (input.hasStrides() || is_overwritten(*task, position)) continue;
        fill(input.initStrides(strides.size()), strides);
        findings[position].push_back(fmt::format("[{}] on {}", fmt::join(strides, ", "), label));
      }
    }
  })};
  runner->evict();

  for (const auto& [input, each] : findings) {
    strided.sentences.push_back(
        clip(fmt::format("`{}` is not row-major. Its strides, in elements, are {}",
                         task->getInputs()[input].getName(), join(each, "; ")),
             kMostSentenceBytes));
  }
  return strided;
}

}  // namespace cultivar
