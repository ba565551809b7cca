#include "population/search.h"

#include <algorithm>

#include "population/attempts.h"
#include "population/invalidation.h"
#include "population/measurements.h"
#include "population/steering.h"
#include "population/tries.h"
#include "protocol/fields.h"
#include "support/lookup.h"
#include "tasks/kernel/language.h"
#include "tasks/rules.h"

namespace cultivar {
namespace {

void on_born(Search& search, Variant::Reader variant, const BlobReader& blobs) {
  const VariantId id = variant.getId();
  VariantState& member = search.members.add(id);
  member.variant = Record<Variant>{variant};
  member.born_at = search.seconds;
  member.banned = has_banned_parent(search, variant);
  search.unscreened.insert(search.unscreened.end(), id);
  if (variant.getOperator() == Operator::START) search.starts.push_back(id);
  if (variant.getOperator() == Operator::SPLICE) search.splices.push_back(id);
  search.identities[std::hash<std::string_view>{}(view(variant.getIdentity()))] = id;

  Family& family = search.families[variant.getFamily()];
  family.members.push_back(id);
  search.touched.push_back(family.id());
  if (variant.getFamily() == id) {
    family.kernel = Record<Kernel>::parse(blobs(str(variant.getKernel())));
    family.island = variant.getIsland();
  }
}

/// What it spent of the others' dollars stays spent for them, unless it comes back.
void note_overdraft(Search& search, Plan::Reader next) {
  const double own = search.plan->getBudget().getUsd();
  if (own > 0 && search.committed_usd() > own)
    search.overdrafts[str(search.plan->getPool())] = search.committed_usd() - own;
  search.overdrafts.erase(str(next.getPool()));
}

void on_removed(Search& search) {
  note_overdraft(search, {});
  search = {.id = search.id,
            .is_removed = true,
            .standing = Record<Standing>::build([](auto built) { built.setState(State::STOPPED); }),
            .overdrafts = search.overdrafts};
}

void refresh_fully(Search& search) {
  ++search.full_refreshes;
  search.touched.clear();
  choose_leaders(search);
}

}  // namespace

std::vector<double> VariantState::latencies_us() const {
  std::vector<double> latencies;
  latencies.reserve(measurement.getWorkloads().size());
  for (const Timing::Reader timing : measurement.getWorkloads())
    latencies.push_back(timing.getLatencyUs());
  return latencies;
}

std::set<std::string> VariantState::notes() const {
  std::set<std::string> all;
  for (const Measurement::Reader each : {*audit, measurement}) {
    for (const auto note : each.getNotes()) all.insert(str(note));
  }
  return all;
}

const KnobSpace& Family::space() const {
  return cached_space ? *cached_space : cached_space.emplace(std::string{source_of(*kernel)});
}

const std::vector<Hole>& Family::holes() const {
  return cached_holes ? *cached_holes : cached_holes.emplace(holes_in(*kernel));
}

void Search::apply(Entry::Reader entry, const BlobReader& blobs) {
  seconds = entry.getSeconds();
  switch (entry.which()) {
    case Entry::TICK:
      return;
    case Entry::OPENED:
      id = entry.getSearch();
      task_hash = str(entry.getOpened().getTask());
      ruled_task = task = Record<Task>::parse(blobs(task_hash));
      target = entry.getOpened().getTarget();
      device_class = str(entry.getOpened().getDeviceClass());
      salt = entry.getOpened().getSalt();
      return;
    case Entry::PLANNED:
      note_overdraft(*this, entry.getPlanned());
      plan = Record<Plan>{entry.getPlanned()};
      ruled_task = under_rules(task, view(plan->getSettings().getJudge().getRules()));
      library = plan->hasLibrary() ? Record<Library>::parse(blobs(str(plan->getLibrary())))
                                   : Record<Library>{};
      streaks.clear();
      late_duels = 0;
      return refresh_fully(*this);
    case Entry::STANDING:
      standing = Record<Standing>{entry.getStanding()};
      return;
    case Entry::BORN:
      return on_born(*this, entry.getBorn(), blobs);
    case Entry::EVALUATED:
      if (on_evaluated(*this, entry.getEvaluated())) refresh_fully(*this);
      return;
    case Entry::PROMOTED:
      on_promoted(*this, entry.getPromoted());
      return refresh_fully(*this);
    case Entry::SEATED:
      on_seated(*this, entry.getSeated());
      return refresh_fully(*this);
    case Entry::WITHDRAWN:
      on_withdrawn(*this, entry.getWithdrawn());
      return refresh_fully(*this);
    case Entry::QUARANTINED:
      on_quarantined(*this, entry.getQuarantined());
      return refresh_fully(*this);
    case Entry::ASKED:
      return on_asked(*this, entry.getAsked(), blobs);
    case Entry::ANSWERED:
      return on_answered(*this, entry.getAnswered(), blobs);
    case Entry::TRIED:
      return on_tried(*this, entry.getTried());
    case Entry::CHARGED:
      return on_charged(*this, str(entry.getCharged()));
    case Entry::RETURNED:
      open_questions.at(str(entry.getReturned())).is_out = false;
      return;
    case Entry::RESENT: {
      OpenQuestion& question = open_questions.at(str(entry.getResent().getJob()));
      question.is_out = true;
      question.reserved_usd = entry.getResent().getReservedUsd();
      return;
    }
    case Entry::STEERED:
      on_steered(*this, entry.getSteered());
      return refresh_fully(*this);
    case Entry::CONCLUDED:
      return on_concluded(*this, entry.getConcluded());
    case Entry::REMOVED:
      return on_removed(*this);
  }
  throw PermanentlyUnavailable{
      "the store holds an entry that a later Cultivar wrote; use that version"};
}

bool Search::is_active() const {
  return standing->getState() == State::RUNNING || standing->getState() == State::WAITING;
}

bool Search::is_revising() const {
  return era > 0 &&
         std::ranges::any_of(unscreened, [this](VariantId each) { return members.at(each).stale; });
}

Device::Reader Search::device() const { return seats.empty() ? Device::Reader{} : *seats[seat]; }

VariantId Search::twin_of(std::string_view identity) const {
  static_assert(kNoVariant == VariantId{});
  return at_or_default(identities, std::hash<std::string_view>{}(identity));
}

const Family& Search::family_of(VariantId variant) const {
  return families.at(members.at(variant).variant->getFamily());
}

Record<Kernel> Search::kernel_of(VariantId variant) const {
  const Family& family = family_of(variant);
  if (variant == family.id()) return family.kernel;
  const Setting setting = to_vector(members.at(variant).variant->getKnobs());
  return with_source(*family.kernel, family.space().render(setting));
}

const Attempt* Search::attempt_behind(VariantId variant) const {
  const std::string& origin = family_of(variant).origin;
  return origin.empty() ? nullptr : &attempts.at(origin);
}

std::vector<unsigned> Search::island_numbers() const {
  std::vector<unsigned> numbers;
  for (unsigned number = 1; number <= settings().getIslands(); ++number) numbers.push_back(number);
  for (const auto& [number, each] : islands) {
    if (number > settings().getIslands() && !each.strategy.empty()) numbers.push_back(number);
  }
  return numbers;
}

Island Search::island(unsigned number) const { return at_or_default(islands, number); }

unsigned Search::plateau() const {
  const unsigned least = settings().getPlateau();
  return least + std::min(wins, 2 * least);
}

const VariantState* Search::best_of_island(unsigned number) const {
  const VariantState* best = nullptr;
  for (const auto& [founder, family] : families) {
    if (family.island != number || family.best == kNoVariant) continue;
    const VariantState& member = members.at(family.best);
    if (best == nullptr || member.latency_us() < best->latency_us()) best = &member;
  }
  return best;
}

bool Search::stands(std::size_t conclusion) const {
  const auto attempt = attempts.find(str(conclusions.at(conclusion)->getAttempt()));
  const VariantId child = attempt == attempts.end() ? kNoVariant : attempt->second.child;
  return !retracted.contains(conclusion) && (child == kNoVariant || !members.at(child).banned);
}

const VariantState* Search::incumbent() const {
  return incumbent_id == kNoVariant ? nullptr : &members.at(incumbent_id);
}

const VariantState* Search::champion() const {
  return champion_id == kNoVariant ? nullptr : &members.at(champion_id);
}

const VariantState* Search::best_start() const {
  const VariantState* best = nullptr;
  for (const VariantId each : starts) {
    const VariantState& start = members.at(each);
    if (!start.passed()) continue;
    if (best == nullptr || start.latency_us() < best->latency_us()) best = &start;
  }
  return best;
}

const VariantState& Search::baseline() const {
  const VariantState* start = best_start();
  return start != nullptr ? *start : reference;
}

double Search::committed_usd() const {
  double usd = totals.usd;
  for (const auto& [job, question] : open_questions)
    usd += question.is_out ? question.reserved_usd : 0;
  return usd;
}

std::uint64_t Search::candidates() const {
  return members.size() + answers.size() - at_or_default(totals.outcomes, Outcome::CHILD);
}

}  // namespace cultivar
