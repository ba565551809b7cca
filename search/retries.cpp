#include "search/retries.h"

#include <algorithm>
#include <cmath>

#include "protocol/fields.h"

namespace cultivar {
namespace {

constexpr Seconds kPollInterval{2};
constexpr Seconds kLongestBackoff{300};
constexpr unsigned kFaultsTolerated = 3;

}  // namespace

bool Retries::Retry::persists() const { return faults >= kFaultsTolerated; }

void Retries::note_deferred(const std::string& job, std::string advice, Instant now) {
  jobs_[job] = {.retry_at = now + kPollInterval,
                .deferred = std::move(advice),
                .evaluations_seen = at_or_default(asked_, job).evaluations};
}

const Retries::Retry& Retries::note_fault(const std::string& job, Fault::Reader fault,
                                          std::size_t evaluations, Instant now) {
  Retry& retry = jobs_[job];
  if (retry.faults == 0) retry.evaluations_before = evaluations;
  ++(fault.getOutOfCredit() ? retry.pauses : retry.faults);
  if ((fault.getOutOfCredit() || retry.persists()) && asked_.contains(job))
    ailing_[asked_[job].model] = {str(fault.getReason()), now + kLongestBackoff};
  retry.retry_at =
      now + std::min(Seconds{std::exp2(retry.faults + retry.pauses - 1)}, kLongestBackoff);
  return retry;
}

const Retries::Retry& Retries::note_death(const std::string& job) {
  Retry& retry = jobs_[job];
  ++retry.deaths;
  return retry;
}

void Retries::note_done(const std::string& job) {
  jobs_.erase(job);
  if (const auto asked = asked_.extract(job)) ailing_.erase(asked.mapped().model);
}

void Retries::retire_model_of(const std::string& job, const std::string& reason) {
  jobs_.erase(job);
  if (!asked_.contains(job)) return;
  retired_[asked_[job].model] = reason;
  ailing_.erase(asked_[job].model);
}

std::optional<std::string> Retries::retirement_of(const std::string& model) const {
  return retired_.contains(model) ? std::optional{retired_.at(model)} : std::nullopt;
}

void Retries::end_rests(Instant now) {
  std::erase_if(ailing_, [&](const auto& entry) { return now >= entry.second.rests_until; });
}

}  // namespace cultivar
