#pragma once

#include "cli/options.h"

/// Each prints its result on stdout and its progress on stderr. Failures are thrown.
namespace cultivar::command {

ExitCode run(const Options& options);
ExitCode broker(const Options& options);
ExitCode worker(const Options& options);
ExitCode submit(const Options& options);
ExitCode keygen(const Options& options);

ExitCode check(const Options& options);
ExitCode task(const Options& options);
ExitCode init(const Options& options);

ExitCode status(const Options& options);
ExitCode variants(const Options& options);
ExitCode show(const Options& options);

}  // namespace cultivar::command
