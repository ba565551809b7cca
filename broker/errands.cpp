#include "broker/errands.h"

#include "protocol/fields.h"
#include "protocol/settings.h"
#include "tasks/language.h"

namespace cultivar {
namespace {

constexpr std::size_t kMostWaiting = 256;

}  // namespace

void Errands::add(const std::string& client, const Search& search, Errand::Reader errand,
                  std::uint64_t ticket) {
  check_language("the kernel", errand.getKernel(), *search.task, search.target);
  if (waiting_.size() == kMostWaiting)
    throw InputError{"{} kernels are waiting to be checked; start a worker", kMostWaiting};
  const std::string id = fmt::format("errand-{:016x}", ticket);
  Record<Settings> settings{search.plan->getSettings()};
  if (errand.getStrict()) settings = under_strict_rules(settings);
  waiting_[id] = {client, Record<Job>::build([&](Job::Builder job) {
                    job.setId(id);
                    job.setSearch(search.id);
                    job.setTask(search.task_hash);
                    EvaluateJob::Builder evaluate = job.initEvaluate();
                    evaluate.setPurpose(errand.getThorough() ? Purpose::BASELINE : Purpose::SCREEN);
                    evaluate.setScrutiny(errand.getThorough() ? Scrutiny::FULL : Scrutiny::AUDIT);
                    evaluate.setSettings(settings->getJudge());
                    evaluate.initContenders(errand.getThorough() ? 2 : 1)[0].setVariant(1);
                    evaluate.getContenders()[0].setKernel(errand.getKernel());
                  })};
}

std::optional<Record<Job>> Errands::next(const std::function<bool(SearchId)>& wanted,
                                         const Roster& roster) const {
  for (const auto& [id, errand] : waiting_) {
    if (wanted(errand.job->getSearch()) && !roster.is_leased(id)) return errand.job;
  }
  return std::nullopt;
}

std::vector<std::string> Errands::cancel(SearchId search) {
  std::vector<std::string> clients;
  std::erase_if(waiting_, [&](const auto& entry) {
    if (entry.second.job->getSearch() != search) return false;
    clients.push_back(entry.second.client);
    return true;
  });
  return clients;
}

std::optional<std::string> Errands::finish(const std::string& job) {
  const auto errand = waiting_.extract(job);
  return errand ? std::optional{errand.mapped().client} : std::nullopt;
}

}  // namespace cultivar
