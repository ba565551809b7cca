#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace cultivar {

constexpr const char* kDefaultBroker = "tcp://127.0.0.1:7470";

enum ExitCode { kDone = 0, kKernelFailed = 1, kBadInput = 2, kMachineryFailed = 3 };

/// The command line as it was typed. Each command reads the fields that it has flags for.
struct Options {
  ExitCode (*command)(const Options&) = nullptr;

  std::vector<std::string> tasks;
  std::string task;
  std::string path;  ///< A kernel, a new task's folder or a key's file.
  std::string variant;
  std::string action;  ///< How to steer, and with what.
  std::string subject;

  std::vector<std::string> starts;
  std::vector<std::string> models;
  std::string target;
  std::string device;
  std::string architecture;
  std::string name;
  std::string time;
  std::uint64_t candidates = 0;
  double usd = 0;
  double usd_per_task = 0;
  std::string priority;
  std::string rules;
  double least_speedup = 1;
  std::string from;
  std::string output;

  std::string format;
  std::string harness;
  std::string leaderboard;
  std::string gpu;
  std::string wait = "30m";
  std::string baselines;
  std::string interval;

  std::string dir = "cultivar-run";
  std::string broker;
  std::string redis;
  std::string listen;
  std::string key;
  std::string metrics;

  std::string config;
  std::vector<std::string> overrides;

  bool json = false;
  bool csv = false;
  bool suite = false;
  bool verify = false;
  bool submit = false;
  bool publish = false;
  bool no_sandbox = false;
  bool no_device = false;
  bool no_probe = false;
  bool build_only = false;
  bool source = false;
  bool transcript = false;
  bool attempt = false;
  bool learned = false;
  bool learns = false;
  bool adds = false;
  bool workers = false;
  bool watch = false;
  bool verbose = false;
};

/// Empty once it has printed the help, the version or completions. Throws InputError.
std::optional<Options> parse_arguments(int count, char** arguments);

}  // namespace cultivar
