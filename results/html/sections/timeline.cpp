#include "results/html/chart.h"
#include "results/html/sections/sections.h"

namespace cultivar::html {
namespace {

/// NaN unless it still counts: times under different fingerprints are never mixed.
double standing_latency(const VariantState& member) {
  return member.passed() ? member.latency_us() : NAN;
}

void add_variants(Chart& chart, const Search& search) {
  for (const auto& [id, member] : search.members) {
    const bool has_failed = member.verdict() > Verdict::PASS;
    if (!has_failed && !member.passed()) continue;
    const Chart::Point point{member.screened_at, standing_latency(member), id};
    (has_failed ? chart.failed : chart.passed).push_back(point);
    if (member.variant->getOperator() == Operator::DRAFT) chart.drafts.push_back(point);
  }
}

/// As it won its title, since a later time may have drifted past its successor's. The last has its
/// latest, which the page gives as the answer.
double latency_when_promoted(const Search& search, const VariantState& champion) {
  const auto title = search.titles.find(champion.id());
  const bool is_comparable = title != search.titles.end() && search.seats.size() == 1;
  return is_comparable && &champion != search.champion()
             ? title->second->getMeasurements()[0].getLatencyUs()
             : champion.latency_us();
}

void add_champions(Chart& chart, const Search& search) {
  double splice_us = INFINITY;
  for (std::size_t i = 0; i < search.champions.size(); ++i) {
    const VariantState& member = search.members.at(search.champions[i]);
    const double seconds = search.promoted_at.at(i);
    if (is_withdrawn(search, member.id())) {
      chart.withdrawn.push_back({seconds, NAN, member.id()});
    } else if (member.passed() && (member.is_splice() || member.latency_us() <= splice_us)) {
      // Families go on being promoted behind a splice that is faster than they are.
      if (member.is_splice()) splice_us = member.latency_us();
      chart.champions.push_back({seconds, latency_when_promoted(search, member), member.id()});
    }
  }
}

}  // namespace

Markup timeline(const Subject& subject) {
  const Search& search = subject.search;
  Chart chart{.seconds = search.seconds,
              .levels = {{"reference", standing_latency(search.reference)},
                         {"torch.compile", search.compiled->getLatencyUs()},
                         {"bound", search.survey->getBoundUs(), false}}};
  if (const VariantState* start = search.best_start())
    chart.levels.push_back({"start", start->latency_us()});
  add_variants(chart, search);
  add_champions(chart, search);
  if (!chart.passed.empty()) return draw(chart, subject.room.dots);
  return markup(R"(<p class="chart vacant">{}</p>)",
                chart.failed.empty() ? "No kernel has a time to show."
                                     : "No kernel has passed. The failures are below.");
}

}  // namespace cultivar::html
