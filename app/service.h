#pragma once

#include <map>
#include <optional>
#include <vector>

#include "app/location.h"
#include "app/requests.h"
#include "broker/broker.h"
#include "broker/client.h"
#include "monitoring/progress.h"
#include "monitoring/status_server.h"

namespace cultivar {

/// A broker with what its user sees of it: progress, metrics, and each champion and skill as a
/// file.
class Service {
 public:
  Service(const Location& location, const HostSetup& host, const Serving& serving = {});

  [[nodiscard]] Broker& broker() { return broker_; }

  /// Where this user's processes on this host can reach the broker, with no key.
  [[nodiscard]] const Endpoint& local() const { return local_; }

  /// One step of the broker's. Progress covers the `watched` searches or, with none, all.
  void step(const std::vector<SearchId>& watched, bool has_stuck_judge = false);

  /// Brings the files of champions and skills up to date.
  void keep_files();

  /// Where the search's champion is kept: a file, or a folder if it has several. Empty if there is
  /// none, or if one more try cannot write it.
  [[nodiscard]] fs::path champion_file(SearchId id);

  /// Where the skills that the search learns are written.
  [[nodiscard]] fs::path skills_folder(SearchId id) const;

 private:
  struct Harvest {
    std::pair<std::size_t, VariantId> news;  ///< Differs whenever the skills may.
    std::vector<Record<Skill>> skills;
  };

  /// What best/ holds of one search.
  struct Kept {
    std::optional<VariantId> champion;  ///< The last that was to be written.
    bool is_written = false;
    fs::path file;  ///< Empty until a champion is written.
    Instant retry_at;
  };

  [[nodiscard]] fs::path champion_stem(SearchId id) const;
  [[nodiscard]] fs::path place_of(const Search& search, VariantId variant) const;
  void remove_champions(const Search& search, const fs::path& spared) const;
  void publish_metrics(StatusServer& server, bool is_resident);
  void forget_removed();
  void keep_champion(const Search& search);
  void keep_skills(const Search& search);

  fs::path folder_;
  Record<Settings> settings_;
  TempDir sockets_ = TempDir::for_sockets();
  Broker broker_;
  Endpoint local_;
  std::optional<StatusServer> metrics_;
  std::string core_metrics_;  ///< As of the last time that the store had all that the core knew.
  Instant next_published_;
  Progress progress_;
  std::map<SearchId, Kept> kept_;
  std::map<SearchId, Harvest> harvests_;
  Instant next_shown_;
};

/// Calls `send(broker, request)` for each request, with the BrokerClient of the running broker or,
/// if there is none, the Core of one that lasts just that long.
template <typename Request, typename Send>
void send_each(const Location& location, const HostSetup& host,
               const std::vector<Record<Request>>& requests, const Send& send) {
  if (const auto address = running_broker(location)) {
    BrokerClient broker{*address};
    for (const Record<Request>& each : requests) send(broker, *each);
    return;
  }
  Service service{location, host};
  for (const Record<Request>& each : requests)
    service.broker().change([&](Core& core) { send(core, *each); });
  service.keep_files();
}

}  // namespace cultivar
