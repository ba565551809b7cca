#pragma once

#include <cstdint>

/// What the runner's library offers to its own program and to Python.
#pragma GCC visibility push(default)
extern "C" {

/// An interpreter's side of a runner: it performs a step, given that step's record as JSON.
/// On failure it prints why and returns nonzero. For a cheat, it answers why and returns this.
using CultivarHost = int (*)(const char* step, const char* json);
constexpr int kCultivarCheat = 2;

/// Serves the judge on descriptor 3 until it hangs up. `host` is null in a native runner.
/// Returns the process's exit code.
int cultivar_serve(CultivarHost host);

/// Adds a line to the answer of the step under way.
void cultivar_answer(const char* line);

/// Has an output that the kernel returned copied into place, once the clock has stopped.
void cultivar_deliver(void* to, void* from, std::uint64_t bytes);

/// Runs a fork server on descriptor 3. Returns in each child, with its arguments, one a line.
const char* cultivar_run_fork_server();

/// Has the fork server on descriptor 4 stand in for this command, or else becomes the command
/// itself. Its first three words are the interpreter, a flag and the script.
int cultivar_be_proxy(int count, char** command);
}
#pragma GCC visibility pop
