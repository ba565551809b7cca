#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "mutators/infill.h"
#include "mutators/tuning/knobs.h"
#include "population/by_id.h"
#include "protocol/log.capnp.h"
#include "protocol/record.h"
#include "protocol/skill.capnp.h"

namespace cultivar {

using SearchId = std::uint32_t;
using VariantId = std::uint64_t;

/// In a measurement, the task's reference. Anywhere else, no variant.
constexpr VariantId kNoVariant = 0;

/// The bytes that a hash names. Throws if they cannot be had.
using BlobReader = std::function<std::string(const std::string& hash)>;

/// A variant, and what is known of it.
struct VariantState {
  Record<Variant> variant;
  Record<Evaluation> evaluation;    ///< The last one that gave it a verdict.
  Measurement::Reader measurement;  ///< Its own, in that evaluation.
  double born_at = 0;               ///< On the search's clock,
  double screened_at = NAN;         ///< as is this.
  double screen_us = NAN;           ///< Its latency in its latest screen.
  VariantId beaten_by = kNoVariant;
  Record<Measurement> audit;  ///< The last one that came with an audit.
  std::optional<Record<Profile>> profile;
  unsigned seat = 0;  ///< Which of the search's devices made that evaluation.
  Verdict counted_as = Verdict::PENDING;
  bool banned = false;
  bool quarantined = false;
  bool withdrawn = false;  ///< That evaluation's worker was benched.
  bool stale = false;      ///< It was withdrawn, or the search has moved to another seat.

  [[nodiscard]] VariantId id() const { return variant->getId(); }
  [[nodiscard]] Verdict verdict() const { return measurement.getVerdict(); }
  /// Whether it may be used: the judge passed it, and nothing has taken that back.
  [[nodiscard]] bool passed() const {
    return verdict() == Verdict::PASS && !banned && !quarantined && !stale;
  }
  [[nodiscard]] double latency_us() const { return measurement.getLatencyUs(); }
  [[nodiscard]] bool confirmed() const { return measurement.getRoundsUs().size() > 1; }
  [[nodiscard]] bool audited() const { return audit->getAudited(); }
  [[nodiscard]] bool has_stalls() const { return profile && (*profile)->getWithStalls(); }
  [[nodiscard]] bool is_splice() const { return variant->getOperator() == Operator::SPLICE; }
  /// For each workload.
  [[nodiscard]] std::vector<double> latencies_us() const;
  /// Those of its audit and of its latest measurement.
  [[nodiscard]] std::set<std::string> notes() const;
};

/// One source, with all the knob settings that have been tried.
struct Family {
  Record<Kernel> kernel;
  std::vector<VariantId> members;  ///< The first brought the source.
  VariantId best = kNoVariant;
  std::string origin;  ///< The attempt that made it, if one did.
  unsigned island = 0;
  unsigned judged = 0;
  unsigned lost_duels = 0;
  bool crowned = false;               ///< Some member has been the champion.
  std::vector<std::string> attempts;  ///< Those that took a member as their first parent.
  /// A member that failed its audit before any had passed one. The fault is taken to be the
  /// source's, so the family then has no best.
  VariantId condemned_by = kNoVariant;
  bool passed_audit = false;  ///< Some member has.
  bool failed_audit = false;
  mutable std::optional<KnobSpace> cached_space;
  mutable std::optional<std::vector<Hole>> cached_holes;

  [[nodiscard]] VariantId id() const { return members.front(); }
  /// The member whose verdict says why `member` is of no use.
  [[nodiscard]] VariantId culprit_for(VariantId member) const {
    return condemned_by == kNoVariant ? member : condemned_by;
  }
  /// These two read its source when they are first asked.
  [[nodiscard]] const KnobSpace& space() const;
  [[nodiscard]] const std::vector<Hole>& holes() const;
};

/// A kernel that a model has had judged while its question was open.
struct TriedKernel {
  VariantId variant;
  bool is_new;  ///< The search did not have it before.
  bool wants_profile;
};

/// One idea of a model's, from the first question through any repairs to a conclusion.
struct Attempt {
  std::string id;  ///< Its first job's.
  Operator op;
  unsigned island;
  std::vector<VariantId> parents;
  bool follows_plateau;
  bool sheltered;  ///< Its first parent was.

  std::size_t number;  ///< From 1 in its search.
  std::string model;   ///< The last to be asked or to answer.
  /// Why each skill was offered, by its name.
  std::map<std::string, std::string> offered;
  std::vector<std::string> jobs;
  std::size_t promotions_before = 0;
  std::size_t staleness = 0;  ///< Promotions while its first reply was awaited.

