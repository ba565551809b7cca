#include <algorithm>

#include "protocol/fields.h"
#include "protocol/names.h"
#include "results/html/sections/sections.h"
#include "results/html/widgets.h"
#include "results/html/wording.h"
#include "support/text.h"

namespace cultivar::html {
namespace {

constexpr std::size_t kSamples = 3;
constexpr std::size_t kFailureLength = 600;

/// The failures of one kind.
struct Tally {
  std::size_t count = 0;
  std::set<std::string_view> reasons;
  Markup samples;

  void add(const char* label, std::uint64_t number, capnp::Text::Reader reason) {
    ++count;
    if (reasons.size() == kSamples || !reasons.insert(view(reason)).second) return;
    samples += markup("<li><span>{}{}</span><pre>{}</pre></li>", label, number,
                      clip(trim(view(reason)), kFailureLength));
  }
};

using Tallies = std::map<std::string, Tally>;

Markup group_of(const Markup& title, const Tallies& tallies) {
  if (tallies.empty()) return {};
  std::vector<const Tallies::value_type*> kinds;
  std::size_t total = 0;
  for (const auto& kind : tallies) {
    kinds.push_back(&kind);
    total += kind.second.count;
  }
  std::ranges::stable_sort(kinds, std::greater{}, [](auto kind) { return kind->second.count; });
  Markup rows;
  for (const auto* kind : kinds) {
    const auto& [name, tally] = *kind;
    rows +=
        markup("<details><summary><b>{}</b><b>{}</b><span>{}</span></summary><ul>{}</ul></details>",
               heading(name), grouped(tally.count),
               one_line(*tally.reasons.begin(), kFailureLength / 3), tally.samples);
  }
  return markup(R"(<div class="failures"><h3>{} of {}</h3>{}</div>)", grouped(total), title, rows);
}

}  // namespace

Markup failures(const Subject& subject) {
  const Search& search = subject.search;
  Tallies kernels;
  for (const auto& [id, member] : search.members) {
    if (member.verdict() > Verdict::PASS) {
      kernels[name_of(member.verdict())].add("#", id, member.measurement.getReason());
    } else if (member.quarantined) {
      kernels["quarantined"].add("#", id, "workers died while they held it");
    }
  }
  Tallies replies;
  for (const std::string& id : search.attempt_order) {
    const Attempt& attempt = search.attempts.at(id);
    for (const std::string& job : attempt.jobs) {
      const auto found = search.answers.find(job);
      if (found == search.answers.end() || found->second->getOutcome() == Outcome::CHILD) continue;
      replies[name_of(found->second->getOutcome())].add("attempt ", attempt.number,
                                                        found->second->getReason());
    }
  }
  return section(
      "Failures", "By kind. Each unfolds to some of the reasons that were given.",
      group_of(amount(search.members.size(), "variant") + " failed", kernels) +
          group_of(amount(search.answers.size(), "model call") + " made no kernel", replies));
}

}  // namespace cultivar::html
