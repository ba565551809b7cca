#include "tests/cli/product.h"

#include <csignal>
#include <fstream>
#include <thread>

#include "support/installation.h"
#include "support/text.h"
#include "tests/tasks/sample_task.h"

namespace cultivar {

std::vector<Json> Ended::lines() const {
  std::vector<Json> parsed;
  for (const std::string_view line : split(out, '\n')) {
    if (!line.empty()) parsed.push_back(Json::parse(line));
  }
  return parsed;
}

std::string Running::await_line(std::string_view words) {
  std::string log;
  eventually([&] {
    const bool ended = process_.wait(Seconds{0}).has_value();
    log = process_.output();
    return ended || log.find(words) != std::string::npos;
  });
  if (log.find(words) == std::string::npos)
    throw Error{"'{}' never came. Stderr was:\n{}", words, log};
  log.erase(0, log.find(words) + words.size());
  return log.substr(0, log.find('\n'));
}

void Running::stop_judges() const {
  for (const auto& thread : fs::directory_iterator{fmt::format("/proc/{}/task", pid())}) {
    std::ifstream children{thread.path() / "children"};
    for (pid_t child = 0; children >> child;) {
      std::string name;
      std::ifstream{fmt::format("/proc/{}/comm", child)} >> name;
      if (name == "cultivar-judge") kill(child, SIGSTOP);
    }
  }
}

Ended Running::wait(Seconds patience) {
  const std::optional<Exit> exit = process_.wait(patience);
  if (!exit) throw Error{"the command never ended. Stderr was:\n{}", process_.output()};
  return {exit->code, read_file(out_), process_.output()};
}

Product::Product() {
  write("task/definition.json", R"({"name": "scale", "axes": {"n": {"type": "var"}},
    "inputs": {"x": {"shape": ["n"], "dtype": "float32"}, "gain": {"shape": null, "dtype": "float32"}},
    "outputs": {"y": {"shape": ["n"], "dtype": "float32"}}})");
  write(
      "task/workload.jsonl",
      R"({"uuid": "w", "axes": {"n": 1000}, "inputs": {"gain": {"type": "scalar", "value": 1.5}}})");
  write("task/reference.cpp", kSampleReference);
}

std::unique_ptr<Running> Product::start(const Arguments& arguments) {
  const fs::path out = path(fmt::format("stdout-{}", ++commands_));
  Command command{.arguments = {"/bin/sh", "-c", R"(exec "$@" >"$0")", out,
                                installation_root() / "bin/cultivar"},
                  .environment = inherited({"PATH"}),
                  .folder = path(folder_of_commands_)};
  command.arguments.insert(command.arguments.end(), arguments.begin(), arguments.end());
  // What a killed command leaves behind goes with the folder.
  command.environment.push_back("TMPDIR=" + folder_.path().string());
  command.environment.push_back("HOME=" + folder_.path().string());
  // The shell takes the last of two values.
  command.environment.insert(command.environment.end(), environment_.begin(), environment_.end());
  return std::make_unique<Running>(command, out);
}

void Product::write(const std::string& name, std::string_view content) const {
  write_file(path(name), content);
}

std::vector<Json> Product::variants_with(const char* field, const Json& value, Arguments where) {
  where.insert(where.begin(), {"variants", "--json"});
  std::vector<Json> variants = cultivar(where).lines();
  std::erase_if(variants, [&](const Json& variant) { return variant.at(field) != value; });
  return variants;
}

std::string napping_kernel(const std::string& naps) {
  const std::string written = naps.substr(0, naps.find(' '));
  return fmt::format(R"(#include <stdint.h>
#include <unistd.h>
constexpr int kNap = {};{}
extern "C" void run(const float* x, float gain, float* y, int64_t n) {{
  if (kNap > 0) usleep(kNap);
  for (int64_t i = 0; i < n; ++i) y[i] = gain * x[i];
}}
)",
                     written, written == naps ? "" : "  // knob: " + naps);
}

bool eventually(const std::function<bool()>& condition) {
  for (const Instant deadline = now() + Seconds{240}; now() < deadline;) {
    if (condition()) return true;
    std::this_thread::sleep_for(Seconds{0.05});
  }
  return false;
}

}  // namespace cultivar
