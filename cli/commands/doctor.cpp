#include <array>
#include <map>

#include "app/host.h"
#include "app/host_checks.h"
#include "app/location.h"
#include "broker/client.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "protocol/fields.h"
#include "protocol/model_facts.h"
#include "protocol/names.h"
#include "support/text.h"

namespace cultivar {
namespace {

using Status = DoctorReport::Status;

constexpr std::array kUntried{
    "Trainium is untried on real hardware.",
    "B200 kernels are compiled for, but have never been run on one.",
};

/// Reading from here costs a broker nothing.
constexpr std::uint64_t kPastAnyLog = std::uint64_t{1} << 48;

std::string check_key(const fs::path& file) {
  read_key(file);
  const fs::perms shared =
      fs::status(file).permissions() & (fs::perms::group_all | fs::perms::others_all);
  if (shared == fs::perms::none) return file.string() + " is its owner's alone";
  throw Shortcoming{
      "other users have access to {0}, and whoever holds it can run code on the workers; chmod 600 "
      "{0}",
      file.string()};
}

/// What INFO and CONFIG GET tell. An ACL, or a hosted service, may deny either.
std::map<std::string, std::string> facts_about(Redis& redis) {
  std::map<std::string, std::string> facts;
  const auto ask = [&](const std::vector<std::string_view>& command) {
    try {
      return redis.command(command);
    } catch (const Unavailable&) {
      return std::vector<std::string>{};
    }
  };
  const std::string info = join(ask({"INFO"}), "\n");
  for (const std::string_view line : split(info, '\n')) {
    if (const auto parts = split(trim(line), ':'); parts.size() == 2)
      facts.emplace(parts[0], parts[1]);
  }
  if (facts.contains("aof_enabled"))
    facts["appendonly"] = facts["aof_enabled"] == "1" ? "yes" : "no";
  facts["maxmemory-policy"] = facts["maxmemory_policy"];
  for (const char* name : {"appendonly", "appendfsync", "maxmemory-policy"}) {
    if (const auto reply = ask({"CONFIG", "GET", name}); reply.size() == 2) facts[name] = reply[1];
  }
  return facts;
}

void check_redis(DoctorReport& doctor_report, const RedisAddress& address) {
  std::map<std::string, std::string> facts;
  const bool answers = doctor_report.check("redis", Status::FAILED, [&] {
    Redis redis{address};
    redis.command({"PING"});
    facts = facts_about(redis);
    if (facts["role"] == "slave")
      throw Unavailable{"{} is a replica; name its primary", address.describe()};
    return address.describe() + " answers";
  });
  if (!answers) return;
  const auto require = [&](const std::string& name, const char* wanted, Status otherwise,
                           const char* risk) {
    doctor_report.check("redis " + name, otherwise, [&] {
      const std::string& value = facts[name];
      if (value == wanted) return value;
      if (value.empty())
        throw Shortcoming{"this user may not read it; have its owner check that it is {}", wanted};
      throw Unavailable{"it is {}, so {}; set it to {}", value, risk, wanted};
    });
  };
  require("appendonly", "yes", Status::FAILED, "a restart loses searches");
  require("appendfsync", "always", Status::WARNING, "a power cut can lose acknowledged results");
  require("maxmemory-policy", "noeviction",
          facts["maxmemory-policy"].starts_with("allkeys") ? Status::FAILED : Status::WARNING,
          "keys may be dropped when memory runs short");
}

void check_broker(DoctorReport& doctor_report, const Options& options) {
  doctor_report.check("broker", Status::FAILED, [&] {
    BrokerClient{endpoint_of(options.location, options.location.broker)}.entries(kPastAnyLog);
    return options.location.broker + " answers";
  });
}

void check_model(DoctorReport& doctor_report, const std::string& spec, const HostSetup& host) {
  const std::string name = model_name(spec);
  doctor_report.check("model", Status::FAILED, [&] {
    if (name == kMcpModel) return name + " comes from `cultivar mcp`, so there is nothing to reach";
    workers_with_models(host, {spec});
    return name + " can be reached";
  });
}

std::string text_of(Diagnosis::Reader diagnosis) {
  std::string text;
  for (const Diagnosis::Check::Reader check : diagnosis.getChecks()) {
    constexpr std::string_view kLine = "{:<8} {:<22} {}\n";
    text += fmt::format(kLine, name_of(check.getStatus()), check.getSubject(), check.getDetail());
    if (check.hasRemedy() && check.getStatus() != Status::ABSENT)
      text += fmt::format(kLine, "", "", "Remedy: " + str(check.getRemedy()));
  }
  return fmt::format("{}\n{}\nThis host {} work on the {} target.\n", text,
                     join(to_strings(diagnosis.getUntried()), "\n"),
                     diagnosis.getReady() ? "can" : "cannot yet", name_of(diagnosis.getTarget()));
}

}  // namespace

ExitCode command::doctor(const Options& options) {
  // A mistake in the flags is no finding about the host, and is told before any wait.
  const std::optional<RedisAddress> redis = redis_of(options.location);
  for (const std::string& spec : options.search.models) model_name(spec);

  DoctorReport doctor_report;
  const Target target = check_host(doctor_report, options.host, options.search.target,
                                   !redis && options.location.broker.empty());
  if (!options.location.key.empty())
    doctor_report.check("key", Status::FAILED, [&] { return check_key(options.location.key); });
  if (!options.location.broker.empty()) check_broker(doctor_report, options);
  if (redis) check_redis(doctor_report, *redis);
  for (const std::string& spec : options.search.models)
    check_model(doctor_report, spec, options.host);

  const auto diagnosis = Record<Diagnosis>::build([&](Diagnosis::Builder found) {
    found.setReady(doctor_report.ready());
    found.setTarget(target);
    fill(found.initChecks(doctor_report.checks().size()), doctor_report.checks());
    fill(found.initUntried(kUntried.size()), kUntried);
  });
  print(options.json ? to_json(diagnosis) + "\n" : text_of(*diagnosis));
  return doctor_report.ready() ? kDone : kMachineryFailed;
}

}  // namespace cultivar
