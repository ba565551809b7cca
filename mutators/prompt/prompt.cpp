#include "mutators/prompt/prompt.h"

#include <algorithm>
#include <cmath>

#include "mutators/infill.h"
#include "mutators/operators/repair.h"
#include "mutators/prompt/session_text.h"
#include "mutators/prompt/system_prompt.h"
#include "mutators/prompt/task_text.h"
#include "mutators/prompt/tools.h"
#include "mutators/regions.h"
#include "mutators/reply/markdown.h"
#include "mutators/skills/lesson.h"
#include "protocol/fields.h"
#include "protocol/profile_text.h"
#include "support/text.h"
#include "tasks/kernel/language.h"
#include "tasks/rules.h"
#include "tasks/shapes/workload.h"

namespace cultivar {

std::string profile_text(Task::Reader task, Profile::Reader profile) {
  const bool is_empty = profile.getLaunches().size() == 0 && !profile.hasEvidence();
  if (is_empty || profile.getWorkload() >= task.getWorkloads().size()) return "";
  std::string text = paragraph(
      fmt::format("On {}{}{}.", describe(task, task.getWorkloads()[profile.getWorkload()]),
                  profile.hasEvidence() ? ": " : "", bottleneck_text(profile)));
  if (profile.getLaunches().size() > 0) text += table(launch_rows(profile.getLaunches()));
  return profile.getStalls().size() == 0 ? text : text + fenced(stalls_text(profile));
}

namespace {

constexpr std::size_t kMostFailureBytes = 6000;

bool is_measured(Parent::Reader parent) { return std::isfinite(parent.getLatencyUs()); }

std::vector<Parent::Reader> shown_parents(ProposeJob::Reader job) {
  if (job.getOperator() == Operator::DRAFT) return {};
  return to_vector(job.getParents());
}

std::string label_of(std::size_t index, std::size_t count) {
  return count == 1 ? "Kernel" : fmt::format("Kernel {:c}", static_cast<char>('A' + index));
}

/// The device's ceilings and floors, the generator's strides, the gaps in the tolerance and the
/// baselines' profiles.
std::string survey_text(Task::Reader task, ProposeJob::Reader job) {
  const Survey::Reader survey = job.getSurvey();
  std::vector<std::string> facts = to_strings(survey.getStrides());
  if (!std::isnan(survey.getBytesPerSecond()))
    facts.push_back("This device peaks at " + ceilings_text(survey));
  if (!std::isnan(survey.getLaunchUs())) {
    facts.push_back(fmt::format(
        "A kernel that does nothing is timed at {}. The plain copy under Timings is one simple "
        "kernel that reads half of a workload's bytes and writes the other half, timed as yours "
        "is.",
        format_latency(survey.getLaunchUs())));
  }
  for (const auto warning : survey.getWarnings()) facts.push_back(str(warning));
  const auto launches_of = [&](std::string_view baseline, Profile::Reader profile) {
    const std::string text = profile_text(task, profile);
    return text.empty() ? "" : paragraph(fmt::format("What {} launches:", baseline)) + text;
  };
  return bullets(facts) + launches_of("the reference", survey.getReference()) +
         launches_of("`torch.compile`", job.getCompiled().getProfile());
}

std::string parent_text(Task::Reader task, Parent::Reader parent, bool is_in_file) {
  std::string text;
  if (parent.getIdea().size() > 0) text += fmt::format("Its idea: {}\n", parent.getIdea());
  if (is_measured(parent)) {
    text += fmt::format("Its score, with the knobs as written: {}\n",
                        format_latency(parent.getLatencyUs()));
  }
  const Kernel::Reader kernel = parent.getKernel();
  if (kernel.getFlags().size() > 0)
    text += fmt::format("Its own flags: `{}`\n", join(to_strings(kernel.getFlags()), " "));
  if (kernel.getLibraries().size() > 0)
    text += fmt::format("It also links: {}\n", join(to_strings(kernel.getLibraries()), ", "));
  const std::string_view fence = facts_of(kernel.getLanguage()).fence;
  text = is_in_file ? paragraph(text + fmt::format("Its source: `{}`", parent_file(parent)))
                    : paragraph(text) + fenced(source_of(kernel), fence);
  for (unsigned index = 1; index < kernel.getFiles().size(); ++index) {
    const File::Reader file = kernel.getFiles()[index];
    text += paragraph(fmt::format("Its read-only file `{}`:", file.getPath())) +
            fenced(view(file.getContent()), fence);
  }
  if (parent.getTuning().size() > 0) {
    text += paragraph(
                "What tuning found. Each value has the best score that was reached with it, "
                "against this kernel's; other knobs varied too.") +
            bullets(to_strings(parent.getTuning()));
  }
  return text + profile_text(task, parent.getProfile());
}

std::string speed_text(std::uint64_t bytes, double flops, double microseconds) {
  if (!std::isfinite(microseconds) || microseconds <= 0) return "-";
  return fmt::format("{}, {:.1f} GB/s{}", format_latency(microseconds),
                     static_cast<double>(bytes) / microseconds / 1e3,
                     flops > 0 ? fmt::format(", {:.4g} TFLOP/s", flops / microseconds / 1e6) : "");
}

std::string timings_text(Task::Reader task, ProposeJob::Reader job,
                         const std::vector<Parent::Reader>& parents) {
  std::vector<std::vector<std::string>> rows{{"#", "workload"}};
  std::vector<std::vector<double>> columns;
  const auto add_column = [&](const std::string& title, std::vector<double> latencies) {
    if (std::ranges::none_of(latencies, [](double each) { return std::isfinite(each); })) return;
    latencies.resize(task.getWorkloads().size(), NAN);
    rows[0].push_back(title);
    columns.push_back(std::move(latencies));
  };
  const auto each_of = [](const auto& list, auto figure) {
    std::vector<double> figures;
    for (const auto each : list) figures.push_back((each.*figure)());
    return figures;
  };
  for (std::size_t index = 0; index < parents.size(); ++index) {
    add_column(label_of(index, parents.size()),
               each_of(parents[index].getWorkloads(), &Timing::Reader::getLatencyUs));
  }
  add_column("Champion (to beat)", to_vector(job.getChampionUs()));
  add_column("Reference", to_vector(job.getReferenceUs()));
  add_column("`torch.compile`",
             each_of(job.getCompiled().getWorkloads(), &Timing::Reader::getLatencyUs));
  const auto surveyed = job.getSurvey().getWorkloads();
  add_column("Plain copy", each_of(surveyed, &Survey::Work::Reader::getCopyUs));
  add_column("Speed of light", each_of(surveyed, &Survey::Work::Reader::getBoundUs));
  if (columns.empty()) return "";

  for (const unsigned index : shown_workloads(task)) {
    const Workload::Reader workload = task.getWorkloads()[index];
    rows.push_back({std::to_string(index + 1), describe(task, workload)});
    for (const std::vector<double>& column : columns) {
      rows.back().push_back(speed_text(bytes_of(task, workload),
                                       index < surveyed.size() ? surveyed[index].getFlops() : 0,
                                       column[index]));
    }
  }
  return paragraph("GB/s counts each input and output byte once.") + table(rows);
}

std::string failures_text(ProposeJob::Reader job) {
  const auto failures = job.getFailures();
  std::string text;
  for (unsigned index = 0; index < failures.size(); ++index) {
    text += paragraph(index + 1 == failures.size() ? "The latest:" : "An earlier try:") +
            fenced(clip(view(failures[index]), kMostFailureBytes));
  }
  return text;
}

std::string frame_text(Task::Reader task, ProposeJob::Reader job) {
  std::string text;
  if (job.hasFrame()) {
    text = paragraph(task.hasRepository() ? "Start from these files:"
                                          : "Write it within this frame:") +
           fenced(source_of(job.getFrame()), facts_of(language_of(job)).fence);
    if (!has_regions(source_of(job.getFrame()))) return text;
  } else if (job.getParents().size() == 0 ||
             !has_regions(source_of(job.getParents()[0].getKernel()))) {
    return "";
  }
  return text +
         paragraph(
             "Change only the lines between EVOLVE-BLOCK-START and EVOLVE-BLOCK-END. The markers "
             "and everything outside them, knob values included, must stay the same byte for "
             "byte.");
}

std::string form_text(Task::Reader task, ProposeJob::Reader job) {
  if (job.hasSession()) {
    return paragraph(
        "That is only where to start. Go on after a pass: read the times, find what limits the "
        "kernel now, and try again, for as long as you have tries and see a gain.");
  }
  if (model_operator(job.getOperator()).takes_region) {
    return paragraph(
        "Reply with the IDEA line, then one code fence that holds only the lines that take the "
        "region's place.");
  }
  const bool has_choice = job.getAdvice().size() > 0 && job.getOperator() != Operator::REPRODUCE;
  const std::string choice =
      has_choice ? paragraph(
                       "Use those of the skills above whose conditions hold, unless you know of "
                       "something better. After the IDEA line, write `SKILL: ` and the name of the "
                       "one that matters most, or `SKILL: none`.")
                 : "";
  const bool may_edit = task.hasRepository() ||
                        (job.getParents().size() > 0 && job.getOperator() != Operator::DRAFT &&
                         !follows_unusable_reply(job));
  const std::string code =
      may_edit ? "edits or the whole file"
               : fmt::format("the whole {} file, not edits", facts_of(language_of(job)).title);
  if (!job.getWithTools())
    return choice + paragraph(fmt::format("Reply with the IDEA line, then {}.", code));
  return choice + paragraph(fmt::format(
                      "In place of a written reply, call `{0}` with your idea and {1}. You have "
                      "{2} in all, one to a turn, so keep one for `{0}` if you use the others.",
                      kCheckTool, code, counted(job.getToolTurns(), "tool call")));
}

std::string user_text(Task::Reader task, ProposeJob::Reader job) {
  const std::vector<Parent::Reader> parents = shown_parents(job);
  std::string text = section("What the judge has measured", survey_text(task, job)) +
                     section("The strategy to pursue", paragraph(view(job.getStrategy())));
  for (std::size_t index = 0; index < parents.size(); ++index) {
    text += section(label_of(index, parents.size()),
                    parent_text(task, parents[index], job.hasSession()));
  }
  return text + section("Timings", timings_text(task, job, parents)) +
         section("The best that other strategies have reached",
                 bullets(to_strings(job.getNeighbours()))) +
         section("Wins: what has helped in this search", bullets(to_strings(job.getWins()))) +
         section("Traps: what has failed or been slower", bullets(to_strings(job.getTraps()))) +
         section("Already tried: do not repeat", bullets(to_strings(job.getTried()))) +
         section("Failures", failures_text(job)) + advice_text(job.getAdvice()) +
         section("Notes from the engineer who runs this search",
                 bullets(to_strings(job.getNotes()))) +
         section("Your job", model_operator(job.getOperator()).request(task, job) +
                                 frame_text(task, job) + form_text(task, job));
}

}  // namespace

Language language_of(ProposeJob::Reader job) {
  if (job.getParents().size() > 0) return job.getParents()[0].getKernel().getLanguage();
  if (job.hasFrame()) return job.getFrame().getLanguage();
  return job.getInPython() ? Language::PYTHON : traits_of(job.getDevice().getTarget()).language;
}

Record<Prompt> prompt_for(Task::Reader task, ProposeJob::Reader job) {
  if (job.hasConversation()) return Record<Prompt>{job.getConversation()};
  return Record<Prompt>::build([&](Prompt::Builder prompt) {
    if (job.getWithTools()) {
      const std::vector<Record<Tool>> tools = model_tools();
      fill(prompt.initTools(tools.size()), tools);
    }
    if (model_operator(job.getOperator()).takes_region) {
      prompt.setPrefix(prefix_with_request(task, job));
      prompt.setSuffix(std::string{around_hole(job).suffix});
    }
    const std::string system = system_prompt(*under_rules(Record<Task>{task}, view(job.getRules())),
                                             job, language_of(job));
    prompt.setSystem(std::string{trim(job.hasSession() ? session_prompt(system, job) : system)});
    prompt.setUser(std::string{trim(user_text(task, job))});
  });
}

}  // namespace cultivar
