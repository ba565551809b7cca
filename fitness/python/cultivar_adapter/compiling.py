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


def compiled(function: Any, order: Json) -> Any:
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = order["compile_cache"]
    from torch._inductor import config

    # Autotuning compiles its choices in this many threads. The other setting starts processes.
    config.compile_threads = 1
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = str(len(os.sched_getaffinity(0)))
    torch._dynamo.config.cache_size_limit = 8 + len(order["task"]["workloads"])
    with contextlib.suppress(ImportError):  # It came with PyTorch 2.5.
        take_turns_at_device(Path(order["device_lock"]))
    return torch.compile(function, mode=order["compile_mode"], dynamic=False)
