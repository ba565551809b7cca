#include "workers/sessions/job_instruments.h"

#include <thread>

#include "mutators/identity.h"
#include "mutators/prompt/result_text.h"
#include "mutators/prompt/tools.h"
#include "mutators/reply/tried_kernel.h"
#include "protocol/fields.h"

namespace cultivar {
namespace {

constexpr Seconds kToolPollInterval{0.25};

}  // namespace

Record<BuildReport> JobInstruments::build(Instrument instrument, Kernel::Reader kernel) const {
  return inspector_.inspect(task_, request(), kernel, instrument == Instrument::DISASSEMBLE,
                            stop());
}

Record<TryRequest> JobInstruments::blank_request() const {
  return Record<TryRequest>::build([&](TryRequest::Builder request) {
    request.setSearch(job_.getSearch());
    request.setJob(job_.getId());
  });
}

Record<SessionReport> JobInstruments::submit(Instrument instrument, Kernel::Reader kernel,
                                             const std::string& idea) const {
  return broker_.try_kernel(*blank_request().with([&](TryRequest::Builder request) {
    request.setKernel(kernel);
    request.setIdea(idea);
    request.setProfile(instrument == Instrument::PROFILE);
  }));
}

Record<SessionReport> JobInstruments::standings() const {
  return broker_.try_kernel(*blank_request());
}

std::string JobInstruments::use(Instrument instrument, const std::string& code,
                                const std::string& idea, Seconds patience) const {
  const Record<Kernel> kernel = kernel_from_code(task_, request(), code);
  if (!is_tried(instrument)) return result_text(*build(instrument, *kernel));

  const Instant deadline = now() + patience;
  const std::string identity = identity_of(*kernel);
  for (auto session = submit(instrument, *kernel, idea);; session = standings()) {
    const auto tried = report_on(*session, instrument, identity);
    if (!tried)
      throw InputError{"the search takes no new kernel for now: {}", session->getClosed()};
    if ((*tried)->getComplete()) return result_text(task_, **tried);
    if (now() > deadline) {
      return result_text(task_, **tried) +
             "The rest is still due. Call again with the same code to wait for it.";
    }
    std::this_thread::sleep_for(kToolPollInterval);
  }
}

std::optional<Record<TryReport>> report_on(SessionReport::Reader session, Instrument instrument,
                                           std::string_view identity) {
  for (const TryReport::Reader tried : session.getTries()) {
    if (view(tried.getIdentity()) != identity) continue;
    if (instrument == Instrument::PROFILE && !tried.getProfileAsked()) continue;
    const bool has_all = instrument == Instrument::PROFILE ? tried.hasProfile()
                         : instrument == Instrument::SWEEP ? tried.getTuned()
                                                           : true;
    return Record<TryReport>{tried}.with([&](TryReport::Builder report) {
      report.setComplete((tried.getComplete() && has_all) || session.getAtRest());
    });
  }
  return std::nullopt;
}

}  // namespace cultivar
