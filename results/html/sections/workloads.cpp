#include <algorithm>

#include "protocol/fields.h"
#include "protocol/profile_text.h"
#include "results/assessment_text.h"
#include "results/html/sections/sections.h"
#include "results/html/widgets.h"
#include "results/html/wording.h"
#include "support/text.h"

namespace cultivar::html {
namespace {

constexpr std::size_t kBarPitch = 20;
/// Over the champion's.
constexpr double kLongestBar = 6;

struct Bar {
  const char* name;
  const char* kind;
  double latency_us;
};

Markup bars_of(WorkloadReport::Reader workload, double start_us) {
  std::vector<Bar> bars{{"reference", "baseline", workload.getReferenceLatencyUs()},
                        {"torch.compile", "baseline", workload.getCompiledLatencyUs()},
                        {"with TF32", "baseline", workload.getTf32LatencyUs()},
                        {"start", "baseline", start_us},
                        {"champion", "champion", workload.getLatencyUs()},
                        {"bound", "bound", workload.getBoundUs()}};
  std::erase_if(bars, [](const Bar& bar) { return !(bar.latency_us > 0); });
  if (bars.empty()) return aside("Checked, and not timed.");
  // A bar that would dwarf the champion's is broken off.
  const double scale = std::fmin(std::ranges::max(bars, {}, &Bar::latency_us).latency_us,
                                 kLongestBar * workload.getLatencyUs());
  Markup rows;
  for (std::size_t top = 0; const Bar& bar : bars) {
    const double width = std::clamp(std::round(1000 * bar.latency_us / scale) / 10, 0.5, 100.0);
    rows += markup(R"(<text x="-88" y="{}">{}</text><rect class="{}" y="{}" width="{}%"/>)"
                   R"(<text x="100%" dx="66" y="{}" class="end">{}</text>)",
                   top + 14, bar.name, bar.kind, top + 6, width, top + 14, latency(bar.latency_us));
    if (bar.latency_us > scale)
      rows += markup(R"(<line x1="88%" x2="92%" y1="{}" y2="{}"/>)", top + 17, top + 3);
    top += kBarPitch;
  }
  return markup(R"(<svg height="{}">{}</svg>)", bars.size() * kBarPitch, rows);
}

Markup title_of(WorkloadReport::Reader workload) {
  return markup("<h3>{}</h3><p>{}</p>", label_of(workload, ", "),
                workload.getAxes().size() == 0 ? "" : view(workload.getId()));
}

Markup rates_of(WorkloadReport::Reader workload) {
  std::vector<std::string> facts;
  if (const double share = workload.getBoundUs() / workload.getLatencyUs(); share > 0)
    facts.push_back(percent(share) + " of the bound");
  if (const double rate = workload.getBytesPerSecond(); rate > 0)
    facts.push_back(fmt::format("{:.1f} GB/s", rate / 1e9));
  if (const double noise = workload.getNoise(); noise >= 0)
    facts.push_back(
        fmt::format("noise {:.1f}% in {}", 100 * noise, amount(workload.getSamples(), "call")));
  if (workload.hasServedBy())
    facts.push_back(fmt::format("by #{}", workload.getServedBy().getId()));
  return aside(join(facts, " · "));
}

}  // namespace

Markup workloads(const Subject& subject) {
  const ShowReport::Reader champion = *subject.champion;
  if (!champion.hasVariant()) return {};
  const VariantState* start = subject.search.best_start();
  const bool shows_start = start != nullptr && start != subject.search.champion();
  const std::vector<double> start_us = shows_start ? start->latencies_us() : std::vector<double>{};
  Markup cards;
  for (std::size_t i = 0; const WorkloadReport::Reader each : champion.getWorkloads()) {
    cards += markup("<li><header>{}</header>{}{}</li>", title_of(each),
                    bars_of(each, shows_start ? start_us.at(i++) : NAN), rates_of(each));
  }
  Markup remark = "Shorter is faster. Each has its own scale, which a broken bar overruns.";
  if (champion.getSurvey().getBytesPerSecond() > 0)
    remark += markup(" The bound is for {}.", ceilings_text(champion.getSurvey()));
  const std::string bottleneck = bottleneck_text(champion.getProfile());
  return section(
      "Workloads", remark,
      markup(R"(<ul class="workloads">{}</ul>{})", cards,
             bottleneck.empty()
                 ? Markup{}
                 : aside("The champion’s profile, on its largest workload: " + bottleneck)));
}

}  // namespace cultivar::html
