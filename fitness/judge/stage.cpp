#include "fitness/judge/stage.h"

#include <utility>

namespace cultivar {
namespace {

struct StageClock {
  void charge() {
    const Instant time = now();
    if (!path.empty()) times[path] += time - since;
    since = time;
  }

  std::string path;
  Instant since = now();
  std::map<std::string, Seconds> times;
  std::function<void(std::string_view)> listener;
} stage_clock;

}  // namespace

Stage::Stage(std::string_view name) : outer_length_{stage_clock.path.size()} {
  stage_clock.charge();
  if (outer_length_ == 0 && stage_clock.listener) stage_clock.listener(name);
  if (outer_length_ > 0) stage_clock.path += '/';
  stage_clock.path += name;
}

Stage::~Stage() {
  stage_clock.charge();
  stage_clock.path.resize(outer_length_);
}

std::map<std::string, Seconds> Stage::take_times() {
  stage_clock.charge();
  return std::exchange(stage_clock.times, {});
}

void Stage::announce_to(std::function<void(std::string_view)> listener) {
  stage_clock.listener = std::move(listener);
}

}  // namespace cultivar
