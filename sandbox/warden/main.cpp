// cultivar-warden PROGRAM ARGUMENT... runs that command as its warden, and exits as it does.

#include <fcntl.h>

#include "sandbox/warden/warden.h"
#include "support/error.h"

int main(int count, char** arguments) {
  using namespace cultivar;
  if (count < 2) give_up("this is a part of Cultivar; run `cultivar` instead");
  int passed = 0;
  while (fcntl(passed, F_GETFD) >= 0) ++passed;
  try {
    const char* policy = getenv(WardenPolicy::kVariable);
    const auto exit =
        fork_ward(WardenPolicy::parse(policy == nullptr ? "" : policy), passed, ProcessTree{});
    if (exit) _exit(exit->code);
    execv(arguments[1], arguments + 1);
    throw Unavailable{"cannot run {}: {}", arguments[1], system_message()};
  } catch (const std::exception& error) {
    give_up(error.what());
  }
}