  std::string idea;
  std::string skill;  ///< The offered one that it followed, if any.
  std::optional<Record<Skill>> lesson;
  double usd = 0;  ///< NaN if that is not known.
  std::uint64_t tokens = 0;
  /// While it is open, its latest exchange if that ended in a tool call.
  std::optional<Record<Transcript>> conversation;
  unsigned repairs = 0;
  std::vector<std::string> failures;    ///< Of the tries before the latest.
  Record<Answer> answer;                ///< The latest.
  VariantId child = kNoVariant;         ///< What that answer made.
  VariantId latest_child = kNoVariant;  ///< What any answer last made.
  bool awaiting = true;                 ///< A question of it has no answer yet.
  std::optional<Record<Conclusion>> conclusion;
  bool is_session = false;  ///< An agent works on it, and `op` says only where that starts.
  std::vector<TriedKernel> tries;

  /// The operator that its cost and its conclusion are counted under.
  [[nodiscard]] Operator credited() const { return is_session ? Operator::SESSION : op; }
  [[nodiscard]] bool won() const {
    return conclusion && (*conclusion)->getKind() == Conclusion::Kind::WIN;
  }
};

struct OpenQuestion {
  std::string attempt;
  Record<ProposeJob> request;
  double reserved_usd;
  bool is_out = true;      ///< Its latest try has neither come back nor been charged.
  bool has_child = false;  ///< A kernel that it tried has taken the place kept for its reply.
};

struct Island {
  unsigned drafts = 0;   ///< After plateaus.
  std::string strategy;  ///< The user's own, if the user opened it.
  bool closed = false;
};

/// What one model has given a search, and cost it.
struct ModelTotals {
  std::uint64_t input_tokens = 0;
  std::uint64_t output_tokens = 0;
  bool passes_cap = false;  ///< It has billed more for a reply than that request allowed.
  double usd = 0;           ///< Of the answers that had a price, and of lost tries.
  std::map<Outcome, std::uint64_t> outcomes;
};

/// A model's replies since the plan last changed. One is useful if its kernel builds.
struct Streak {
  unsigned useless = 0;   ///< In a row,
  unsigned refusals = 0;  ///< as are these.
  bool has_helped = false;
  std::string last_failure;
};

using Streaks = std::map<std::string, Streak>;  ///< By model.

/// A search's running counts. They only rise, whatever is later withdrawn.
struct Counters {
  using Source = std::tuple<Operator, std::string, unsigned>;  ///< With a model and an island.
  struct DeviceTime {
    std::uint64_t evaluations = 0;
    double judge_seconds = 0;
    double kernel_seconds = 0;
    double build_seconds = 0;
  };

  std::map<Operator, std::map<Verdict, std::uint64_t>> screens;
  std::map<Operator, std::uint64_t> promotions;
  std::map<Source, std::map<Conclusion::Kind, std::uint64_t>> attempts;
  std::map<std::string, ModelTotals> models;
  std::uint64_t drafts = 0;
  std::map<Purpose, DeviceTime> device_time;
  double queued_seconds = 0;  ///< From births to first verdicts, less building and judging.
};

struct Totals {
  std::uint64_t evaluated = 0;
  std::uint64_t questions = 0;
  std::uint64_t input_tokens = 0;
  std::uint64_t output_tokens = 0;
  double usd = 0;  ///< Of the answers that had a price.
  bool unpriced = false;
  std::uint64_t quarantined = 0;
  std::map<Verdict, std::uint64_t> verdicts;
  std::map<Operator, std::uint64_t> operators;
  std::map<Outcome, std::uint64_t> outcomes;
};

/// One task on one device class: the fold of its entries in the log. Only `apply` changes it.
struct Search {
  SearchId id = 0;
  bool is_removed = false;  ///< It then has only its id and its overdrafts.
  Record<Task> task;
  Record<Task> ruled_task;  ///< With the policy and ranges that hold under its rules.
  std::string task_hash;
  Target target{};
  std::string device_class;
  std::uint32_t salt = 0;
  Record<Plan> plan;
  Record<Library> library;
  Record<Standing> standing;
  double seconds = 0;

  /// The devices that have measured for it: one class, with a fingerprint each.
  std::vector<Record<Device>> seats;
  unsigned seat = 0;                     ///< The only one whose times count.
  std::map<unsigned, double> canary_us;  ///< The best reading on each seat.
  unsigned era = 0;                      ///< How often what was known has been taken back.
  std::set<std::string> benched;         ///< The workers whose measurements were.

  VariantState reference;
  Record<Measurement> compiled;  ///< Of torch.compile.
  Record<Measurement> tf32;      ///< Of the reference, where it is allowed TF32.
  Record<Survey> survey;
  ById<VariantState> members;
  std::map<VariantId, Family> families;
  std::set<VariantId> unscreened;  ///< Also those that must be screened again.
  std::unordered_map<std::size_t, VariantId> identities;  ///< See `twin_of`.
  std::set<std::string> evaluated_jobs;                   ///< All but screens.
  std::size_t evaluations = 0;
  std::vector<VariantId> champions;                ///< In order of promotion.
  std::vector<double> promoted_at;                 ///< For each of those, on the search's clock.
  std::map<VariantId, Record<Evaluation>> titles;  ///< What promoted each, unless withdrawn.
  std::map<VariantId, Record<Evaluation>> audits;  ///< What last audited each.
  std::vector<VariantId> starts;
  std::vector<VariantId> splices;
  unsigned late_duels = 0;  ///< Those that ended after the time budget had.

