#include "results/html/sections/history.h"

#include "protocol/fields.h"

namespace cultivar::html {
namespace {

std::uint64_t evaluations_in(const History& history) {
  std::uint64_t count = 0;
  for (const auto& [purpose, work] : history.work) count += work.evaluations;
  return count;
}

void note(History& history, const Search& search, Entry::Reader entry) {
  if (entry.isPromoted() && history.promoted_at.size() < search.champions.size()) {
    history.promoted_at.push_back(entry.getSeconds());
  } else if (entry.isEvaluated() && evaluations_in(history) < search.evaluations) {
    const Evaluation::Reader evaluation = entry.getEvaluated().getEvaluation();
    History::Work& work = history.work[evaluation.getPurpose()];
    ++work.evaluations;
    work.build_seconds += evaluation.getBuildSeconds();
    work.judge_seconds += evaluation.getJudgeSeconds();
  } else if (entry.isWithdrawn() && entry.getSeconds() <= search.seconds) {
    history.benched.insert(str(entry.getWithdrawn().getWorker()));
  }
}

}  // namespace

std::map<SearchId, History> read_histories(const std::vector<const Search*>& searches,
                                           Archive& archive) {
  std::map<SearchId, const Search*> wanted;
  std::map<SearchId, History> histories;
  for (const Search* search : searches) {
    wanted[search->id] = search;
    histories[search->id] = {};
  }
  std::uint64_t position = 0;
  for (auto page = archive.entries(0); !page.empty(); page = archive.entries(position)) {
    for (const Record<Entry>& entry : page) {
      const SearchId id = entry->getSearch();
      if (wanted.contains(id)) note(histories[id], *wanted[id], *entry);
    }
    position += page.size();
  }
  return histories;
}

}  // namespace cultivar::html
