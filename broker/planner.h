#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "broker/breeder.h"
#include "broker/kinship.h"
#include "broker/pools.h"
#include "broker/referee.h"
#include "broker/roster.h"
#include "broker/setbacks.h"
#include "broker/splicer.h"

namespace cultivar {

/// Runs one search: what to do next, within its budget, and when it is over.
/// Whom it asks is in asking.cpp, and what it does on faults and on changes in the fleet is in
/// recovery.cpp.
class Planner {
 public:
  /// What a worker could take.
  struct Opening {
    Instant now;
    bool takes_suspects;  ///< A worker holds one at a time, so that its death points to that one.
  };

  Planner(Ledger& ledger, SearchId id, const Roster& roster, Effort& effort);
  Planner(const Planner&) = delete;
  Planner& operator=(const Planner&) = delete;

  [[nodiscard]] const Search& search() const { return search_; }
  [[nodiscard]] double seconds() const { return journal_.seconds(); }
  [[nodiscard]] bool is_active() const { return search_.is_active(); }
  [[nodiscard]] const Share& share() const { return share_; }
  /// Whether it has work for a device, and none has been given any.
  [[nodiscard]] bool waits_its_turn() const;

  /// It rises whenever the search may have something new to do.
  [[nodiscard]] std::size_t stirs() const { return stirs_; }
  void stir() { ++stirs_; }
  /// Since its last review.
  [[nodiscard]] bool is_stirred() const { return reviewed_ != stirs_; }

  /// Takes a checked submission's plan and kernels, forgets past faults and sets the search going.
  void adopt(Submission::Reader submission);
  /// These two throw InputError, with nothing recorded.
  void steer(Steering::Reader steering);
  void control(Control::Reader control);
  void stop(const std::string& reason);
  /// Sets its budgets for candidates and dollars, until further notice.
  void allow(const Share& share);
  /// Its clock starts once some worker offers its device.
  void pass_time(Seconds elapsed);
  /// Counts time that went by before it was submitted.
  void spend_time(Seconds elapsed) { journal_.pass_time(elapsed); }
  /// Whether no device has had a job of it.
  [[nodiscard]] bool is_unreached() const;
  /// Whether its reference or a starting kernel still waits for its first time or title.
  [[nodiscard]] bool is_opening() const;

  /// Of an active search: takes in what its kin have found, concludes the attempts that have run
  /// their course, and notices that it has nothing to do.
  void review(const std::vector<const Search*>& kin);
  /// Of a model that it has given up since this was last asked.
  std::optional<std::string> news_of_models();

  std::optional<Record<Job>> next_evaluation(Opening opening);
  /// A job for one of these models. A new one is recorded first.
  std::optional<Record<Job>> next_proposal(const std::vector<std::string>& offered,
                                           Opening opening);

  /// `leased` says that the sender held the job's lease. These four return anything worth telling
  /// the user.
  std::optional<std::string> accept(Result::Reader result, bool leased, Instant now);
  /// The job is quarantined once so many workers have died holding it, unless that is zero.
  std::optional<std::string> lose(const Roster::Loss& loss, unsigned most_deaths);
  std::optional<std::string> withdraw(Withdrawal::Reader withdrawal);
  /// Moves the search to another fingerprint of its class, once the fleet has moved there.
  std::optional<std::string> follow_fleet(Instant now);

  [[nodiscard]] bool is_suspect(const std::string& job) const {
    return setbacks_.of(job).deaths > 0;
  }

 private:
  void stand(State state, const std::string& reason, bool bad_input = false);
  void set_going();
  [[nodiscard]] bool is_free(const std::string& job, Opening opening) const;
  /// For so many more candidates, within their budget.
  [[nodiscard]] bool has_places(std::size_t count) const;
  /// For one more, besides a splice that is planned.
  bool has_room();
  bool is_splice_due(bool ending);
  [[nodiscard]] std::optional<std::string> spent_budget() const;
  /// Whether only so much time is left as closing should take.
  [[nodiscard]] bool is_time_to_close() const;
  [[nodiscard]] bool is_overdue() const;
  [[nodiscard]] std::optional<std::string> why_given_up(const std::string& model) const;
  /// Those of the plan that are not given up. None, if those that could write a kernel all are.
  [[nodiscard]] std::vector<std::string> models_left() const;
  /// Why it writes no more questions, whatever its budgets.
  [[nodiscard]] std::optional<std::string> brake() const;
  [[nodiscard]] bool waits_for_dollars() const;
  [[nodiscard]] bool awaits_replies() const;
  /// Those left that are not ailing or, if none of them can write a kernel, all that are left.
  [[nodiscard]] std::vector<std::string> models_to_ask() const;
  [[nodiscard]] bool waits_for_ailing_model() const;
  bool has_measuring_to_do(bool ending);
  bool has_asking_to_do();
  std::optional<std::string> reason_to_end();
  [[nodiscard]] std::string lack_of_device() const;
  void review_models();
  /// Fails the search if that was its last model.
  void fail_without_models(const std::string& reason, bool bad_input = false);
  /// Where its models can only infill, every other open question.
  void abandon_unanswerable();
  void conclude_attempts();
  std::optional<Referee::Bout> next_bout(Opening opening);
  std::optional<Referee::Bout> free_screen(Opening opening);
  std::optional<std::string> accept_evaluation(const std::string& job,
                                               Evaluation::Reader evaluation, Instant now);
  std::optional<std::string> suffer(const std::string& job, Fault::Reader fault, Instant now);
  std::optional<std::string> quarantine(const std::string& job, const std::string& reason);
  std::optional<std::string> model_for(const Breeder::Order& order,
                                       std::vector<std::string> usable);
  /// If the dollars cannot, it asks nothing until they can.
  bool can_cover(ProposeJob::Reader job);
  Record<Job> propose_job(const std::string& id, const std::string& model);

  Journal journal_;
  const Search& search_;
  const Roster& roster_;
  Genomes genomes_{search_};
  Sweep sweep_;
  Breeder breeder_{journal_, genomes_, sweep_};
  Referee referee_{journal_, genomes_, sweep_};
  Splicer splicer_{journal_, genomes_};
  Kinship kinship_{journal_, genomes_};
  Setbacks setbacks_;
  Share share_;
  std::size_t stirs_ = 1;
  std::size_t reviewed_ = 0;
  VariantId leased_through_ = kNoVariant;  ///< Every screen that is due, up to this one, is out.
  std::optional<Instant> first_offered_;
  std::optional<Instant> outnumbered_since_;
  Seconds unserved_{0};  ///< How long it has had no device.
  bool was_served_ = false;
  bool has_measuring_ = false;
  bool is_closing_ = false;
  /// What the call that it could not cover would reserve. Zero once more dollars are free.
  double uncovered_usd_ = 0;
  std::set<std::string> told_of_;  ///< The models that it has said it gave up.
};

}  // namespace cultivar
