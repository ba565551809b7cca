#include "fitness/runner/stopwatch.h"

#include <algorithm>
#include <map>
#include <optional>
#include <thread>

#include "fitness/neuron/runtime.h"
#include "tasks/field.h"

namespace cultivar {
namespace {

constexpr int kNoFramework = 1;
/// The driver takes a moment to get a core back from a runner that was killed.
constexpr std::array kPausesBeforeClaiming{Seconds{0}, Seconds{0.2}, Seconds{0.8}, Seconds{3}};

/// The JSON of the events since it was last asked for.
std::string take_trace() {
  char* buffer = nullptr;
  std::size_t size = 0;
  neuron::require("nrt_sys_trace_fetch_events", &buffer, &size, nullptr);
  if (buffer == nullptr) return {};
  std::string json{buffer};
  neuron::call<void>("nrt_sys_trace_buffer_free", buffer);
  return json;
}

/// By the core's own clock. A pair of cores may report one each.
std::optional<Microseconds> longest_execution(const std::string& json) {
  if (json.empty()) return std::nullopt;
  std::map<std::string, std::int64_t> starts;
  std::optional<Microseconds> longest;
  for (const Field& event : Field::parse(json, "its trace").at("events", "[]").items()) {
    const std::optional<Field> type = event.find("event_type");
    if (!type || type->text() != "nc_exec_running") continue;
    const std::string id = event.at("tracking_id", "1").json();
    const std::int64_t time = event.at("data", "{}").at("nc_timestamp_ns", "1").integer();
    const std::string phase = event.at("phase", "start").text();
    if (phase == "start") starts[id] = time;
    if (phase == "stop" && starts.contains(id)) {
      const Microseconds span = std::chrono::nanoseconds{time - starts[id]};
      longest = std::max(longest.value_or(span), span);
    }
  }
  return longest;
}

std::optional<Microseconds> take_execution() {
  try {
    return longest_execution(take_trace());
  } catch (const InputError& error) {
    throw Unavailable{
        "the Neuron Runtime's trace has a form that Cultivar does not know ({}); try "
        "another release of either",
        error.what()};
  }
}

/// Its memory is the host's: a program copies what the core needs.
class NeuronStopwatch final : public Stopwatch {
 public:
  NeuronStopwatch() = default;
  NeuronStopwatch(const NeuronStopwatch&) = delete;
  NeuronStopwatch& operator=(const NeuronStopwatch&) = delete;

  ~NeuronStopwatch() override {
    if (close_ != nullptr) close_();
  }

  void claim() override {
    neuron::Status status = neuron::kSuccess;
    for (const Seconds pause : kPausesBeforeClaiming) {
      std::this_thread::sleep_for(pause);
      status = neuron::call("nrt_init", kNoFramework, "", "");
      if (status == neuron::kSuccess) break;
    }
    if (status != neuron::kSuccess) {
      throw Unavailable{
          "cannot take the NeuronCore (nrt_init gave status {}); end the process that neuron-ls "
          "shows on it, or name free cores in {}",
          status, neuron::kCoresVariable};
    }
    close_ = reinterpret_cast<void (*)()>(neuron::runtime_symbol("nrt_close"));
    void* options = nullptr;
    neuron::require("nrt_sys_trace_config_allocate", &options);
    neuron::require("nrt_sys_trace_start", options);
    neuron::call<void>("nrt_sys_trace_config_free", options);
  }

  /// A core has no cache to flush.
  Lap time(const Invocation& call, bool /*traced*/) override {
    take_trace();
    call();
    if (const std::optional<Microseconds> latency = take_execution()) return {*latency};
    throw Unavailable{
        "the Neuron Runtime's trace shows no nc_exec_running for a call, so it cannot be timed; "
        "upgrade aws-neuronx-runtime-lib"};
  }

  Lap idle() override { return {}; }

 private:
  void (*close_)() = nullptr;  ///< Set once the core is ours.
};

}  // namespace

std::unique_ptr<Stopwatch> open_neuron_stopwatch() { return std::make_unique<NeuronStopwatch>(); }

}  // namespace cultivar
