#pragma once

#include "search/sources/device_source.h"

namespace cultivar {

/// Lets the best claimant try for the title, one at a time, and promotes it if it wins.
class ChampionDuels final : public DeviceSource {
 public:
  explicit ChampionDuels(SearchContext& context) : DeviceSource{context, kKind} {}

  static constexpr std::string_view kKind = "title-";

  bool due(Phase phase, const Take& take) override {
    if (failed_duel_) return take(champion_alone(*failed_duel_));
    const VariantState* claimant = context_.claims.best(phase);
    if (claimant == nullptr) return false;
    const Family& family = search_.family_of(claimant->id());
    DeviceWork work{job_id(fmt::format("{}-{}", claimant->id(), search_.champions.size())),
                    Purpose::BASELINE,
                    {claimant->id()},
                    family.crowned && !family.failed_audit ? Scrutiny::AUDIT : Scrutiny::FULL};
    if (const VariantState* champion = rival_of(search_, *claimant)) {
      work.id += fmt::format("-{}", champion->id());
      work.purpose = Purpose::DUEL;
      work.contenders.push_back(champion->id());
    }
    // A closing search sees its last screens in first, so that it duels the best of them alone.
    if (context_.fleet.leases_any(context_.journal.job_id(kKind)) ||
        (phase == Phase::closing && !search_.unscreened.empty()))
      work.start = DeviceWork::Start::not_yet;
    return take(std::move(work));
  }

 private:
  /// Either side may be to blame, so the champion runs alone before the challenger is quarantined.
  struct FailedDuel {
    DeviceWork work;
    std::string reason;
    std::size_t evaluations;  ///< By then, which makes the id of that run a new one.
  };

  [[nodiscard]] DeviceWork champion_alone(const FailedDuel& duel) const {
    const std::vector<VariantId>& sides = duel.work.contenders;
    return {job_id(fmt::format("{}-without-{}-{}", sides[1], sides[0], duel.evaluations)),
            Purpose::BASELINE,
            {sides[1]},
            Scrutiny::AUDIT};
  }

  std::string abandon(const DeviceWork& work, const std::string& reason) override {
    failed_duel_.reset();
    if (work.purpose != Purpose::DUEL) return DeviceSource::abandon(work, reason);
    failed_duel_ = {work, reason, search_.evaluations};
    return fmt::format(
        "the duel of #{0} and #{1} is given up, since {2}. #{0} is quarantined if #{1} runs well "
        "alone",
        work.contenders[0], work.contenders[1], reason);
  }

  [[nodiscard]] bool accepts(Evaluation::Reader evaluation) const override {
    for (const Measurement::Reader found : evaluation.getMeasurements()) {
      if (found.getVariant() == kNoVariant) return false;
    }
    // A worker that does not audit would be asked for the same title for ever.
    const Measurement::Reader claimant = evaluation.getMeasurements()[0];
    return evaluation.getPurpose() != Purpose::BASELINE || claimant.getVerdict() != Verdict::PASS ||
           claimant.getAudited();
  }

  void after_recording(Evaluation::Reader evaluation) override {
    const auto found = evaluation.getMeasurements();
    const VariantState& claimant = search_.members.at(found[0].getVariant());
    if (failed_duel_ && claimant.id() == failed_duel_->work.contenders[1]) {
      const FailedDuel duel = std::exchange(failed_duel_, std::nullopt).value();
      if (claimant.passed()) DeviceSource::abandon(duel.work, duel.reason);
      return;
    }
    const VariantState* champion = rival_of(search_, claimant);
    const bool won = evaluation.getPurpose() == Purpose::DUEL
                         ? champion != nullptr && found[1].getVariant() == champion->id() &&
                               has_won_duel(evaluation)
                         : champion == nullptr;
    if (won && found[0].getAudited() && claimant.passed())
      context_.journal.record([&](Entry::Builder entry) { entry.setPromoted(claimant.id()); });
  }

  std::optional<FailedDuel> failed_duel_;
};

}  // namespace cultivar
