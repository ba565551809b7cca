#include <algorithm>

#include "protocol/fields.h"
#include "protocol/profile_text.h"
#include "results/html/sections.h"
#include "results/html/widgets.h"
#include "results/html/wording.h"
#include "support/text.h"

namespace cultivar::html {
namespace {

constexpr std::size_t kBarPitch = 20;

struct Bar {
  const char* name;
  const char* kind;
  double latency_us;
};

Markup bars_of(std::vector<Bar> bars) {
  std::erase_if(bars, [](const Bar& bar) { return std::isnan(bar.latency_us); });
  if (bars.empty()) return aside("Checked, and not timed.");
  const double longest = std::ranges::max(bars, {}, &Bar::latency_us).latency_us;
  Markup rows;
  for (std::size_t i = 0; i < bars.size(); ++i) {
    const std::size_t top = i * kBarPitch;
    rows += markup(R"(<text x="-88" y="{}">{}</text><rect class="{}" y="{}" width="{}%"/>)"
                   R"(<text x="100%" dx="66" y="{}" class="end">{}</text>)",
                   top + 14, bars[i].name, bars[i].kind, top + 6,
                   std::max(0.5, std::round(1000 * bars[i].latency_us / longest) / 10), top + 14,
                   latency(bars[i].latency_us));
  }
  return markup(R"(<svg height="{}">{}</svg>)", bars.size() * kBarPitch, rows);
}

Markup title_of(WorkloadReport::Reader workload) {
  std::vector<std::string> axes;
  for (const AxisValue::Reader axis : workload.getAxes())
    axes.push_back(fmt::format("{}={}", axis.getName(), axis.getValue()));
  return markup("<h3>{}</h3><p>{}</p>", axes.empty() ? str(workload.getId()) : join(axes, ", "),
                axes.empty() ? "" : view(workload.getId()));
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
  const Member* start = subject.search.best_start();
  const bool shows_start = start != nullptr && start != subject.search.champion();
  const std::vector<double> start_us = shows_start ? start->latencies_us() : std::vector<double>{};
  Markup cards;
  for (std::size_t i = 0; const WorkloadReport::Reader each : champion.getWorkloads()) {
    cards += markup("<li><header>{}</header>{}{}</li>", title_of(each),
                    bars_of({{"reference", "baseline", each.getReferenceLatencyUs()},
                             {"torch.compile", "baseline", each.getCompiledLatencyUs()},
                             {"start", "baseline", shows_start ? start_us.at(i++) : NAN},
                             {"champion", "champion", each.getLatencyUs()},
                             {"bound", "bound", each.getBoundUs()}}),
                    rates_of(each));
  }
  Markup remark = "Each has its own scale, and shorter is faster.";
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
