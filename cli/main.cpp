#include <csignal>

#include "cli/options.h"
#include "support/error.h"
#include "support/log.h"

int main(int count, char** arguments) {
  using namespace cultivar;
  // A Redis or a model that hangs up is an error to handle, not a reason to die.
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
