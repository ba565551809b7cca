#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "support/clock.h"

namespace cultivar {

/// One part of the judge's work on a job, for as long as this object lives. The judge's one
/// working thread only.
class Stage {
 public:
  /// "auditing", for example. It may lie within other stages.
  explicit Stage(std::string_view name);
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  ~Stage();

  /// By path, such as "auditing/calling", the time in each stage less that in those within it.
  /// It counts from the last such call.
  static std::map<std::string, Seconds> take_times();

  /// Has `listener` told of each stage that begins outside any other. It may be empty.
  static void announce_to(std::function<void(std::string_view name)> listener);

 private:
  std::size_t outer_length_;
};

/// The stage in which the judge waits for a runner to start or load.
inline constexpr std::string_view kAwaitingRunners = "awaiting runners";

}  // namespace cultivar
