#include "app/agent_confinement.h"

#include <algorithm>

#include "app/host.h"
#include "app/location.h"
#include "fitness/confinement.h"
#include "protocol/fields.h"
#include "support/installation.h"

namespace cultivar {
namespace {

bool lies_within(const fs::path& path, const fs::path& folder) {
  const fs::path way =
      fs::weakly_canonical(fs::absolute(path)).lexically_relative(fs::weakly_canonical(folder));
  return !way.empty() && *way.begin() != "..";
}

}  // namespace

void check_agents_confined(const std::vector<std::string>& models, const Location& location,
                           const HostSetup& host) {
  const auto runs_here = [](const std::string& spec) {
    return is_agent(model_name(spec)) && model_name(spec) != kTravellingAgent;
  };
  if (host.no_sandbox || std::ranges::none_of(models, runs_here)) return;
  if (const auto redis = redis_of(location);
      redis && redis->socket.empty() && redis->password.empty()) {
    throw InputError{
        "an agent has the network, and so could write to {}; give that Redis a password, in "
        "CULTIVAR_REDIS_PASSWORD",
        redis->describe()};
  }
  const Record<WorkerSettings> settings = worker_settings_of(host);
  const std::vector<std::pair<const char*, fs::path>> secrets{
      {"the store", location.broker.empty() ? fs::path{location.dir} / "store" : fs::path{}},
      {"the cluster's key", location.key},
      {"your own key", data_folder().empty() ? fs::path{} : data_folder() / "key"},
      {"the stored inputs", cache_folder(view(settings->getCache())) / "builds"},
      {"the judge's temporary files", fs::temp_directory_path()}};
  std::vector<fs::path> shown = folders_in(settings->getReadable());
  shown.emplace_back("/usr");
  for (const fs::path& folder : shown) {
    for (const auto& [what, place] : secrets) {
      if (place.empty() || !lies_within(place, folder)) continue;
      throw InputError{"an agent may read {}, and that holds {}, at {}; {}", folder.string(), what,
                       place.string(),
                       folder == "/usr" ? "keep that elsewhere"
                                        : "name only the folders that it needs in worker.readable"};
    }
  }
}

}  // namespace cultivar
