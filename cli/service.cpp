#include "cli/service.h"

#include <algorithm>

#include "broker/harvest.h"
#include "cli/config.h"
#include "cli/wiring.h"
#include "monitoring/metrics.h"
#include "mutators/skills/file.h"
#include "mutators/skills/folders.h"
#include "protocol/fields.h"
#include "support/log.h"
#include "tasks/language.h"

namespace cultivar {
namespace {

constexpr Seconds kDisplayInterval{0.25};
constexpr Seconds kRetryPause{60};
constexpr Seconds kDisplayIntervalPerSearch{0.005};
constexpr Seconds kMetricsIntervalPerSearch{0.025};

fs::path place_of(fs::path stem, Kernel::Reader kernel) {
  return stem += is_one_file(kernel) ? facts_of(kernel.getLanguage()).suffix : ".kernel";
}

}  // namespace

Service::Service(const Options& options, const std::string& listen)
    : folder_{options.dir},
      settings_{settings_of(options)},
      broker_{folder_, redis_of(options), settings_->getBroker()},
      local_{broker_.listen({"ipc://" + (sockets_.path() / "broker").string()})} {
  if (options.redis.empty()) write_file(address_file(folder_), local_.address + "\n");
  keep_files();
  if (!listen.empty()) note("listening on {}", broker_.listen(endpoint_of(options, listen)));
  if (!options.metrics.empty()) {
    note("metrics at {}", metrics_.emplace(options.metrics, !options.key.empty()).url());
  }
}

void Service::step(const std::vector<SearchId>& watched) {
  broker_.step();
  const Core* core = broker_.core();
  if (metrics_) publish_metrics(*metrics_, watched.empty());
  if (core == nullptr) return;
  keep_files();
  if (now() < next_shown_) return;
  next_shown_ = now() + std::max(kDisplayInterval,
                                 kDisplayIntervalPerSearch * core->population().searches().size());

  std::vector<Record<Summary>> summaries;
  for (const Search& search : core->population().searches())
    summaries.push_back(core->summary(search.id));
  std::erase_if(summaries, [&](const Record<Summary>& summary) {
    return !watched.empty() && std::ranges::count(watched, summary->getSearch()) == 0;
  });
  progress_.update(summaries);
}

void Service::publish_metrics(StatusServer& server, bool is_resident) {
  const Core* core = broker_.core();
  server.report(core != nullptr);
  if (now() < next_published_) return;
  next_published_ = now() + kDisplayInterval;
  if (core != nullptr) {
    MetricsPage page;
    core->measure(page, now());
    core_metrics_ = page.text();
    next_published_ += kMetricsIntervalPerSearch * core->population().searches().size();
  }
  MetricsPage store;
  store.add("resident", "1 for a broker that outlives its searches.", is_resident ? 1 : 0);
  broker_.measure_store(store);
  server.publish(store.text() + core_metrics_);
}

void Service::keep_files() {
  for (const Search& search : broker_.core()->population().searches()) {
    keep_champion(search);
    keep_skills(search);
  }
}

fs::path Service::champion_stem(SearchId id) const {
  const auto stem_of = [](const Search& each) {
    return safe_file_name(view(each.task->getName()));
  };
  const auto& searches = broker_.core()->population().searches();
  const std::string stem = stem_of(searches.at(id - 1));
  // The first search of a task has the plain name. One on another device class gets a folder.
  const bool is_first = std::ranges::find(searches, stem, stem_of)->id == id;
  const fs::path best = folder_ / "best";
  return is_first ? best / stem : best / safe_file_name(searches[id - 1].device_class) / stem;
}

fs::path Service::champion_file(SearchId id) const {
  const Search& search = broker_.core()->population().search(id);
  return search.champion() == nullptr
             ? fs::path{}
             : place_of(champion_stem(id), *search.family_of(search.champion()->id()).kernel);
}

void Service::keep_skills(const Search& search) {
  const auto [entry, is_first] = harvests_.try_emplace(search.id);
  const std::pair news{search.conclusions.size() + search.duels.size() + search.steers,
                       kept_[search.id]};
  if (std::exchange(entry->second.news, news) == news && !is_first) return;
  const fs::path folder = learned_folder(settings_->getSkills());
  if (folder.empty()) return;

  Genomes genomes{search};
  const std::vector<Record<Skill>> found = harvest(search, genomes);
  const std::vector<Record<Skill>> before = std::exchange(entry->second.skills, found);
  // Only changes are written, since the user may have deleted or edited the rest.
  if (is_first) return;
  try {
    for (const Record<Skill>& skill : before) {
      const auto is_same = [&](const Record<Skill>& each) {
        return each->getName() == skill->getName();
      };
      if (is_candidate(*skill) && std::ranges::none_of(found, is_same))
        fs::remove(file_of(folder, *skill));
    }
    for (const Record<Skill>& skill : found) {
      if (std::ranges::count(before, skill) == 0) merge_skill(folder, *skill);
    }
  } catch (const std::exception& error) {
    note("{}. `cultivar skills export DIR --from {}` writes what was learned", error.what(),
         folder_.string());
  }
}

void Service::keep_champion(const Search& search) {
  if (search.plan->getLearns()) return;
  const VariantId champion = search.champion() != nullptr ? search.champion()->id() : kNoVariant;
  // One that is being judged again stays where it is meanwhile.
  if (kept_[search.id] == champion || search.is_revising() || now() < retry_at_) return;
  try {
    const fs::path file = champion_file(search.id);
    if (champion != kNoVariant) save_kernel(file, *Genomes{search}.kernel_of(champion));
    // An earlier one may have been in another language, or a folder.
    for (const VariantId earlier : search.champions) {
      const fs::path stale = place_of(champion_stem(search.id), *search.family_of(earlier).kernel);
      if (stale != file) fs::remove_all(stale);
    }
    kept_[search.id] = champion;
  } catch (const std::exception& error) {
    retry_at_ = now() + kRetryPause;
    note("{}. `cultivar show {} --source` prints the champion", error.what(), champion);
  }
}

}  // namespace cultivar
