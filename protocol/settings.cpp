#include "protocol/settings.h"

#include <capnp/dynamic.h>

#include <algorithm>
#include <cmath>

#include "protocol/fields.h"
#include "protocol/model_facts.h"
#include "protocol/names.h"
#include "protocol/rules.h"
#include "support/text.h"

namespace cultivar {
namespace {

using Field = capnp::StructSchema::Field;

struct Key {
  std::string name;
  Field section;
  Field field;
};

struct Range {
  std::string_view key;
  double low;
  double high;
};

constexpr Range kUsualRange{"", 0, 1e9};
constexpr Range kRanges[] = {
    {"search.islands", 1, 256},
    {"search.attempts_per_island", 1, 256},
    {"search.crossover_rate", 0, 1},
    {"search.infill_rate", 0, 1},
    {"search.tool_turns", 0, 100},
    {"search.priority", 0.001, 1000},
    {"skills.offered", 0, 16},
    {"skills.steps", 1, 100},
    {"judge.calls", 1, 1000},
    {"judge.shapes", 1, 1000},
    {"judge.call_timeout_seconds", 0.01, 1e6},
    {"judge.build_timeout_seconds", 0.01, 1e6},
    {"judge.test_timeout_seconds", 0.01, 1e6},
    {"judge.reference_timeout_seconds", 0.01, 1e6},
    {"model.max_tokens", 1, 1e9},
    {"model.context_tokens", 1, 1e9},
    {"model.timeout_seconds", 0.01, 1e6},
    {"session.seconds", 1, 1e7},
    {"session.tries", 1, 200},
    {"session.usd", 0.01, 1e6},
    {"broker.lease_seconds", 0.5, 1e6},
    {"worker.builders", 0, 1024},
    {"worker.devices", 0, 256},
    {"worker.model_calls", 1, 1024},
    {"worker.memory_gib", 1, 1e6},
    {"worker.cache_gib", 1, 1e6},
};

constexpr std::string_view kCompileModes = "auto off default max-autotune-no-cudagraphs";

std::vector<Key> all_keys() {
  const auto name = [](Field field) { return snake_case(view(field.getProto().getName())); };
  std::vector<Key> keys;
  for (const Field section : capnp::Schema::from<Settings>().getFields()) {
    for (const Field field : section.getType().asStruct().getFields()) {
      if (!field.getType().isList())
        keys.push_back({name(section) + "." + name(field), section, field});
    }
  }
  return keys;
}

double number_for(const Key& key, std::string_view text) {
  const auto* listed = std::ranges::find(kRanges, key.name, &Range::key);
  const Range range = listed == std::end(kRanges) ? kUsualRange : *listed;
  const bool whole = !key.field.getType().isFloat64();
  const std::optional<double> number = parse_number(text);
  if (!number || *number < range.low || *number > range.high ||
      (whole && *number != std::floor(*number))) {
    throw InputError{"{} cannot be '{}'; give a {} from {:.10g} to {:.10g}",
                     key.name,
                     text,
                     whole ? "whole number" : "number",
                     range.low,
                     range.high};
  }
  return *number;
}

void require_one_of(const Key& key, std::string_view value, std::string_view choices) {
  const auto words = split(choices, ' ');
  if (std::ranges::count(words, value) > 0) return;
  throw InputError{"{} cannot be '{}'; {}", key.name, value,
                   suggestion(value, {words.begin(), words.end()})};
}

/// Keeps `model[NAME].KEY=VALUE`, in place of any earlier value of that.
void set_for_model(ModelSettings::Builder settings, std::string_view assignment) {
  constexpr std::string_view kOpening = "model[";
  const std::size_t end = assignment.find("].");
  if (end == std::string_view::npos || end == kOpening.size()) {
    throw InputError{"'{}' is not a setting; write it like model[openai:NAME].max_tokens=8000",
                     assignment};
  }
  const std::string model{assignment.substr(kOpening.size(), end - kOpening.size())};
  const std::string plain = fmt::format("model{}", assignment.substr(end + 1));
  with_overrides({}, {plain});
  const auto key_of = [](std::string_view text) { return trim(text.substr(0, text.find('='))); };
  std::vector<Record<ModelSettings::Own>> all;
  for (const ModelSettings::Own::Reader each : settings.asReader().getOwn()) {
    if (view(each.getModel()) != model || key_of(view(each.getAssignment())) != key_of(plain))
      all.emplace_back(each);
  }
  all.push_back(Record<ModelSettings::Own>::build([&](ModelSettings::Own::Builder own) {
    own.setModel(model);
    own.setAssignment(plain);
  }));
  fill(settings.initOwn(all.size()), all);
}

void apply_override(capnp::DynamicStruct::Builder settings, std::string_view assignment) {
  if (trim(assignment).starts_with("model["))
    return set_for_model(settings.as<Settings>().getModel(), trim(assignment));
  const std::size_t equals = assignment.find('=');
  if (equals == std::string_view::npos) {
    throw InputError{"'{}' is not a setting; write it like search.plateau=3", assignment};
  }
  const std::string_view name = trim(assignment.substr(0, equals));
  const std::string value{trim(assignment.substr(equals + 1))};
  const std::vector<Key> keys = all_keys();
  const auto key = std::ranges::find(keys, name, &Key::name);
  if (key == keys.end()) {
    throw InputError{"there is no setting '{}'; {}", name, suggestion(name, setting_keys())};
  }
  auto section = settings.get(key->section).as<capnp::DynamicStruct>();
  if (key->name == "judge.torch_compile") require_one_of(*key, value, kCompileModes);
  if (key->name == "judge.rules") {
    require_one_of(*key, value,
                   fmt::format("{} {} {} {}", kStrictRules, kSolExecBenchRules, kKernelBenchRules,
                               kGpuModeRules));
  }
  if (key->name == "worker.sandbox") require_one_of(*key, value, "auto bubblewrap landlock");
  if (key->name == "model.prices") prices_in(value);
  if (key->field.getType().isText()) {
    section.set(key->field, value.c_str());
  } else if (key->field.getType().isBool()) {
    require_one_of(*key, lower_case(value), "true false");
    section.set(key->field, lower_case(value) == "true");
  } else {
    section.set(key->field, number_for(*key, value));
  }
}

}  // namespace

Record<Settings> default_settings() {
  // The schema's own defaults are what stored searches began with.
  return Record<Settings>::build([](Settings::Builder settings) {
    SearchSettings::Builder search = settings.initSearch();
    search.setCrossoverRate(0.5);
    search.setInfillRate(0);
    search.setNeighbours(false);
    settings.initJudge().setQueueLaunches(true);
    settings.initModel().setMaxTokens(64'000);
  });
}

Record<Settings> with_overrides(const Record<Settings>& settings,
                                const std::vector<std::string>& overrides) {
  return settings.with([&](Settings::Builder changed) {
    const auto apply_all = [&] {
      for (const std::string& assignment : overrides) apply_override(changed, assignment);
    };
    apply_all();
    const JudgeSettings::Reader judge = changed.asReader().getJudge();
    if (judge.getRules() == settings->getJudge().getRules()) return;
    // Other rules bring their own timing, unless that is given too.
    changed.getJudge().setQueueLaunches(is_strict(judge));
    apply_all();
  });
}

Record<Settings> under_strict_rules(const Record<Settings>& settings) {
  return with_overrides(settings, {fmt::format("judge.rules={}", kStrictRules)});
}

std::vector<std::string> setting_keys() {
  std::vector<std::string> names;
  for (Key& key : all_keys()) names.push_back(std::move(key.name));
  return names;
}

}  // namespace cultivar
