#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "protocol/task.capnp.h"
#include "support/clock.h"

/// What a user can ask for.
namespace cultivar {

/// Where a run is. A broker goes before a Redis, and a Redis before the folder.
struct Location {
  std::string dir = "cultivar-run";
  std::string broker;
  std::string redis;
  std::string key;  ///< The file of a cluster's key.
};

/// What a broker serves beyond its own folder.
struct Serving {
  std::string listen;
  std::string metrics;
};

/// How this host builds and runs kernels.
struct HostSetup {
  std::vector<std::string> overrides;  ///< Settings, as KEY=VALUE.
  bool no_sandbox = false;
};

/// For all of a command's searches together. Zero is no limit.
struct Budgets {
  Seconds time{};
  std::uint64_t candidates = 0;
  double usd = 0;
  double usd_per_task = 0;
};

struct SearchRequest {
  std::vector<std::string> tasks;
  std::vector<std::string> starts;
  std::vector<std::string> models;
  std::optional<Target> target;
  std::string device;  ///< Classes, with commas between them.
  std::string from;    ///< An earlier run's folder.
  Budgets budgets;
  bool learns = false;
};

struct ExportRequest {
  std::string format;
  std::string output;
  std::string harness;
  std::string leaderboard;
  std::string gpu;
  Seconds wait{1800};
  bool verify = false;
  bool submit = false;
  bool publish = false;
};

}  // namespace cultivar
