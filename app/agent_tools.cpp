#include "app/agent_tools.h"

#include "app/host.h"
#include "app/location.h"
#include "broker/client.h"
#include "models/providers/answer.h"
#include "mutators/prompt/tools.h"
#include "mutators/reply/reply.h"
#include "protocol/fields.h"
#include "protocol/model_facts.h"
#include "protocol/names.h"
#include "support/text.h"

namespace cultivar {
namespace {

/// Most clients give up on a tool after a minute.
constexpr Seconds kJobPatience{45};
constexpr Seconds kCheckPatience{900};

std::string part_of_job(const std::string& prompt, std::size_t part) {
  return part_of(prompt +
                     "\nYou have tools in place of a written reply. Try code with check_kernel and "
                     "the other instruments, then give it to submit_kernel.",
                 part, "take_job");
}

Record<Completion> reply_of(const std::string& idea, const std::string& skill,
                            const std::string& code) {
  return within_size_limit(
      plain_completion(written_reply(idea, skill, code), Completion::Ending::COMPLETE));
}

Record<Kernel> kernel_in(Completion::Reader reply, ProposeJob::Reader job) {
  const Record<Proposal> proposal = read_reply(job, reply);
  if (proposal->getOutcome() == Outcome::CHILD) return Record<Kernel>{proposal->getKernel()};
  throw InputError{"{}: {}", name_of(proposal->getOutcome()), proposal->getReason()};
}

std::string verdict_text(Measurement::Reader found, ProposeJob::Reader job) {
  if (found.getVerdict() != Verdict::PASS)
    return fmt::format("{}: {}", name_of(found.getVerdict()), found.getReason());
  std::string text =
      fmt::format("pass: {}, with the knobs as written\n", format_latency(found.getLatencyUs()));
  for (unsigned i = 0; i < found.getWorkloads().size(); ++i) {
    text += fmt::format("workload {}: {}", i + 1,
                        format_latency(found.getWorkloads()[i].getLatencyUs()));
    if (i < job.getChampionUs().size())
      text += fmt::format(" (champion: {})", format_latency(job.getChampionUs()[i]));
    text += "\n";
  }
  for (const auto note : found.getNotes()) text += fmt::format("note: {}\n", note);
  return text;
}

}  // namespace

AgentTools::AgentTools(Location location, const HostSetup& host)
    : location_{std::move(location)},
      inspector_{std::make_shared<Inspector>(sandbox_source(host), worker_settings_of(host))} {}

Endpoint AgentTools::broker() const {
  if (const auto running = running_broker(location_)) return *running;
  throw Unavailable{"no search is running in {}; start one with `cultivar run TASK --model mcp`",
                    location_.dir};
}

AgentMailbox::Assignment AgentTools::held() const {
  const auto assignment = has_job_ ? mailbox_->assignment(Seconds{0}) : std::nullopt;
  if (!assignment) throw InputError{"you hold no job; call take_job first"};
  return *assignment;
}

std::string AgentTools::take_job(std::size_t part) {
  // A later part must never be of another job than the first.
  if (part > 1) return part_of_job(held().prompt, part);
  // A folder's broker has a new address each time that it is resumed.
  if (const Endpoint at = broker(); std::exchange(joined_, at.address) != at.address) {
    std::vector<WorkerResources> resources(1);
    resources[0] = {.name = fmt::format("mcp:{}", getpid()),
                    .models = {{std::string{kMcpModel}, mailbox_}},
                    .model_calls = 1,
                    .inspector = inspector_};
    worker_.emplace(at, std::move(resources));
  }
  std::optional<AgentMailbox::Assignment> assignment;
  // A search that ends meanwhile makes `broker` throw.
  for (const Instant end = now() + kJobPatience;
       !assignment && now() < end && broker().address == joined_;)
    assignment = mailbox_->assignment(Seconds{0.5});
  has_job_ = assignment.has_value();
  if (!assignment) {
    return "No job is ready. The search may be measuring, or over, or not have `--model mcp`; "
           "`cultivar status` says which. Call take_job again to keep waiting.";
  }
  return part_of_job(assignment->prompt, 1);
}

std::string AgentTools::check_kernel(const std::string& code) {
  const Record<Job> job = held().job;
  const auto request = Record<AdhocCheck>::build([&](AdhocCheck::Builder check) {
    check.setSearch(job->getSearch());
    check.setKernel(*kernel_in(*reply_of("", "", code), job->getPropose()));
  });
  const auto judged = BrokerClient{broker()}.run_adhoc_check(*request, kCheckPatience);
  return clip(verdict_text(judged->getMeasurements()[0], job->getPropose()), kMostPartBytes);
}

std::string AgentTools::use(const InstrumentTool& tool, const std::string& code,
                            const std::string& idea, std::size_t part) {
  const AgentMailbox::Assignment assignment = held();
  const BrokerLine line{broker(), {}};
  const JobInstruments instruments{*assignment.task, *assignment.job, *inspector_, line};
  return part_of(instruments.use(tool.instrument, code, idea, kJobPatience), part, tool.name);
}

std::string AgentTools::submit_kernel(const std::string& idea, const std::string& skill,
                                      const std::string& code) {
  const Record<Completion> reply = reply_of(idea, skill, code);
  kernel_in(*reply, held().job->getPropose());
  if (broker().address != joined_)
    throw InputError{
        "the search was restarted; call take_job, and submit again if the job is the same"};
  mailbox_->answer(reply);
  has_job_ = false;
  return "Submitted. It is now judged and tuned, and later jobs say what came of it. Call take_job "
         "for the next.";
}

}  // namespace cultivar
