#include "broker/adhoc_checks.h"

#include "protocol/fields.h"
#include "protocol/settings.h"
#include "tasks/kernel/language.h"

namespace cultivar {
namespace {

constexpr std::size_t kMostWaiting = 256;

}  // namespace

void AdhocChecks::add(const std::string& client, const Search& search, AdhocCheck::Reader check,
                      std::uint64_t ticket) {
  // An export may wrap its kernel in a language that the task does not list.
  check_runnable("the kernel", check.getKernel(), search.target);
  if (waiting_.size() == kMostWaiting)
    throw InputError{"{} kernels are waiting to be checked; start a worker", kMostWaiting};
  const std::string id = fmt::format("check-{:016x}", ticket);
  Record<Settings> settings{search.plan->getSettings()};
  if (check.getStrict()) settings = under_strict_rules(settings);
  waiting_[id] = {client, Record<Job>::build([&](Job::Builder job) {
                    job.setId(id);
                    job.setSearch(search.id);
                    job.setTask(search.task_hash);
                    EvaluateJob::Builder evaluate = job.initEvaluate();
                    evaluate.setPurpose(check.getThorough() ? Purpose::BASELINE : Purpose::SCREEN);
                    evaluate.setScrutiny(check.getThorough() ? Scrutiny::FULL : Scrutiny::AUDIT);
                    evaluate.setSettings(settings->getJudge());
                    evaluate.initContenders(check.getThorough() ? 2 : 1)[0].setVariant(1);
                    evaluate.getContenders()[0].setKernel(check.getKernel());
                  })};
}

std::optional<Record<Job>> AdhocChecks::next(const std::function<bool(SearchId)>& wanted,
                                             const FleetView& fleet) const {
  for (const auto& [id, check] : waiting_) {
    if (wanted(check.job->getSearch()) && !fleet.is_leased(id)) return check.job;
  }
  return std::nullopt;
}

std::vector<std::string> AdhocChecks::cancel(SearchId search) {
  std::vector<std::string> clients;
  std::erase_if(waiting_, [&](const auto& entry) {
    if (entry.second.job->getSearch() != search) return false;
    clients.push_back(entry.second.client);
    return true;
  });
  return clients;
}

std::optional<std::string> AdhocChecks::finish(const std::string& job) {
  const auto check = waiting_.extract(job);
  return check ? std::optional{check.mapped().client} : std::nullopt;
}

}  // namespace cultivar
