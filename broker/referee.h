#pragma once

#include <optional>
#include <string>

#include "broker/sweep.h"
#include "protocol/wire.capnp.h"

namespace cultivar {

/// Writes a search's evaluate jobs, records what they find, and promotes.
///
/// A job's id follows from what it measures, so no such job needs storing: whatever the log shows
/// to be unmeasured is asked for again.
class Referee {
 public:
  Referee(Journal& journal, Genomes& genomes, Sweep& sweep);

  struct Bout {
    std::string id;
    Purpose purpose;
    std::vector<VariantId> contenders;
    Scrutiny scrutiny = Scrutiny::NONE;
  };

  /// Times the reference, which also proves the task sound. Empty once that is done.
  [[nodiscard]] std::optional<Bout> opening() const;
  [[nodiscard]] Bout screen(VariantId id) const;
  [[nodiscard]] Bout profile(const Family& family) const;
  /// The duel that a search which learns skills is waiting for, if any.
  [[nodiscard]] std::optional<Bout> exam() const;
  /// The best claim to the title. In a search that is `ending`, untuned families may claim too.
  std::optional<Bout> title_bout(bool ending);
  /// Times the champion beside its baselines, so that the last word on its speed-up comes from
  /// one device at one time, and from samples that did not pick it. Empty once that is done.
  [[nodiscard]] std::optional<Bout> closing() const;

  /// The one with this id, if it is still wanted.
  std::optional<Bout> bout_named(const std::string& job);
  /// What the id of every title bout starts with.
  [[nodiscard]] std::string title_prefix() const;
  [[nodiscard]] bool is_baseline(const Member& start) const;
  /// Whether the family's best is owed a duel.
  [[nodiscard]] bool has_claim(const Family& family) const;

  Record<Job> write_job(const Bout& bout);

  /// Not if it is recorded already, or the search has moved on to another fingerprint.
  [[nodiscard]] bool wants(const std::string& job, Evaluation::Reader evaluation) const;
  /// Records a result that it wants. False, with nothing recorded, if it cannot be this search's.
  bool accept(const std::string& job, Evaluation::Reader evaluation);
  /// Records an empty one.
  void forgo_profile(const Bout& bout);

 private:
  /// What was measured in an earlier era may have to be measured again, under a new id.
  [[nodiscard]] std::string id_for(std::string what) const;
  [[nodiscard]] bool is_title_bout(const std::string& job) const;
  [[nodiscard]] bool is_sound(const std::string& job, Evaluation::Reader evaluation) const;
  /// Whom it must beat, or null.
  [[nodiscard]] const Member* rival_of(const Member& claimant) const;
  void promote_winner(Evaluation::Reader title_bout);

  Journal& journal_;
  const Search& search_;
  Genomes& genomes_;
  Sweep& sweep_;
  Shortlist claims_;
};

}  // namespace cultivar
