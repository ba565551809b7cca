#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "broker/breeder.h"
#include "broker/pools.h"
#include "broker/referee.h"
#include "broker/roster.h"
#include "broker/splicer.h"

namespace cultivar {

/// Runs one search: what to do next, within its budget, and when it is over.
class Planner {
 public:
  Planner(Ledger& ledger, SearchId id, const Roster& roster);
  Planner(const Planner&) = delete;
  Planner& operator=(const Planner&) = delete;

  [[nodiscard]] const Search& search() const { return search_; }
  [[nodiscard]] double seconds() const { return journal_.seconds(); }
  [[nodiscard]] bool is_active() const;
  /// Whether all that it has left to do needs a model that no worker offers, or that is ailing.
  [[nodiscard]] bool is_starved() const { return starved_; }

  /// Takes a checked submission's plan and kernels, forgets past faults and sets the search going.
  void adopt(Submission::Reader submission);
  /// Throws InputError, with nothing recorded.
  void steer(Steering::Reader steering);
  /// Sets its budgets for candidates and dollars, until further notice.
  void allow(const Share& share);
  [[nodiscard]] double weight() const { return share_.weight; }
  void pass_time(Seconds elapsed) { journal_.pass_time(elapsed); }
  void stand(State state, const std::string& reason, bool bad_input = false);

  /// Concludes the attempts that have run their course, and notices a search that has nothing to
  /// do.
  void review();

  std::optional<Record<Job>> next_evaluation(Instant now);
  /// A job for one of these models. A new one is recorded first.
  std::optional<Record<Job>> next_proposal(const std::vector<std::string>& offered, Instant now);

  /// `leased` says that the sender held the job's lease. Returns anything worth telling the user.
  std::optional<std::string> accept(Result::Reader result, bool leased, Instant now);

 private:
  /// Why a job that is still wanted is not out.
  struct Setback {
    Instant retry_at;
    unsigned faults = 0;
    unsigned pauses = 0;   ///< For want of credit, which is no fault.
    std::string deferred;  ///< Where its request waits for a reply.
  };

  /// Of a model that has no credit, or keeps failing.
  struct Ailment {
    std::string reason;
    Instant rests_until;
  };

  [[nodiscard]] bool is_free(const std::string& job, Instant now) const;
  /// For so many more candidates, within their budget.
  [[nodiscard]] bool has_places(std::size_t count) const;
  /// For one more, besides a splice that is planned.
  bool has_room();
  bool is_splice_due(bool ending);
  [[nodiscard]] std::optional<std::string> spent_budget() const;
  [[nodiscard]] bool is_offered(const std::string& model) const;
  /// Those of the plan that are not ailing or, if none of them can write a kernel, all.
  [[nodiscard]] std::vector<std::string> models_to_ask() const;
  /// Whether it has to wait for an ailing model.
  [[nodiscard]] bool is_paused() const;
  bool has_measuring_to_do(bool ending);
  bool has_asking_to_do();
  std::optional<std::string> reason_to_end();
  void conclude_attempts();
  std::optional<std::string> accept_evaluation(const std::string& job,
                                               Evaluation::Reader evaluation, Instant now);
  std::optional<std::string> suffer(const std::string& job, Fault::Reader fault, Instant now);
  std::optional<std::string> model_for(const Breeder::Order& order,
                                       std::vector<std::string> usable);
  Record<Job> propose_job(const std::string& id, const std::string& model);

  Journal journal_;
  const Search& search_;
  const Roster& roster_;
  Genomes genomes_{search_};
  Sweep sweep_{journal_, genomes_};
  Breeder breeder_{journal_, genomes_, sweep_};
  Referee referee_{journal_, genomes_, sweep_};
  Splicer splicer_{journal_, genomes_};
  std::map<std::string, Setback> setbacks_;
  std::map<std::string, std::string> asked_of_;  ///< The model that each question last went to.
  std::map<std::string, Ailment> ailing_;        ///< By model.
  std::optional<Instant> first_offered_;
  Share share_;
  bool starved_ = false;
  bool out_of_money_ = false;  ///< Until an answer gives back part of its reservation.
};

}  // namespace cultivar
