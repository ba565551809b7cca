#pragma once

#include <string>
#include <vector>

#include "support/process.h"

/// Forking a program that is slow to start into sandboxes that are quick to.
///
/// The slow program starts once, outside any sandbox, runs no foreign code and calls
/// `run_fork_server`. In each sandbox a small proxy calls `await_adoptee`. The fork server forks a
/// warden, which joins the proxy's namespaces, gives up every capability and forks a child, with
/// the proxy's policy and its descriptors 0 to 3. So the child is confined as the proxy is, and
/// whoever started the proxy sees the child's output, gets its exit code, and ends it by ending the
/// proxy.
namespace cultivar {

/// Returns only in a child, with its proxy's arguments. Exits once no proxy can call any more.
/// The child keeps the fork server's limits and environment, but for TMPDIR and HOME. `socket` is
/// one of `make_packet_sockets`, and every proxy shares the other.
std::vector<std::string> run_fork_server(Descriptor socket);

/// How the child ended. Empty if there could be none: the fork server is gone, or this kernel does
/// not let a process join a sandbox.
std::optional<Exit> await_adoptee(Descriptor fork_server,
                                  const std::vector<std::string>& arguments);

}  // namespace cultivar
