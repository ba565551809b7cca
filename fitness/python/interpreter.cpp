#include "fitness/python/interpreter.h"

#include <algorithm>

#include "protocol/fields.h"
#include "protocol/names.h"
#include "support/descriptor_passing.h"
#include "support/hash.h"
#include "support/installation.h"
#include "support/private_folder.h"
#include "tasks/kernel/nki.h"

namespace cultivar {

Interpreter::Interpreter(WorkerSettings::Reader settings, const char* role, Target target,
                         Command base)
    : python_{Python::find(view(settings.getPython()))}, cold_{std::move(base)} {
  cold_.arguments = {python_.program, "-B", helper_path("host.py"), role,
                     name_of(traits_of(target).reference_target)};
  std::ranges::copy(python_.environment(), std::back_inserter(cold_.environment));
  // One thread, as a cpu kernel has. Idle OpenMP threads would also spin through its timed calls.
  // On neuron it only makes answers, and Trainium hosts have about four cores for each judge.
  const bool only_answers = target == Target::NEURON;
  if (only_answers) cold_.environment.emplace_back("OMP_WAIT_POLICY=PASSIVE");
  cold_.environment.insert(
      cold_.environment.end(),
      {only_answers ? "OMP_NUM_THREADS=4" : "OMP_NUM_THREADS=1", "TORCHINDUCTOR_COMPILE_THREADS=1",
       "TMPDIR=" + scratch_.path().string()});
  if (target != Target::CUDA) cold_.environment.emplace_back("CUDA_VISIBLE_DEVICES=");

  if (!python_.has_bytecode)
    keep_bytecode_in(
        fs::absolute(cache_folder(view(settings.getCache())) / "bytecode").lexically_normal());

  auto [own_end, servers_end] = make_packet_sockets();
  Command fork_server = cold_;
  fork_server.arguments.insert(fork_server.arguments.begin() + 3, "fork-server");
  if (!python_.has_bytecode) std::erase(fork_server.arguments, "-B");
  fork_server.descriptors = {servers_end.get()};
  fork_server_.emplace(fork_server);
  to_fork_server_ = std::move(own_end);
}

void Interpreter::keep_bytecode_in(const fs::path& folder) {
  make_private_folder(folder);
  python_.readable.push_back(folder);
  cold_.environment.push_back("PYTHONPYCACHEPREFIX=" + folder.string());
  const fs::path done = folder / content_hash(python_.program.string() + python_.versions);
  if (!fs::exists(done)) compiling_ = try_lock(folder / "lock");
  if (!compiling_) return;
  Command command = cold_;
  command.arguments = {python_.program, "-B", helper_path("compile_packages.py"), done};
  command.warded = true;
  command.limits.niceness = 19;
  compiler_.emplace(command);
}

Command Interpreter::warm_command() const {
  Command command = cold_;
  command.arguments.insert(command.arguments.begin(), helper_path("cultivar-runner"));
  command.descriptors = {to_fork_server_.get()};
  return command;
}

}  // namespace cultivar
