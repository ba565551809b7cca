#include "app/service.h"

#include <algorithm>

#include "app/host.h"
#include "app/location.h"
#include "monitoring/metrics.h"
#include "mutators/skills/file.h"
#include "mutators/skills/folders.h"
#include "protocol/fields.h"
#include "search/harvest.h"
#include "support/installation.h"
#include "support/log.h"
#include "support/private_folder.h"
#include "tasks/kernel/language.h"

namespace cultivar {
namespace {

constexpr Seconds kDisplayInterval{0.25};
constexpr Seconds kRetryPause{1};
constexpr Seconds kDisplayIntervalPerSearch{0.005};
constexpr Seconds kMetricsIntervalPerSearch{0.025};

constexpr const char* kBest = "best";
constexpr const char* kLearned = "learned";

fs::path private_run_folder(const Location& location) {
  fs::path folder = location.dir;
  // This refuses another user's folder in plain words.
  PrivateRedis::holds_run(folder);
  // With another Redis, the folder is not needed until there is something to keep in it.
  if (location.redis.empty() || fs::exists(folder))
    make_private_parts(folder, {"store", kBest, kLearned, address_file({}).native()});
  // Other runs' skills may be lying open there. A home that is read-only must not stop this run.
  if (std::error_code ignored; !data_folder().empty())
    fs::permissions(data_folder(), fs::perms::group_all | fs::perms::others_all,
                    fs::perm_options::remove, ignored);
  return folder;
}

/// So that a full disk does not cost a file that is right.
bool is_saved(const fs::path& file, Kernel::Reader kernel) {
  return is_one_file(kernel) && read_made_file(file) == source_of(kernel);
}

}  // namespace

Service::Service(const Location& location, const HostSetup& host, const Serving& serving)
    : folder_{private_run_folder(location)},
      settings_{settings_of(host)},
      broker_{folder_, redis_of(location), settings_->getBroker()},
      local_{broker_.listen({"ipc://" + (sockets_.path() / "broker").string()})} {
  if (location.redis.empty())
    write_file(address_file(folder_), local_.address + "\n",
               fs::perms::owner_read | fs::perms::owner_write);
  keep_files();
  if (!serving.listen.empty())
    note("listening on {}", broker_.listen(endpoint_of(location, serving.listen)));
  if (!serving.metrics.empty()) {
    note("metrics at {}", metrics_.emplace(serving.metrics, !location.key.empty()).url());
  }
}

void Service::step(const std::vector<SearchId>& watched, bool has_stuck_judge) {
  broker_.step();
  const Core* core = broker_.core();
  if (metrics_) {
    metrics_->report(core != nullptr, has_stuck_judge);
    publish_metrics(*metrics_, watched.empty());
  }
  if (core == nullptr) return;
  keep_files();
  if (now() < next_shown_) return;
  next_shown_ = now() + std::max(kDisplayInterval, kDisplayIntervalPerSearch *
                                                       core->population().all_searches().size());

  std::vector<Record<Summary>> summaries;
  for (const Search& search : core->population().searches()) {
    if (watched.empty() || std::ranges::count(watched, search.id) > 0)
      summaries.push_back(core->summary(search.id));
  }
  progress_.update(summaries);
}

void Service::publish_metrics(StatusServer& server, bool is_resident) {
  const Core* core = broker_.core();
  if (now() < next_published_) return;
  next_published_ = now() + kDisplayInterval;
  if (core != nullptr) {
    MetricsPage page;
    core->measure(page, now());
    core_metrics_ = page.text();
    next_published_ += kMetricsIntervalPerSearch * core->population().all_searches().size();
  }
  MetricsPage store;
  store.add("resident", "1 for a broker that outlives its searches.", is_resident ? 1 : 0);
  broker_.measure_store(store);
  server.publish(store.text() + core_metrics_);
}

void Service::keep_files() {
  const Population& population = broker_.core()->population();
  const auto is_removed = [&](const auto& each) {
    return population.search(each.first).is_removed;
  };
  if (std::ranges::any_of(kept_, is_removed)) forget_removed();
  for (const Search& search : population.searches()) {
    keep_champion(search);
    keep_skills(search);
  }
}

/// The next search of the same task takes over the plain name.
void Service::forget_removed() {
  const Population& population = broker_.core()->population();
  for (const auto& [id, kept] : std::exchange(kept_, {})) {
    const Search& search = population.search(id);
    if (search.is_removed) harvests_.erase(id);
    if (kept.file.empty()) continue;
    std::error_code ignored;
    if (search.is_removed || (kept.champion && place_of(search, *kept.champion) != kept.file))
      fs::remove_all(kept.file, ignored);
  }
}

fs::path Service::champion_stem(SearchId id) const {
  const auto stem_of = [](const Search& each) {
    return safe_file_name(view(each.task->getName()));
  };
  const Population& population = broker_.core()->population();
  const Search& search = population.search(id);
  const std::string stem = stem_of(search);
  // The first search of a task has the plain name. One on another device class gets a folder.
  auto searches = population.searches();
  const bool is_first = std::ranges::find(searches, stem, stem_of)->id == id;
  const fs::path best = folder_ / kBest;
  return is_first ? best / stem : best / safe_file_name(search.device_class) / stem;
}

fs::path Service::place_of(const Search& search, VariantId variant) const {
  const Kernel::Reader kernel = *search.family_of(variant).kernel;
  return champion_stem(search.id) +=
         is_one_file(kernel) ? facts_of(kernel.getLanguage()).suffix : ".kernel";
}

fs::path Service::champion_file(SearchId id) {
  const Search& search = broker_.core()->population().search(id);
  Kept& kept = kept_[id];
  kept.retry_at = {};
  keep_champion(search);
  return search.champion_id != kNoVariant && kept.champion == search.champion_id ? kept.file
                                                                                 : fs::path{};
}

fs::path Service::skills_folder(SearchId id) const {
  const std::string shared = str(settings_->getSkills().getLearned());
  return shared.empty() ? folder_ / kLearned / champion_stem(id).filename() : fs::path{shared};
}

void Service::keep_skills(const Search& search) {
  const auto [entry, is_first] = harvests_.try_emplace(search.id);
  const std::pair news{search.conclusions.size() + search.duels.size() + search.steers,
                       kept_[search.id].champion.value_or(kNoVariant)};
  if (std::exchange(entry->second.news, news) == news && !is_first) return;
  const fs::path folder = skills_folder(search.id);

  const std::vector<Record<Skill>> found = harvest(search);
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
      if (std::ranges::count(before, skill) > 0) continue;
      // A library that is there already is as open as its owner has made it.
      if (!fs::exists(folder)) make_private_folder(folder);
      merge_skill(folder, *skill);
    }
  } catch (const std::exception& error) {
    note("{}. `cultivar skills export DIR --from {}` writes what was learned", error.what(),
         folder_.string());
  }
}

