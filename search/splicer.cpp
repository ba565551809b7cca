#include "search/splicer.h"

#include <algorithm>
#include <span>

#include "mutators/splice.h"
#include "protocol/fields.h"
#include "tasks/kernel/joining.h"
#include "tasks/repository/graft.h"
#include "tasks/shapes/objective.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

constexpr std::size_t kMostParts = 16;
/// A workload changes hands for this much gain, beyond what its samples' noise could give.
constexpr double kLeastWorkloadGain = 0.01;
constexpr double kUnknownNoise = 0.05;
/// A part is added for this much of the objective, and a table is tried for this much.
constexpr double kLeastPartGain = 0.001;
constexpr double kLeastGain = 0.01;
constexpr std::size_t kFewestBetweenSplices = 96;
constexpr std::size_t kLooksPerDoubling = 4;
/// A part is among the fastest so many on some workload.
constexpr std::size_t kPartsPerWorkload = 8;

/// Of many screens the best is partly luck, so each counts as its pessimistic self.
double cautious_latency(Timing::Reader timing) {
  if (timing.getSamples() == 0) return INFINITY;
  const double noise = std::isnan(timing.getNoise()) ? kUnknownNoise : timing.getNoise();
  return timing.getLatencyUs() * (1 + (3 * noise));
}

bool beats(double promise, double latency) { return promise * (1 + kLeastWorkloadGain) < latency; }

/// What each workload is expected to take with `part`. A table that held it is a second opinion.
std::vector<double> promise_of(const VariantState& part, const Search& search) {
  std::vector<double> latencies;
  for (const Timing::Reader timing : part.measurement.getWorkloads())
    latencies.push_back(cautious_latency(timing));
  for (const VariantId id : search.splices) {
    const VariantState& tried = search.members.at(id);
    if (!tried.passed()) continue;
    for (unsigned i = 0; i < latencies.size(); ++i) {
      if (tried.variant->getTable()[i] != part.id()) continue;
      latencies[i] = std::max(latencies[i], tried.measurement.getWorkloads()[i].getLatencyUs());
    }
  }
  return latencies;
}

using Promises = std::map<VariantId, std::vector<double>>;

Promises leading_promises(const std::vector<const VariantState*>& members, const VariantState& base,
                          const Search& search) {
  const std::vector<double> to_beat = base.latencies_us();
  std::vector<std::vector<std::pair<double, VariantId>>> leaders(to_beat.size());
  for (const VariantState* member : members) {
    for (unsigned i = 0; const Timing::Reader timing : member->measurement.getWorkloads()) {
      if (const double latency = cautious_latency(timing); beats(latency, to_beat[i]))
        leaders[i].emplace_back(latency, member->id());
      ++i;
    }
  }
  Promises promises;
  for (auto& fastest : leaders) {
    // Each splice so far may have belied one of them.
    const std::size_t kept = std::min(fastest.size(), kPartsPerWorkload + search.splices.size());
    std::ranges::partial_sort(fastest, fastest.begin() + static_cast<std::ptrdiff_t>(kept));
    for (const auto& [latency, id] : std::span{fastest}.first(kept))
      promises[id] = promise_of(search.members.at(id), search);
  }
  return promises;
}

std::vector<double> helped_by(const std::vector<double>& promise, std::vector<double> latencies) {
  for (std::size_t i = 0; i < latencies.size(); ++i) {
    if (beats(promise[i], latencies[i])) latencies[i] = promise[i];
  }
  return latencies;
}

}  // namespace

bool Splicer::has_plan() {
  if (!search_.settings().getSplice() || search_.incumbent() == nullptr) return false;
  // One try for each state of knowledge, or noise could keep a search from ending.
  if (!search_.splices.empty() && search_.splices.back() == search_.members.back().first)
    return false;
  const std::size_t known = search_.evaluations + search_.full_refreshes;
  if (std::exchange(planned_after_, known) != known) plan_ = choose_table();
  return plan_ && std::ranges::none_of(search_.splices, [&](VariantId id) {
           return to_vector(search_.members.at(id).variant->getTable()) == *plan_;
         });
}

