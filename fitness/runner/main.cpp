#include <unistd.h>

#include "fitness/runner/serve.h"

// _exit, so that none of a candidate's exit handlers run.
int main() { _exit(cultivar_serve(nullptr)); }
