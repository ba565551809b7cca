#pragma once

#include "cli/options.h"
#include "protocol/session.capnp.h"

/// Each prints its result on stdout and its progress on stderr. Failures are thrown.
namespace cultivar::command {

ExitCode run(const Options& options);
ExitCode broker(const Options& options);
ExitCode worker(const Options& options);
ExitCode submit(const Options& options);
ExitCode pause(const Options& options);
ExitCode resume(const Options& options);
ExitCode stop(const Options& options);
ExitCode remove(const Options& options);
ExitCode keygen(const Options& options);

ExitCode check(const Options& options);
ExitCode task(const Options& options);
ExitCode init(const Options& options);
ExitCode doctor(const Options& options);
ExitCode completion(const Options& options);

ExitCode status(const Options& options);
/// `status --watch`: keeps the searches in view until they end, the user interrupts, or nothing
/// reads stdout any more. Once it has seen a broker, it outlasts that broker's silence.
ExitCode watch(const Options& options);
ExitCode variants(const Options& options);
ExitCode attempts(const Options& options);
ExitCode show(const Options& options);
ExitCode log(const Options& options);
ExitCode write_report(const Options& options);
ExitCode dataset(const Options& options);
ExitCode export_winners(const Options& options);

ExitCode steer(const Options& options);
ExitCode mcp(const Options& options);

/// These are run in a session's workspace.
ExitCode use_instrument(const Options& options, Instrument instrument);
template <Instrument kInstrument>
ExitCode use(const Options& options) {
  return use_instrument(options, kInstrument);
}
ExitCode finish(const Options& options);

ExitCode list_skills(const Options& options);
ExitCode show_skill(const Options& options);
ExitCode export_skills(const Options& options);
ExitCode learn_skills(const Options& options);

}  // namespace cultivar::command
