#include "tasks/export/strides.h"

#include "protocol/fields.h"
#include "support/text.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

/// "`x` is not row-major. Its strides, in elements, are [1, 8] on n=8; [1, 9] on n=9", or nothing.
std::string_view sentence_on(const Winner& winner, unsigned input) {
  const std::string subject =
      fmt::format("`{}` is not row-major.", winner.task->getInputs()[input].getName());
  for (const auto sentence : winner.survey->getStrides()) {
    if (view(sentence).starts_with(subject)) return view(sentence);
  }
  return {};
}

}  // namespace

bool has_generated_strides(const Winner& winner, unsigned input) {
  return !sentence_on(winner, input).empty();
}

std::optional<std::vector<std::int64_t>> tested_strides(const Winner& winner,
                                                        Workload::Reader workload, unsigned input) {
  const Input::Reader given = workload.getInputs()[input];
  if (given.getStrides().size() > 0) return to_vector(given.getStrides());
  const std::string sentence = std::string{sentence_on(winner, input)} + ";";
  const std::size_t end = sentence.find(fmt::format("] on {};", describe(*winner.task, workload)));
  std::vector<std::int64_t> strides;
  if (end != std::string::npos) {
    const std::size_t begin = sentence.rfind('[', end) + 1;
    for (const std::string_view word :
         split(std::string_view{sentence}.substr(begin, end - begin), ','))
      strides.push_back(static_cast<std::int64_t>(parse_number(trim(word)).value_or(0)));
    return strides;
  }
  if (sentence.ends_with("...;")) return std::nullopt;
  strides.assign(given.getDims().size(), 1);
  for (std::size_t dim = strides.size(); dim-- > 1;)
    strides[dim - 1] = strides[dim] * given.getDims()[dim];
  return strides;
}

}  // namespace cultivar
