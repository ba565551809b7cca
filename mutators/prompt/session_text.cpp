#include "mutators/prompt/session_text.h"

#include "mutators/prompt/prompt.h"
#include "mutators/prompt/result_text.h"
#include "mutators/reply/markdown.h"
#include "mutators/reply/notes.h"
#include "protocol/fields.h"
#include "protocol/model_facts.h"
#include "support/text.h"
#include "tasks/kernel/language.h"

namespace cultivar {
namespace {

std::string commands_text(const std::string& file) {
  const auto command = [&](std::string_view name, std::string_view more = "") {
    return fmt::format("`cultivar {} {}{}`", name, file, more);
  };
  return table({{"Command", "What it gives"},
                {command("build"),
                 "The compiler's errors and warnings and, for a GPU, each function's registers, "
                 "spills and shared memory. It uses no try."},
                {command("disassemble"),
                 "The machine code. It is long, so send it to a file or to grep. It uses no try."},
                {command("try", " --idea 'SENTENCE'"),
                 "The verdict, and each workload's time beside the champion, the baselines and "
                 "the speed of light."},
                {command("sweep", " --idea 'SENTENCE'"),
                 "The same once its knobs are tuned, with the fastest settings."},
                {command("profile", " --idea 'SENTENCE'"),
                 "The same with a profile: its launches, its bottleneck and, where the device can "
                 "tell, the lines that stall."}}) +
         paragraph(
             "Each takes one whole source file, and `--json`. A kernel that the search does not "
             "have yet uses one try, whichever of the last three commands brings it. One that it "
             "has, such as a parent or an earlier try, uses none. The search keeps every try, "
             "tunes its knobs, and makes it the champion if it wins a duel and passes an audit. So "
             "a slower try loses nothing, and there is nothing to hand in. The idea is one "
             "specific sentence on what you changed and why it is faster.");
}

std::string live_text(SessionSettings::Reader limits) {
  return paragraph(fmt::format(
      "Each command waits for its answer, which can take minutes, so give it a long timeout. If "
      "it is cut off, run it again: that uses no try. You cannot reach the device in any other "
      "way. `results/STATUS.md` shows how your tries stand. The session ends when you exit, or is "
      "cut off after {} or {}. It has {}.",
      format_duration(Seconds{limits.getSeconds()}), format_dollars(limits.getUsd()),
      tries_text(limits.getTries())));
}

std::string rounds_text() {
  return paragraph(
             "The device is on another machine, and this folder travels there and back. `build` "
             "and `disassemble` answer here at once. `try`, `sweep` and `profile` only queue the "
             "kernel, if it builds, and its result comes with the next round. Do not wait for "
             "one, and do not look for a device here. Each time that you are started:") +
         paragraph(
             "1. If the file `queue/finished` exists, this session is over, so stop at once. "
             "Otherwise read `results/STATUS.md`, which says how your tries stand and how many are "
             "left. "
             "Read the files that it names, and `NOTES.md`. You may have worked here before.\n"
             "2. Write kernels, and `build` each until it is clean. Check your indexing with care, "
             "since a wrong kernel costs a try and a round.\n"
             "3. Queue a few that differ in ways that you can learn from, and keep some tries for "
             "later rounds. Every queued kernel is tuned, so `sweep` adds nothing to `try`. Use "
             "`profile` for any whose profile you will want.\n"
             "4. Bring `NOTES.md` up to date, with your plan for the next round. You will remember "
             "nothing else.\n"
             "5. Stop, so that the folder can travel. Once you have read the results of your last "
             "try, or see no more to gain, run `cultivar finish` first. The search learns from "
             "your notes, and starts this island's next session, only after that.");
}

}  // namespace

std::string parent_file(Parent::Reader parent) {
  return fmt::format("parents/{}{}", parent.getId(),
                     facts_of(parent.getKernel().getLanguage()).suffix);
}

std::string session_prompt(std::string_view system, ProposeJob::Reader job) {
  const LanguageFacts& language = facts_of(language_of(job));
  // The role stands before the first heading, and the form of a reply under the last.
  system = system.substr(0, system.rfind("\n# ") + 1);
  system.remove_prefix(system.find("\n# ") + 1);
  const bool travels = view(job.getModel()) == kTravellingAgent;
  return paragraph(fmt::format(
             "You are an expert in {} performance. This folder is your workspace, in an "
             "evolutionary search for the fastest correct kernel for one task on one device. Work "
             "on your own: nobody is there to answer questions.",
             language.title)) +
         section(
             "How to work",
             commands_text(fmt::format("kernel{}", language.suffix)) +
                 (travels ? rounds_text() : live_text(job.getSession())) +
                 paragraph(fmt::format(
                     "Keep `NOTES.md` as you go. The first {} points under each of its first two "
                     "headings are shown to later sessions, so make each a finding that stands "
                     "alone, with its numbers. `skills/README.md` lists techniques that suit this "
                     "device, with code. `queue/` has the source of each kernel that you have "
                     "sent. Change nothing that is there, or in `results/`.",
                     kMostNotesOfAKind))) +
         std::string{system};
}

}  // namespace cultivar
