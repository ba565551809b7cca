#include "broker/breeder.h"

#include <algorithm>

#include "broker/strategies.h"
#include "mutators/regions.h"
#include "population/conclusion.h"
#include "population/selection.h"
#include "protocol/fields.h"
#include "tasks/language.h"

namespace cultivar {
namespace {

using Families = std::vector<const Family*>;

/// Every conclusion is stored. A prompt shows this many of each list, the latest.
constexpr std::size_t kSentencesShown = 12;

template <typename Wanted>
std::vector<std::string> latest_sentences(const Search& search, const Wanted& wanted) {
  std::vector<std::string> sentences;
  for (auto each = search.conclusions.rbegin();
       each != search.conclusions.rend() && sentences.size() < kSentencesShown; ++each) {
    if ((*each)->hasSentence() && wanted(**each)) sentences.push_back(str((*each)->getSentence()));
  }
  std::ranges::reverse(sentences);
  return sentences;
}

void share_conclusions(ProposeJob::Builder job, const Search& search) {
  const auto of_kind = [&](Conclusion::Kind kind) {
    return latest_sentences(search,
                            [=](Conclusion::Reader each) { return each.getKind() == kind; });
  };
  const auto traps = of_kind(Conclusion::Kind::TRAP);
  fill(job.initTraps(traps.size()), traps);
  // A draft is meant to go elsewhere, so it learns of the wins only as things already tried.
  if (job.getOperator() == Operator::DRAFT) return;
  const auto wins = of_kind(Conclusion::Kind::WIN);
  fill(job.initWins(wins.size()), wins);
}

/// What has been tried on a family, or anywhere for null.
void list_tried(ProposeJob::Builder job, const Search& search, const Family* family) {
  const auto tried = latest_sentences(search, [&](Conclusion::Reader each) {
    if (family == nullptr) return each.getKind() != Conclusion::Kind::TRAP;
    return std::ranges::count(family->attempts, view(each.getAttempt())) > 0;
  });
  fill(job.initTried(tried.size()), tried);
}

/// A kernel that is written afresh still keeps what the user's own kernel protects.
void set_frame(ProposeJob::Builder job, const Search& search) {
  for (const auto& [id, family] : search.families) {
    if (family.island != 0 || !has_regions(source_of(*family.kernel))) continue;
    job.setFrame(*with_source(*family.kernel, frame_of(source_of(*family.kernel))));
    return;
  }
}

/// Where the task names both its target's language and Python, every other island does.
bool drafts_in_python(const Search& search, unsigned island) {
  const Task::Reader task = *search.task;
  return !allows(task, native_language(search.target)) ||
         (task.getLanguages().size() > 0 && allows(task, Language::PYTHON) && island % 2 == 0);
}

/// An island's own families and the starting ones or, while it shelters a draft, that line alone.
Families stock_of(const Families& tuned, unsigned number, const Island& island) {
  Families stock = tuned;
  std::erase_if(stock, [&](const Family* family) {
    if (island.shelter > 0) return family->island != number || family->id() < island.newcomer;
    return family->island != number && family->island != 0;
  });
  return stock;
}

/// Each island's best family, leaving out `first`.
Families partners_for(const Search& search, const Families& tuned, const Family& first) {
  const auto latency = [&](const Family* family) {
    return search.members.at(family->best).latency_us();
  };
  std::map<unsigned, const Family*> leaders;
  for (const Family* family : tuned) {
    if (family == &first) continue;
    const Family*& leader = leaders[family->island];
    if (leader == nullptr || latency(family) < latency(leader)) leader = family;
  }
  Families partners;
  for (const auto& [island, leader] : leaders) partners.push_back(leader);
  return partners;
}

}  // namespace

std::vector<double> latencies_to_beat(const Search& search) {
  return search.incumbent() == nullptr ? std::vector<double>{} : search.incumbent()->latencies_us();
}

bool Breeder::needs_repair(const Attempt& attempt) const {
  if (attempt.repairs >= search_.settings().getRepairs() || !failure_of(search_, attempt))
    return false;
  const Outcome outcome = attempt.answer->getOutcome();
  return outcome == Outcome::CHILD || outcome == Outcome::BAD_EDIT || outcome == Outcome::BAD_KNOBS;
}

std::optional<Breeder::Order> Breeder::next_order() {
  // A prompt needs the device, which the first measurement names, and parents that are tuned.
  if (!search_.reference.passed()) return std::nullopt;
  for (const std::string& id : search_.open_attempts) {
    const Attempt& attempt = search_.attempts.at(id);
    if (needs_repair(attempt)) return Order{attempt.island, &attempt};
  }
  for (const auto& [id, family] : search_.families) {
    if (family.island == 0 && !sweep_.is_tuned(family)) return std::nullopt;
  }
  if (unprofiled() != nullptr) return std::nullopt;
  const unsigned islands = search_.settings().getIslands();
  for (unsigned turn = 0; turn < islands; ++turn) {
    const auto island = static_cast<unsigned>(1 + ((search_.attempts.size() + turn) % islands));
    if (is_ready(island)) return Order{island};
  }
  return std::nullopt;
}

const Family* Breeder::unprofiled() {
  if (search_.plan->getModels().size() == 0) return nullptr;
  const Families tuned = tuned_families();
  const auto found = std::ranges::find_if(
      tuned, [&](const Family* family) { return !search_.members.at(family->best).profile; });
  return found == tuned.end() ? nullptr : *found;
}

bool Breeder::is_ready(unsigned island) const {
  unsigned in_flight = 0;
  for (const std::string& id : search_.open_attempts) {
    const Attempt& attempt = search_.attempts.at(id);
    if (attempt.island != island) continue;
    // Its child is being measured, and may be about to make the island's parents stale.
    if (!attempt.awaiting) return false;
    ++in_flight;
  }
  return in_flight < search_.settings().getAttemptsPerIsland();
}

Record<ProposeJob> Breeder::write_job(const Order& order, const std::string& model) {
  return Record<ProposeJob>::build([&](ProposeJob::Builder job) {
    job.setModel(model);
    job.setIsland(order.island);
    job.setStrategy(std::string{strategy_of(search_.target, order.island)});
    job.setDevice(search_.reference.evaluation->getDevice());
    job.setSettings(search_.plan->getSettings().getModel());
    order.repairs != nullptr ? plan_repair(job, *order.repairs) : plan_attempt(job, order.island);
    const std::vector<double> to_beat = latencies_to_beat(search_);
    // A parent may be faster, and still waiting for its duel.
    const bool is_outdone = job.hasParents() && !to_beat.empty() &&
                            job.getParents()[0].getLatencyUs() < search_.incumbent()->latency_us();
    if (!is_outdone) fill(job.initChampionUs(to_beat.size()), to_beat);
    job.setSurvey(*search_.survey);
    if (job.hasParents()) return;
    set_frame(job, search_);
    job.setInPython(drafts_in_python(search_, order.island));
  });
}

void Breeder::plan_repair(ProposeJob::Builder job, const Attempt& attempt) {
  job.setOperator(Operator::REPAIR);
  job.setIdea(attempt.idea);
  std::vector<std::string> failures = attempt.failures;
  failures.push_back(failure_of(search_, attempt).value());
  fill(job.initFailures(failures.size()), failures);
  if (attempt.latest_child != kNoVariant) {
    const VariantId condemned = search_.family_of(attempt.latest_child).condemned_by;
    set_parents(job, {condemned == kNoVariant ? attempt.latest_child : condemned});
  } else if (!attempt.parents.empty()) {
    set_parents(job, {attempt.parents[0]});
  }
}

void Breeder::plan_attempt(ProposeJob::Builder job, unsigned island) {
  const auto known = search_.islands.find(island);
  const Island state = known == search_.islands.end() ? Island{} : known->second;
  const Families tuned = tuned_families();
  const Families stock = stock_of(tuned, island, state);
  const bool sheltering = state.shelter > 0;

  if (stock.empty() || (!sheltering && state.stall >= search_.settings().getPlateau())) {
    job.setOperator(Operator::DRAFT);
    list_tried(job, search_, nullptr);
  } else {
    std::mt19937_64 random{journal_.seed()};
    const Family& first = choose_parent(search_, stock, random);
    std::vector<VariantId> parents{first.best};
    const Families partners = partners_for(search_, tuned, first);
    if (!sheltering && !partners.empty() &&
        std::bernoulli_distribution{search_.settings().getCrossoverRate()}(random)) {
      parents.push_back(choose_parent(search_, partners, random).best);
    }
    job.setOperator(parents.size() == 1 ? Operator::MUTATE : Operator::CROSSOVER);
    set_parents(job, parents);
    list_tried(job, search_, &first);
  }
  share_conclusions(job, search_);
}

Families Breeder::tuned_families() {
  Families tuned;
  for (const auto& [id, family] : search_.families) {
    const bool may_breed = family.best != kNoVariant && !search_.members.at(id).is_splice();
    if (may_breed && sweep_.is_tuned(family)) tuned.push_back(&family);
  }
  return tuned;
}

void Breeder::set_parents(ProposeJob::Builder job, const std::vector<VariantId>& parents) {
  auto list = job.initParents(parents.size());
  for (unsigned i = 0; i < parents.size(); ++i) {
    const Member& member = search_.members.at(parents[i]);
    const Family& family = search_.family_of(member.id());
    list[i].setId(member.id());
    list[i].setKernel(*genomes_.kernel_of(member.id()));
    if (family.island != 0) list[i].setIdea(search_.members.at(family.id()).variant->getIdea());
    list[i].setLatencyUs(member.latency_us());
    list[i].setWorkloads(member.measurement.getWorkloads());
    if (member.profile && member.passed()) list[i].setProfile(**member.profile);
  }
}

}  // namespace cultivar
