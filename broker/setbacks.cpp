#include "broker/setbacks.h"

#include <algorithm>
#include <cmath>

#include "protocol/fields.h"

namespace cultivar {
namespace {

constexpr Seconds kPollInterval{2};
constexpr Seconds kLongestBackoff{300};
constexpr unsigned kFaultsTolerated = 3;

}  // namespace

bool Setbacks::Setback::persists() const { return faults >= kFaultsTolerated; }

const Setbacks::Setback& Setbacks::of(const std::string& job) const {
  static const Setback none;
  const auto setback = jobs_.find(job);
  return setback == jobs_.end() ? none : setback->second;
}

void Setbacks::note_deferred(const std::string& job, std::string advice, Instant now) {
  jobs_[job] = {.retry_at = now + kPollInterval, .deferred = std::move(advice)};
}

const Setbacks::Setback& Setbacks::note_fault(const std::string& job, Fault::Reader fault,
                                              std::size_t evaluations, Instant now) {
  Setback& setback = jobs_[job];
  if (setback.faults == 0) setback.evaluations_before = evaluations;
  ++(fault.getOutOfCredit() ? setback.pauses : setback.faults);
  if ((fault.getOutOfCredit() || setback.persists()) && asked_of_.contains(job))
    ailing_[asked_of_[job]] = {str(fault.getReason()), now + kLongestBackoff};
  setback.retry_at =
      now + std::min(Seconds{std::exp2(setback.faults + setback.pauses - 1)}, kLongestBackoff);
  return setback;
}

const Setbacks::Setback& Setbacks::note_death(const std::string& job) {
  Setback& setback = jobs_[job];
  ++setback.deaths;
  return setback;
}

void Setbacks::note_done(const std::string& job) {
  jobs_.erase(job);
  if (const auto asked = asked_of_.extract(job)) ailing_.erase(asked.mapped());
}

void Setbacks::retire_model_of(const std::string& job, const std::string& reason) {
  jobs_.erase(job);
  if (!asked_of_.contains(job)) return;
  retired_[asked_of_[job]] = reason;
  ailing_.erase(asked_of_[job]);
}

std::optional<std::string> Setbacks::retirement_of(const std::string& model) const {
  return retired_.contains(model) ? std::optional{retired_.at(model)} : std::nullopt;
}

void Setbacks::end_rests(Instant now) {
  std::erase_if(ailing_, [&](const auto& entry) { return now >= entry.second.rests_until; });
}

}  // namespace cultivar
