#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/propose.capnp.h"
#include "protocol/record.h"
#include "protocol/task.capnp.h"

namespace cultivar {

/// What a search remembers, as it bears on one job.
struct Experience {
  std::string_view strategy;
  std::set<std::string> spent;             ///< Skills that are in the parent, or were tried on it.
  std::map<std::string, double> bias;      ///< For and against the others.
  std::map<std::string, unsigned> offers;  ///< How many of its prompts have had each.
  std::uint64_t seed = 0;
};

/// By its targets and architectures alone.
bool suits_device(Skill::Reader skill, Device::Reader device);

/// The `most` skills that best fit the job's first parent, or its task if it has none.
/// The job has its device, survey and parents.
std::vector<Record<Advice>> choose_skills(const std::vector<Record<Skill>>& library,
                                          Task::Reader task, ProposeJob::Reader job,
                                          const Experience& experience, std::size_t most);

}  // namespace cultivar
