// A runner for native kernels or, given a Python command line, a proxy for that command.

#include <unistd.h>

#include "fitness/runner/serve.h"

// _exit, so that none of a candidate's exit handlers run.
int main(int count, char** arguments) {
  _exit(count > 1 ? cultivar_be_proxy(count - 1, arguments + 1) : cultivar_serve(nullptr));
}
