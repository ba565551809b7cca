"""Hosts for the run: network namespaces joined through this process's own, or else loopback."""

import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

from processes import DIES_WITH_US

INSIDE = "CULTIVAR_CHAOS_OUTER_NETWORK"


def namespace_of(process):
    return str(Path(f"/proc/{process}/ns/net").readlink())


def open_network():
    """Starts this program again in a namespace of its own, if it can have one that routes."""
    if os.environ.get(INSIDE, namespace_of("self")) != namespace_of("self"):
        return Namespaces()
    unshare = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    trial = "ip link add name a0 type veth peer name b0 && ip rule add to 10.0.0.1 blackhole"
    if all(map(shutil.which, ["unshare", "nsenter", "ip"])):
        tried = subprocess.run([*unshare, "sh", "-c", trial], capture_output=True)
        if tried.returncode == 0:
            os.environ[INSIDE] = namespace_of("self")
            os.execvp("unshare", [*unshare, sys.executable, *sys.argv])
    return Loopback()


class Namespaces:
    """Workers know the broker by `service`, an address that can move, as a Kubernetes one does."""

    can_partition = True
    own, service = "10.0.0.1", "10.0.0.2"

    def __init__(self):
        self.holders, self.addresses = {}, {}
        self.ip(None, "link set lo up", f"address add {self.own} dev lo")
        Path("/proc/sys/net/ipv4/ip_forward").write_text("1")

    def ip(self, host, *commands):
        prefix = self.enter(host) if host else []
        lines = "\n".join(commands)
        subprocess.run([*prefix, "ip", "-batch", "-"], input=lines, text=True, check=True)

    def add(self, host):
        """Returns the new host's address."""
        holder = subprocess.Popen([*DIES_WITH_US, "unshare", "--net", "sleep", "infinity"])
        while namespace_of(holder.pid) == namespace_of("self"):
            time.sleep(0.01)
        self.holders[host] = holder
        address = self.addresses[host] = f"10.0.1.{len(self.holders)}"
        self.ip(
            None,
            f"link add name {host} up type veth peer name uplink netns {holder.pid}",
            f"route add {address} dev {host}",
        )
        self.ip(
            host,
            "link set lo up",
            "link set uplink up",
            f"address add {address} peer {self.own} dev uplink",
            f"route add default via {self.own}",
        )
        return address

    def enter(self, host):
        return ["nsenter", f"--net=/proc/{self.holders[host].pid}/ns/net"]

    def port(self, usual):
        return usual

    def serve_from(self, host):
        self.ip(host, f"address replace {self.service} dev lo")
        self.ip(None, f"route replace {self.service} via {self.addresses[host]} dev {host}")

    def drop(self, routes, dropping):
        """Silently drops the packets of each (source, destination), or stops doing so."""
        verb = "add" if dropping else "del"
        self.ip(None, *(f"rule {verb} from {start} to {end} blackhole" for start, end in routes))

    def close(self):
        for holder in self.holders.values():
            holder.kill()
            holder.wait()


class Loopback:
    """One address, of this run's own, so that no other program takes a dead server's port."""

    can_partition = False
    own = service = f"127.{64 + (os.getpid() >> 16)}.{os.getpid() >> 8 & 255}.{os.getpid() & 255}"

    def add(self, host):
        return self.own

    def enter(self, host):
        return []

    def port(self, usual):
        with socket.create_server((self.own, 0)) as probe:
            return probe.getsockname()[1]

    def serve_from(self, host):
        pass

    def close(self):
        pass
