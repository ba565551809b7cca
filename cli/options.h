#pragma once

#include <cmath>
#include <optional>
#include <string>

#include "app/requests.h"

namespace cultivar {

enum ExitCode { kDone = 0, kKernelFailed = 1, kBadInput = 2, kMachineryFailed = 3 };

/// The command line. Each command reads the fields that it has flags for.
struct Options {
  ExitCode (*command)(const Options&) = nullptr;

  Location location;
  Serving serving;
  HostSetup host;
  SearchRequest search;
  ExportRequest exporting;

  std::string task;
  std::string path;  ///< A kernel, a new task's folder or a key's file.
  std::string variant;
  std::string action;  ///< How to steer, and with what.
  std::string subject;
  std::string architecture;
  std::string name;
  std::string output;
  std::string baselines;
  std::string interval;
  std::string idea;
  double least_speedup = 1;
  double usd = NAN;  ///< What a session has cost.

  /// These three join the host's overrides once all flags are read.
  std::string config;
  std::string priority;
  std::string rules;

  bool json = false;
  bool csv = false;
  bool suite = false;
  bool no_device = false;
  bool no_probe = false;
  bool build_only = false;
  bool source = false;
  bool transcript = false;
  bool attempt = false;
  bool learned = false;
  bool adds = false;
  bool workers = false;
  bool watch = false;
  bool verbose = false;
};

/// Empty once it has printed the help, the version or completions. Throws InputError.
std::optional<Options> parse_arguments(int count, char** arguments);

}  // namespace cultivar
