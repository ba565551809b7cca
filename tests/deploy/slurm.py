"""A Slurm of one host, which plays two nodes so that a job can come back at another address."""

import os
import re
import socket

from host import ROOT, until

NODES = {"one": "127.0.0.2", "two": "127.0.0.3"}

CONFIGURATION = """
ClusterName=test
SlurmctldHost={hostname}(127.0.0.1)
AuthInfo=socket={folder}/munge.socket,cred_expire=5
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
SlurmdParameters=config_overrides
NodeName=one NodeHostname={hostname} NodeAddr={one} Port=6821 CPUs=32 RealMemory=256000
NodeName=two NodeHostname={hostname} NodeAddr={two} Port=6822 CPUs=32 RealMemory=256000
PartitionName=spare Nodes=ALL PriorityTier=1 Default=YES
PartitionName=urgent Nodes=ALL PriorityTier=2
"""


class Slurm:
    def __init__(self, host):
        self.host = host
        folder = host.folder
        hostname = socket.gethostname().split(".")[0]
        settings = folder / "slurm.conf"
        settings.write_text(CONFIGURATION.format(folder=folder, hostname=hostname, **NODES))
        host.environment |= {"SLURM_CONF": str(settings), "CULTIVAR_POLL_SECONDS": "1"}
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        files = (f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed"))
        host.serve("munged", "munged", "-Ff", f"--socket={folder}/munge.socket", *files)
        until((folder / "munge.socket").exists)
        # Slurm resolves no name on a host whose only address is 127.0.0.1.
        for address in NODES.values():
            host.run("ip", "address", "replace", address, "dev", "lo")
        host.serve("slurmctld", "slurmctld", "-D")
        for node in NODES:
            host.serve(node, "slurmd", "-D", "-N", node)
        until(lambda: host.attempt("sinfo", "-hp", "spare", "-o", "%D %t").stdout == "2 idle\n")

    def submit(self, script, folder, options=(), arguments=()):
        script = ROOT / f"deploy/slurm/{script}.sbatch"
        command = ["sbatch", "--parsable", *options, script, *arguments]
        return self.host.run(*command, cwd=folder).strip()

    def control(self, *arguments):
        return self.host.run("scontrol", *arguments)

    def job(self, number):
        return dict(re.findall(r"(\w+)=(\S+)", self.control("show", "job", number)))

    def await_job(self, number, **fields):
        until(lambda: fields.items() <= self.job(number).items())
