#include "mutators/prompt/feedback.h"

#include <cmath>

#include "mutators/reply/markdown.h"
#include "protocol/fields.h"
#include "protocol/profile_text.h"
#include "tasks/shapes/workload.h"

namespace cultivar {

std::string profile_text(Task::Reader task, Profile::Reader profile) {
  const bool is_empty = profile.getLaunches().size() == 0 && !profile.hasEvidence();
  if (is_empty || profile.getWorkload() >= task.getWorkloads().size()) return "";
  std::string text = paragraph(
      fmt::format("On {}{}{}.", describe(task, task.getWorkloads()[profile.getWorkload()]),
                  profile.hasEvidence() ? ": " : "", bottleneck_text(profile)));
  return profile.getLaunches().size() == 0 ? text
                                           : text + table(launch_rows(profile.getLaunches()));
}

std::string survey_text(Task::Reader task, Survey::Reader survey) {
  std::vector<std::string> facts = to_strings(survey.getStrides());
  if (!std::isnan(survey.getBytesPerSecond()))
    facts.push_back("This device peaks at " + ceilings_text(survey));
  for (const auto warning : survey.getWarnings()) facts.push_back(str(warning));
  const std::string reference = profile_text(task, survey.getReference());
  return bullets(facts) +
         (reference.empty() ? "" : paragraph("What the reference launches:") + reference);
}

}  // namespace cultivar
