#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "protocol/evaluate.capnp.h"
#include "search/breeding/skill_learning.h"

namespace cultivar {

/// A search is closing once a budget is spent, or it has nothing new to try.
enum class Phase { searching, closing };

/// Kernels to be judged. A job's id follows from what it measures, so no such job needs storing:
/// whatever the log shows to be unmeasured is due again.
struct DeviceWork {
  enum class Start {
    at_once,
    before_all,  ///< Nothing else may start until it is done.
    after_all,   ///< It may start once nothing else is due.
    not_yet,     ///< It is due, and must wait for a job that is out.
  };

  /// Whether it is a first verdict, a title or a profile.
  [[nodiscard]] bool is_urgent() const {
    return !id.empty() && (start == Start::at_once || start == Start::not_yet);
  }

  std::string id;  ///< Empty where the variant is made only as the work starts.
  Purpose purpose = Purpose::SCREEN;
  std::vector<VariantId> contenders;
  Scrutiny scrutiny = Scrutiny::NONE;
  Start start = Start::at_once;
  bool with_compiled = false;  ///< torch.compile is timed too.
  bool with_stalls = false;    ///< A profile samples each line of source.
};

/// A request for a model.
struct ModelWork {
  std::string id;  ///< Of an open question. Empty for a new one, which the rest describes.
  unsigned island = 0;
  const Attempt* repairs = nullptr;
  std::optional<Exercise> exercise;
};

using Work = std::variant<DeviceWork, ModelWork>;

}  // namespace cultivar