  std::map<unsigned, Island> islands;
  std::map<std::string, Attempt> attempts;
  std::vector<std::string> attempt_order;
  std::set<std::string> open_attempts;
  std::map<std::string, OpenQuestion> open_questions;  ///< By job.
  std::map<std::string, Record<Answer>> answers;       ///< By job.
  std::size_t questions_with_child = 0;                ///< Of the open ones.
  std::set<VariantId> asked_profiles;                  ///< By tries, and not made yet.
  std::size_t last_win = 0;  ///< The highest number of an attempt that won.
  unsigned stall = 0;        ///< Unsheltered attempts with no gain, since a win or a draft.
  unsigned wins = 0;
  unsigned fruitless_drafts = 0;  ///< After plateaus, since the last win.
  Streaks streaks;
  /// The dollars that it had taken from the others in each pool that it has left.
  std::map<std::string, double> overdrafts;
  double longest_job_seconds = 0;
  std::vector<Record<Conclusion>> conclusions;
  Totals totals;
  Counters counters;
  /// For each challenger and rival that have met, the speed-up that the challenger proved, or 1.
  std::map<std::pair<VariantId, VariantId>, double> duels;

  std::vector<std::string> notes;
  std::size_t steers = 0;
  std::set<VariantId> bans;  ///< The families that the user named.
  VariantId focus = kNoVariant;
  std::set<std::size_t> retracted;  ///< Positions in `conclusions`.

  /// Let a reader keep up without walking every family: each family that has gained a member or a
  /// measurement since the last full refresh, which is anything that may change them all.
  std::vector<VariantId> touched;
  std::size_t full_refreshes = 0;
  VariantId incumbent_id = kNoVariant;
  VariantId champion_id = kNoVariant;

  void apply(Entry::Reader entry, const BlobReader& blobs);

  [[nodiscard]] bool is_active() const;
  [[nodiscard]] std::size_t concluded_attempts() const {
    return attempts.size() - open_attempts.size();
  }
  [[nodiscard]] bool has_models() const { return plan->getModels().size() > 0; }
  /// Whether it learns skills from a kernel, instead of looking for a faster one.
  [[nodiscard]] bool learns() const { return plan->getLearns(); }
  /// Whether a time that was taken back is still to be measured again.
  [[nodiscard]] bool is_revising() const;
  /// Empty until something has been measured.
  [[nodiscard]] Device::Reader device() const;
  /// The latest variant that has this identity, or none.
  [[nodiscard]] VariantId twin_of(std::string_view identity) const;
  [[nodiscard]] SearchSettings::Reader settings() const { return plan->getSettings().getSearch(); }
  [[nodiscard]] const Family& family_of(VariantId variant) const;
  /// The variant as a complete source, with its settings written in.
  [[nodiscard]] Record<Kernel> kernel_of(VariantId variant) const;
  /// The one that the variant's family came from, or null.
  [[nodiscard]] const Attempt* attempt_behind(VariantId variant) const;

  /// Those of the settings and those that the user opened, closed ones included.
  [[nodiscard]] std::vector<unsigned> island_numbers() const;
  [[nodiscard]] Island island(unsigned number) const;
  /// The stall that brings a draft, or zero for never. A search that has often won waits longer.
  [[nodiscard]] unsigned plateau() const;
  [[nodiscard]] bool is_on_plateau() const { return plateau() > 0 && stall >= plateau(); }
  /// The fastest that was bred there, or null.
  [[nodiscard]] const VariantState* best_of_island(unsigned number) const;
  /// Whether that conclusion has been neither retracted nor drawn from a variant since banned.
  [[nodiscard]] bool stands(std::size_t conclusion) const;

  /// What a family must beat: the latest to be promoted that is no splice and has not failed since.
  /// Null if there is none.
  [[nodiscard]] const VariantState* incumbent() const;
  /// The best that the search has: the incumbent, or a promoted splice that is faster.
  [[nodiscard]] const VariantState* champion() const;
  /// The fastest of the user's kernels, as written. Null if none has passed.
  [[nodiscard]] const VariantState* best_start() const;
  /// What speed-ups are counted from: the best starting kernel, or failing that the reference.
  [[nodiscard]] const VariantState& baseline() const;

  /// Dollars spent, and reserved for tries that are out.
  [[nodiscard]] double committed_usd() const;
  /// What the candidate budget has gone on: variants, and replies that made none.
  [[nodiscard]] std::uint64_t candidates() const;
  /// The places in that budget which are kept for awaited replies.
  [[nodiscard]] std::size_t kept_places() const {
    return open_questions.size() - questions_with_child;
  }
};

}  // namespace cultivar