void Service::remove_champions(const Search& search, const fs::path& spared) const {
  for (const VariantId each : search.champions) {
    const fs::path file = place_of(search, each);
    if (std::error_code error; file != spared && fs::exists(file, error)) fs::remove_all(file);
  }
}

void Service::keep_champion(const Search& search) {
  const VariantId champion = search.champion_id;
  if (search.plan->getLearns()) return;
  Kept& kept = kept_[search.id];
  // One that is being judged again stays where it is meanwhile.
  if (search.is_revising()) {
    if (!kept.champion && !search.champions.empty())
      kept.file = place_of(search, search.champions.back());
    return;
  }
  const bool is_new = kept.champion != champion;
  if (!is_new && (kept.is_written || now() < kept.retry_at)) return;
  kept = {.champion = champion, .retry_at = now() + kRetryPause};
  try {
    const fs::path file = champion == kNoVariant ? fs::path{} : place_of(search, champion);
    if (champion != kNoVariant) {
      const Record<Kernel> kernel = search.kernel_of(champion);
      make_private_folder(folder_ / kBest);
      if (!is_saved(file, *kernel)) save_kernel(file, *kernel);
    }
    // An earlier one may have been in another language, or a folder.
    remove_champions(search, file);
    kept.is_written = true;
    kept.file = file;
    if (!is_new) note("{} is up to date again", (folder_ / kBest).string());
  } catch (const std::exception& error) {
    // No file is better than one that passes for the champion. Removing it needs no room.
    std::string stale;
    try {
      remove_champions(search, {});
    } catch (const fs::filesystem_error& refusal) {
      stale = fmt::format(" {} is out of date, and cannot be removed.", refusal.path1().string());
    }
    if (is_new)
      note("{}.{} `cultivar show {} --source` prints the champion", error.what(), stale, champion);
  }
}

}  // namespace cultivar
