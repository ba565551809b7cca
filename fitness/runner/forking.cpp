#include <cstdio>

#include "fitness/runner/serve.h"
#include "sandbox/fork_server.h"
#include "support/text.h"

const char* cultivar_run_fork_server() {
  static std::string arguments;
  arguments = cultivar::join(cultivar::run_fork_server(cultivar::Descriptor{3}), "\n");
  return arguments.c_str();
}

int cultivar_be_proxy(int count, char** command) {
  if (const auto exit =
          cultivar::await_adoptee(cultivar::Descriptor{4}, {command + 3, command + count})) {
    return exit->code;
  }
  execv(command[0], command);
  std::perror(command[0]);
  return 127;
}
