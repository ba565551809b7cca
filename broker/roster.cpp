#include "broker/roster.h"

#include <algorithm>

#include "protocol/fields.h"

namespace cultivar {

void Roster::add(const std::string& job, Lease lease) {
  Worker& worker = workers_.at(lease.peer);
  ++(lease.proposes ? worker.proposing : worker.evaluating);
  leases_.emplace(job, std::move(lease));
}

template <typename Unwanted>
std::size_t Roster::drop(const Unwanted& unwanted) {
  return std::erase_if(leases_, [&](const auto& entry) {
    const auto& [job, lease] = entry;
    if (!unwanted(job, lease)) return false;
    Worker& worker = workers_.at(lease.peer);
    --(lease.proposes ? worker.proposing : worker.evaluating);
    return true;
  });
}

std::vector<std::string> Roster::jobs_of(SearchId search) const {
  std::vector<std::string> jobs;
  for (const auto& [job, lease] : leases_) {
    if (lease.search == search) jobs.push_back(job);
  }
  return jobs;
}

Record<Fleet> Roster::describe() const {
  const auto proposing = static_cast<std::uint32_t>(
      std::ranges::count_if(leases_, [](const auto& entry) { return entry.second.proposes; }));
  return Record<Fleet>::build([&](Fleet::Builder fleet) {
    fleet.setWorkers(workers_.size());
    fleet.setEvaluateJobs(leases_.size() - proposing);
    fleet.setProposeJobs(proposing);
    fleet.setExpiredLeases(expired_);
  });
}

void Roster::hear(const std::string& peer, Offer::Reader offer, Instant now) {
  Worker& worker = workers_[peer];
  worker.offer = Record<Offer>{offer};
  worker.heard = now;
  std::set<std::string> listed;
  for (const Offer::Held::Reader held : offer.getHolding()) {
    const std::string& job = *listed.insert(str(held.getJob())).first;
    if (!is_leased(job)) add(job, {peer, held.getSearch(), held.getProposes()});
    if (Lease& lease = leases_.at(job); lease.peer == peer) {
      lease.renewed = now;
      lease.listed = true;
    }
  }
  drop([&](const std::string& job, const Lease& lease) {
    return lease.peer == peer && lease.listed && !listed.contains(job);
  });
}

void Roster::grant(const std::string& peer, Job::Reader job, Instant now) {
  add(str(job.getId()), {peer, job.getSearch(), job.isPropose(), now});
}

bool Roster::release(const std::string& peer, const std::string& job) {
  return drop([&](const std::string& each, const Lease& lease) {
           return each == job && lease.peer == peer;
         }) > 0;
}

void Roster::dismiss(const std::string& peer) {
  drop([&](const std::string&, const Lease& lease) { return lease.peer == peer; });
  workers_.erase(peer);
}

std::vector<std::string> Roster::expire(Instant now) {
  const auto is_silent = [&](const Worker& worker) { return now - worker.heard > lease_; };
  expired_ += drop([&](const std::string&, const Lease& lease) {
    return now - lease.renewed > lease_ || is_silent(workers_.at(lease.peer));
  });
  std::vector<std::string> lost;
  std::erase_if(workers_, [&](const auto& entry) {
    if (is_silent(entry.second)) lost.push_back(str(entry.second.offer->getWorker()));
    return is_silent(entry.second);
  });
  return lost;
}

bool suits(Device::Reader device, const Search& search) {
  const std::string_view own = view(device.getDeviceClass());
  const std::string& wanted = search.device_class;
  const bool measured = search.reference.passed();
  const bool near = wanted.empty() || own.starts_with(wanted + "-");
  return device.getTarget() == search.target && (own == wanted || (near && !measured));
}

}  // namespace cultivar
