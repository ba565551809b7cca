#include "search/warm_start.h"

#include "protocol/fields.h"
#include "tasks/kernel/language.h"
#include "tasks/repository/bundle.h"

namespace cultivar {
namespace {

/// The best family and each island's. A splice serves only the shapes that it was made for.
std::set<VariantId> elite_of(const Search& search) {
  std::set<VariantId> elite;
  if (const VariantState* incumbent = search.incumbent()) elite.insert(incumbent->id());
  for (const unsigned island : search.island_numbers()) {
    if (const VariantState* best = search.best_of_island(island)) elite.insert(best->id());
  }
  return elite;
}

std::vector<Record<Conclusion>> conclusions_of(const Search& search) {
  std::vector<Record<Conclusion>> kept;
  for (std::size_t i = 0; i < search.conclusions.size(); ++i) {
    const Conclusion::Reader each = *search.conclusions[i];
    if (each.getKind() == Conclusion::Kind::NOTHING || !each.hasSentence() || !search.stands(i))
      continue;
    const bool is_inherited = each.getAttempt().size() == 0;
    kept.push_back(Record<Conclusion>::build([&](Conclusion::Builder conclusion) {
      conclusion.setKind(each.getKind());
      conclusion.setSentence(is_inherited ? str(each.getSentence())
                                          : fmt::format("{} (in an earlier search, on {})",
                                                        each.getSentence(), search.device_class));
    }));
  }
  return kept;
}

}  // namespace

Record<Submission> with_warm_start(const Record<Submission>& submission, const Search& earlier) {
  std::vector<Record<Submission::Start>> starts;
  for (const auto start : submission->getStarts()) starts.emplace_back(start);
  // A kernel of a repository's older files would undo what has been done to them since.
  const bool has_same_files =
      untouched_files(submission->getTask()) == untouched_files(*earlier.task);
  for (const VariantId id : has_same_files ? elite_of(earlier) : std::set<VariantId>{}) {
    const Record<Kernel> kernel = earlier.kernel_of(id);
    const Target target = submission->getTarget();
    if (!allows(submission->getTask(), kernel->getLanguage()) ||
        facts_of(kernel->getLanguage()).target.value_or(earlier.target) != target) {
      continue;
    }
    starts.push_back(Record<Submission::Start>::build([&](Submission::Start::Builder start) {
      start.setName(fmt::format("#{} of an earlier search", id));
      start.setKernel(*kernel);
    }));
  }
  const std::vector<Record<Conclusion>> conclusions = conclusions_of(earlier);
  return submission.with([&](Submission::Builder warm) {
    fill(warm.initStarts(starts.size()), starts);
    fill(warm.initConclusions(conclusions.size()), conclusions);
  });
}

}  // namespace cultivar
