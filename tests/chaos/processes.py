"""Programs that are killed and started again, and the search for any that outlive the run."""

import ctypes
import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

DIES_WITH_US = ["setpriv", "--pdeathsig", "KILL"]
PR_SET_CHILD_SUBREAPER = 36


class Program:
    """Every life of it appends to one log."""

    def __init__(self, name, command, folder, environment):
        self.name, self.command, self.environment = name, command, environment
        self.folder = folder / name
        self.folder.mkdir()
        self.log = folder / f"{name}.log"
        self.process = None
        self.born_at = 0

    def start(self, *more):
        with self.log.open("ab") as log:
            self.born_at = log.tell()
            self.process = subprocess.Popen(
                [*DIES_WITH_US, *self.command, *more],
                cwd=self.folder,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def said(self):
        """In its latest life."""
        return self.log.read_bytes()[self.born_at :].decode(errors="replace")

    def has_exited(self):
        return self.process is not None and self.process.poll() is not None

    def end(self, how=signal.SIGKILL):
        """Signals it alone: its children are its own to clear up. Returns its exit status."""
        process, self.process = self.process, None
        if process is None:
            return 0
        process.send_signal(how)
        try:
            return process.wait(60)
        except subprocess.TimeoutExpired:
            process.kill()
            return process.wait()


def adopt_orphans():
    if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) != 0:
        raise OSError("cannot become a subreaper")


def living_children(of=None):
    """By default, this process's own."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            name, _, rest = (folder / "stat").read_text().rpartition(")")
            state, parent = rest.split()[:2]
            if int(parent) == (of or os.getpid()) and state != "Z":
                found[int(folder.name)] = name.partition("(")[2]
    return found


def end_survivors(patience=15):
    """Names the processes that are left when all that were started have ended, and kills them."""
    deadline = time.monotonic() + patience
    while (survivors := living_children()) and time.monotonic() < deadline:
        time.sleep(0.1)
    while left := living_children():
        for pid in left:
            os.kill(pid, signal.SIGKILL)
    return list(survivors.values())
