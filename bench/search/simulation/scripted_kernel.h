#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/task.capnp.h"

namespace cultivar {

/// One launch of a scripted kernel.
struct ScriptedStage {
  unsigned design = 0;
  std::uint64_t steps = 0;  ///< A bit for each of the design's steps that it has.
  double overhead = 1;      ///< A factor on its time, from poor code and from ideas that did harm.
  bool has_bug = false;
  unsigned revision = 0;  ///< It makes each reply's source a new one.
};

/// What a scripted model writes and a scripted device times. Only its source passes between them.
struct ScriptedKernel {
  Language language = Language::CUDA;
  std::vector<ScriptedStage> stages;

  static ScriptedKernel read(Kernel::Reader kernel);
  /// Each stage is a function, whose body is a region that can be infilled.
  [[nodiscard]] std::string source() const;
  [[nodiscard]] std::string body_of(unsigned stage) const;
  [[nodiscard]] static unsigned stage_at(unsigned line);
  [[nodiscard]] bool has_bug() const;
};

}  // namespace cultivar
