#pragma once

#include <cstdint>
#include <optional>

#include "sandbox/warden/policy.h"
#include "sandbox/warden/process_tree.h"

/// A warden is the parent of one command, and stays outside its sandbox. It confines the command as
/// a policy says and holds it to its limits. When the command ends, or whoever wanted it is gone,
/// the warden ends every process that came of it and removes its scratch folder.
namespace cultivar {

constexpr std::uint64_t kScratchBytes = std::uint64_t{1} << 30;

/// Whether the folder holds more than that.
bool is_overfull(const fs::path& folder);

/// Of one command and all that it starts. It leaves room for a build or a pool on every core.
int most_threads();

/// Forks, and returns nothing in the child, which is then confined. Descriptors under `passed` are
/// the child's. This process, which must have one thread and no other child, becomes its warden:
/// it returns once all is over, and brings that about on SIGTERM or when `lifeline` is hung up.
/// Throws Unavailable, in either process.
std::optional<Exit> fork_ward(const WardenPolicy& policy, int passed, ProcessTree tree,
                              const Descriptor& lifeline = {});

/// For good, and for any program that this process runs. False if it cannot be done.
bool drop_capabilities();

/// Says on stderr why a command could not be started, and ends this process.
[[noreturn]] void give_up(std::string_view cause);

}  // namespace cultivar
