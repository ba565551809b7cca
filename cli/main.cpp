#include <csignal>

#include "cli/options.h"
#include "support/error.h"
#include "support/log.h"

int main(int count, char** arguments) {
  using namespace cultivar;
  // A search outlives whatever was reading its progress.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  try {
    const std::optional<Options> options = parse_arguments(count, arguments);
    return options ? options->command(*options) : kDone;
  } catch (const InputError& error) {
    note("cultivar: {}", error.what());
    return kBadInput;
  } catch (const std::exception& error) {
    note("cultivar: {}", error.what());
    return kMachineryFailed;
  }
}
