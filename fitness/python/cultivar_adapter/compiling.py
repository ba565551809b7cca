"""A reference under torch.compile."""

import contextlib
import fcntl
import os
import signal
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from cultivar_adapter.tensors import Json

LONGEST_TURN_SECONDS = 120
CALLS_QUEUED = 16
CYCLES_TO_QUEUE_A_CALL = 200_000


def take_turns_at_device(lock: Path) -> None:
    """Has autotuning time its choices alone: apart from the judge's calls, and other compilers'."""
    from torch._inductor.runtime.benchmarking import benchmarker

    depth = 0

    @contextlib.contextmanager
    def turn() -> Iterator[None]:
        nonlocal depth
        with lock.open() as file:
            if depth == 0:
                fcntl.flock(file, fcntl.LOCK_EX)
                signal.alarm(LONGEST_TURN_SECONDS)  # It ends this process, and frees the lock.
            depth += 1
            try:
                yield
            finally:
                depth -= 1
                if depth == 0:
                    signal.alarm(0)

    benchmarker.benchmark_gpu = turn()(benchmarker.benchmark_gpu)


def queue_ahead_of_device() -> None:
    """Has autotuning time its choices' kernels, and not the host that launches them.

    It times each launch between two events, which holds only while the device has work queued. A
    busy host falls behind, so that all choices read alike and a slow one may win.
    """
    from torch._inductor.runtime.benchmarking import benchmarker

    make_events = benchmarker.get_event_pairs

    def make_events_and_hold(calls: int) -> Any:
        events = make_events(calls)
        torch.cuda._sleep(min(calls, CALLS_QUEUED) * CYCLES_TO_QUEUE_A_CALL)
        return events

    benchmarker.get_event_pairs = make_events_and_hold


def compiled(function: Any, order: Json) -> Any:
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = order["compile_cache"]
    from torch._inductor import config

    # Autotuning compiles its choices in this many threads. The other setting starts processes.
    config.compile_threads = 1
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = str(len(os.sched_getaffinity(0)))
    torch._dynamo.config.cache_size_limit = 8 + len(order["task"]["workloads"])
    with contextlib.suppress(ImportError):  # It came with PyTorch 2.5.
        take_turns_at_device(Path(order["device_lock"]))
    with contextlib.suppress(
        ImportError, AttributeError
    ):  # Others queue a long flush of the cache.
        queue_ahead_of_device()
    return torch.compile(function, mode=order["compile_mode"], dynamic=False)
