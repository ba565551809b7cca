#include "fitness/build/setting_pairs.h"

#include <algorithm>

#include "fitness/build/shim.h"
#include "support/source/enclosure.h"
#include "tasks/kernel/joining.h"
#include "tasks/kernel/language.h"
#include "tasks/kernel/signature.h"
#include "tasks/repository/bundle.h"
#include "tasks/shapes/workload.h"

namespace cultivar {
namespace {

constexpr int kMostFailedPairs = 3;
constexpr std::size_t kMostPairedBytes = 16 << 10;

}  // namespace

bool gains_by_pairing(Kernel::Reader kernel) {
  return kernel.getLanguage() == Language::CUDA && source_of(kernel).size() <= kMostPairedBytes &&
         !is_bundle(source_of(kernel));
}

Record<Kernel> pair_of(Task::Reader task, Kernel::Reader first, Kernel::Reader second) {
  const TextFiles headers = headers_of(task, first);
  const Enclosure zero = enclose(source_of(first), "setting_0", headers);
  const Enclosure one = enclose(source_of(second), "setting_1", headers);
  const auto entry = [&](const char* function) {
    return dispatching_function(task, Target::CUDA, function,
                                {{kSettingName, "setting_1"}, {"", "setting_0"}});
  };
  return with_source(
      first,
      fmt::format("{}\n{}\n{}\n__attribute__((visibility(\"default\"))) unsigned {};\n{}{}",
                  zero.text, one.text, includes_of(task, Target::CUDA), kSettingName,
                  has_constants(task) && zero.prepares ? entry("prepare") : "", entry("run")));
}

void SettingPairs::add(const std::shared_ptr<Setting>& waiting) {
  const std::scoped_lock lock{mutex_};
  waiting_.push_back(waiting);
}

std::shared_ptr<SettingPairs::Setting> SettingPairs::partner_for(
    const std::shared_ptr<Setting>& own) {
  const std::scoped_lock lock{mutex_};
  if (waiting_.remove(own) == 0) return own;
  const auto failures = failures_.find(own->family);
  if (failures != failures_.end() && failures->second >= kMostFailedPairs) return nullptr;
  const auto found = std::ranges::find_if(waiting_, [&](const auto& other) {
    return other->family == own->family && can_share_a_file(*own->kernel, *other->kernel);
  });
  if (found == waiting_.end()) return nullptr;
  std::shared_ptr<Setting> partner = *found;
  waiting_.erase(found);
  return partner;
}

void SettingPairs::note_outcome(const std::string& family, bool has_compiled) {
  const std::scoped_lock lock{mutex_};
  int& failures = failures_[family];
  failures += has_compiled ? -1 : 1;
  if (failures <= 0) failures_.erase(family);
}

}  // namespace cultivar
