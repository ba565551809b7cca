#pragma once

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include <string>

#include "cli/options.h"
#include "protocol/names.h"
#include "support/error.h"
#include "support/text.h"

namespace cultivar {

/// One command's flags. Each function adds a group that several commands share.
class Flags {
 public:
  Flags(CLI::App& app, Options& options) : app_{app}, options_{options} {}

  /// Adds a command under this one.
  Flags sub(const char* name, ExitCode (*command)(const Options&), const char* purpose,
            const char* example) {
    CLI::App& added = *app_.add_subcommand(name, purpose);
    const std::string parent = app_.get_parent() != nullptr ? app_.get_name() + " " : "";
    added.require_subcommand(0, 1);
    added.footer(fmt::format("Example:\n  cultivar {}{} {}", parent, name, example));
    // A subcommand's callback runs before its parent's.
    added.callback([&options = options_, command] {
      if (options.command == nullptr) options.command = command;
    });
    return {added, options_};
  }

  /// `value` is a variable to set, or a function that reads the text.
  template <typename Value>
  CLI::Option* add(const char* name, Value&& value, const char* type, const char* help) {
    CLI::Option* option = nullptr;
    if constexpr (std::invocable<Value, const std::string&>) {
      option = app_.add_option_function<std::string>(name, value, help)->type_name(type);
    } else {
      option = app_.add_option(name, value, help)->type_name(type);
    }
    // A flag that may be repeated still takes one value each time, and leaves the tasks alone.
    if (name[0] == '-') {
      option->allow_extra_args(false);
      if (option->get_expected_max() == 1) option->take_last();
    }
    return option;
  }

  /// A positional argument that must be given.
  template <typename Value>
  void argument(const char* name, Value& value, const char* help) {
    add(name, value, "", help)->required();
  }

  CLI::Option* flag(const char* name, bool& value, const char* help) {
    return app_.add_flag(name, value, help);
  }

  void json() { flag("--json", options_.json, "Print the result as JSON"); }

  void target() {
    const auto read = [&search = options_.search](const std::string& text) {
      search.target = parse_enum<Target>(text, "target");
    };
    add("--target", read, "cpu|cuda|neuron",
        "Default: what the task's files are written for, or the best device here");
  }

  void key() {
    add("--key", options_.location.key, "FILE", "The cluster's key, from `cultivar keygen`");
  }

  void settings() {
    add("--config", options_.config, "FILE", "Settings, in YAML");
    add("--set", options_.host.overrides, "KEY=VALUE",
        "One setting, such as search.islands=2; may be repeated");
  }

  /// For a command that builds or runs kernels on this host.
  void host() {
    settings();
    flag("--no-sandbox", options_.host.no_sandbox, "Compile and run generated code unconfined");
  }

  void harness(const char* asked_for_by) {
    add("--harness", options_.exporting.harness, "DIR",
        "That benchmark's checkout, unless it is installed")
        ->needs(asked_for_by);
  }

  void model() {
    add("--model", options_.search.models, "SPEC",
        "openai:NAME, responses:NAME, anthropic:NAME or fim:NAME, each with an optional @URL; "
        "local:FILE.gguf; 'command:PROGRAM ...'; exchange:DIR; mcp; or, for sessions, "
        "'agent:PROGRAM ...' or agent:exchange:DIR. May be repeated");
  }

  void budgets() {
    const auto read = [&time = options_.search.budgets.time](const std::string& text) {
      time = parse_duration(text);
      if (time == Seconds{0})
        throw InputError{"--time {} leaves no time to search; give more, like 90s", text};
    };
    add("--time", read, "DURATION", "Deadline for all tasks, such as 90s or 8h");
    add("--candidates", options_.search.budgets.candidates, "N", "Candidate budget")
        ->check(positive());
    auto* in_all = add("--usd", options_.search.budgets.usd, "N",
                       "The most that models may cost, for all tasks together");
    in_all->check(positive());
    add("--usd-per-task", options_.search.budgets.usd_per_task, "N",
        "The same, as so much for each task; the tasks pool it")
        ->check(positive())
        ->excludes(in_all);
  }

  void priority() {
    add("--priority", options_.priority, "X",
        "Its share of the devices, against others' (default: 1)")
        ->check(positive());
  }

  void rules() {
    add("--rules", options_.rules, "strict|sol-execbench|kernelbench|gpu-mode",
        "Judge by a leaderboard's own precision, inputs and timing (default: strict)");
  }

  void search() {
    budgets();
    priority();
    rules();
    add("--start", options_.search.starts, "FILE",
        "A starting kernel, or a benchmark's solution; may be repeated");
    add("--from", options_.search.from, "DIR", "Start from an earlier run's elite and conclusions");
    model();
    target();
  }

  void task() {
    add("--task", options_.task, "NAME", "Only this task's search, by its name or number");
  }

  void store() {
    add("--dir", options_.location.dir, "DIR", "The run's folder (default: cultivar-run)");
    add("--redis", options_.location.redis, "URL", "A Redis to use in place of the folder's own");
  }

  void serving() {
    store();
    add("--listen", options_.serving.listen, "tcp://HOST:PORT",
        "Where workers and commands can reach the broker");
    key();
    metrics();
  }

  void metrics() {
    add("--metrics", options_.serving.metrics, "HOST:PORT", "Serve /metrics, /healthz and /readyz");
  }

  void controlling() {
    task();
    store();
    broker("A running broker, in place of the folder's");
    json();
  }

  void broker(const char* help) {
    add("--broker", options_.location.broker, "tcp://HOST:PORT", help);
    key();
  }

  void reading() {
    store();
    broker("Read from a running broker");
    json();
  }

  void reading_by_task() {
    task();
    reading();
  }

  void suite() {
    flag("--suite", options_.suite,
         "Print only a table of the tasks, with fast_p and the mean speed-up");
    flag("--csv", options_.csv, "Print that table as CSV")->excludes("--json");
    add("--baselines", options_.baselines, "PATH",
        "SOL-ExecBench's baseline times, to add the SOL score to that table");
  }

 private:
  static CLI::Validator positive() {
    return {[](const std::string& text) {
              return parse_number(text).value_or(0) > 0
                         ? ""
                         : fmt::format("'{}' is not a number above 0", text);
            },
            ""};
  }

  CLI::App& app_;
  Options& options_;
};

}  // namespace cultivar