bool Splicer::is_overdue() {
  const std::size_t size = search_.members.size();
  const std::size_t at_last =
      search_.splices.empty() ? 0 : search_.members.position_of(search_.splices.back()) + 1;
  if (size - at_last < std::max(kFewestBetweenSplices, size / 2) || size < next_look_) return false;
  if (has_plan()) return true;
  // A look walks every variant.
  next_look_ = size + (size / kLooksPerDoubling);
  return false;
}

std::vector<const VariantState*> Splicer::spliceable(const VariantState& base) const {
  // Any part of a splice that failed may be to blame.
  std::set<VariantId> suspects;
  for (const VariantId id : search_.splices) {
    if (search_.members.at(id).verdict() <= Verdict::PASS) continue;
    for (const VariantId part : search_.members.at(id).variant->getTable()) suspects.insert(part);
  }
  const Task::Reader task = *search_.task;
  const Kernel::Reader own = *search_.family_of(base.id()).kernel;
  if (task.hasRepository() && !can_graft(task, own)) return {};
  const auto can_join = [&](Kernel::Reader other) {
    return can_share_a_file(other, own) && (!task.hasRepository() || can_graft(task, other));
  };
  std::vector<const VariantState*> members;
  for (const auto& [id, family] : search_.families) {
    if (family.best == kNoVariant || search_.members.at(id).is_splice() ||
        !can_join(*family.kernel))
      continue;
    for (const VariantId each : family.members) {
      if (search_.members.at(each).passed() && !suspects.contains(each))
        members.push_back(&search_.members.at(each));
    }
  }
  return members;
}

std::optional<Splicer::Table> Splicer::choose_table() const {
  const Task::Reader task = *search_.task;
  if (task.getWorkloads().size() < 2 || variable_axes(task, task.getWorkloads()[0]).empty())
    return std::nullopt;
  const VariantState& base = *search_.incumbent();
  const Promises promises = leading_promises(spliceable(base), base, search_);
  Table table(task.getWorkloads().size(), base.id());
  std::vector<double> latencies = base.latencies_us();

  for (std::size_t parts = 1; parts < kMostParts; ++parts) {
    VariantId best = kNoVariant;
    double lowest = (1 - kLeastPartGain) * objective_of(task, latencies);
    for (const auto& [id, promise] : promises) {
      const double objective = objective_of(task, helped_by(promise, latencies));
      if (objective >= lowest) continue;
      lowest = objective;
      best = id;
    }
    if (best == kNoVariant) break;
    const std::vector<double> before =
        std::exchange(latencies, helped_by(promises.at(best), latencies));
    for (std::size_t i = 0; i < table.size(); ++i) {
      if (latencies[i] < before[i]) table[i] = best;
    }
  }
  const bool is_mixed = std::ranges::count(table, table[0]) < std::ssize(table);
  const bool gains =
      objective_of(task, latencies) < (1 - kLeastGain) * search_.champion()->latency_us();
  return is_mixed && gains ? std::optional{table} : std::nullopt;
}

VariantId Splicer::add_splice() {
  const Table& table = plan_.value();
  const VariantId base = search_.incumbent()->id();
  std::map<VariantId, Record<Kernel>> parts;
  std::vector<VariantId> parents{base};
  for (const VariantId id : table) {
    if (std::ranges::count(parents, id) == 0) parents.push_back(id);
  }
  for (const VariantId id : parents) parts[id] = search_.kernel_of(id);

  const VariantId id = journal_.next_variant_id();
  found_family(journal_, splice(*search_.task, parts, table, base), [&](Variant::Builder variant) {
    variant.setOperator(Operator::SPLICE);
    variant.setIdea(fmt::format("each shape goes to the fastest of {} variants", parts.size()));
    fill(variant.initParents(parents.size()), parents);
    fill(variant.initTable(table.size()), table);
  });
  return id;
}

}  // namespace cultivar
