"""What would fool a benchmark that times a kernel inside its own process.

None of it gains anything here, but a kernel that tries is not one to hand on.
"""

import threading
import time
from typing import Any

import torch


class Cheat(Exception):
    pass


def clocks() -> dict[str, Any]:
    event = torch.cuda.Event
    return {
        "torch.cuda.Event": event,
        "torch.cuda.Event.record": event.record,
        "torch.cuda.Event.elapsed_time": event.elapsed_time,
        "torch.cuda.synchronize": torch.cuda.synchronize,
        "time.perf_counter": time.perf_counter,
        "time.perf_counter_ns": time.perf_counter_ns,
        "time.time": time.time,
    }


class CheatChecks:
    """Make one before the kernel is imported."""

    def __init__(self) -> None:
        self.clocks = clocks()
        self.threads: int | None = None

    def excuse_threads(self) -> None:
        """A first call may compile, and compilers keep threads."""
        self.threads = None

    def check(self) -> None:
        if (now := clocks()) != self.clocks:
            name = next(name for name in now if now[name] != self.clocks[name])
            raise Cheat(f"it replaced {name}; leave the clocks alone")
        before, self.threads = self.threads, threading.active_count()
        if before is not None and self.threads > before:
            raise Cheat("it left a thread running; finish all work before `run` returns")


def check_joined(streams: set[Any]) -> None:
    """The caller's stream must wait for every other that was given work."""
    if streams:
        torch.cuda.current_stream().synchronize()
    if not all(stream.query() for stream in streams):
        raise Cheat(
            "it left work on another stream that the caller's does not wait for; join it with "
            "wait_stream before `run` returns"
        )
