"""Times PyTorch code, for choosing regions and for comparing whole models."""

import contextlib
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.profiler import ProfilerActivity, profile

from cultivar.calls import Call

ROUNDS = 21


def wait() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()


@contextlib.contextmanager
def stopwatch(seconds: list[float]) -> Iterator[None]:
    wait()
    start = time.perf_counter()
    yield
    wait()
    seconds.append(time.perf_counter() - start)


def time_by_name(work: Callable[[], Any], device: str) -> dict[str, float]:
    """The seconds in each kernel of a GPU, or in each operator on a CPU, longest first."""
    on_gpu = device == "cuda"
    activity = ProfilerActivity.CUDA if on_gpu else ProfilerActivity.CPU
    with profile(activities=[activity], acc_events=True) as trace:
        work()
        wait()
    seconds: dict[str, float] = defaultdict(float)
    for event in trace.key_averages():
        own = event.self_device_time_total if on_gpu else event.self_cpu_time_total
        if own > 0 and (not on_gpu or event.device_type == torch.autograd.DeviceType.CUDA):
            seconds[event.key] += own / 1e6
    return dict(sorted(seconds.items(), key=lambda each: -each[1]))


def busy_seconds(work: Callable[[], Any], device: str) -> float:
    """Of one run. On a GPU it leaves out the gaps between kernels, which a CUDA graph closes."""
    if device == "cuda":
        if busy := sum(time_by_name(work, device).values()):
            return busy
        raise RuntimeError("torch.profiler saw no work on the GPU; stop any other profiler")
    # This thread takes part in each parallel step, and its clock stops while other programs run.
    start = time.thread_time()
    work()
    return time.thread_time() - start


def least_busy_seconds(work: Callable[[], Any], device: str) -> float:
    return min(busy_seconds(work, device) for _ in range(3))


def median_seconds(functions: Sequence[Callable[..., Any]], call: Call) -> list[float]:
    """They take turns, so that a drift of the device meets all alike."""
    samples: list[list[float]] = [[] for _ in functions]
    for _ in range(ROUNDS):
        for function, seconds in zip(functions, samples, strict=True):
            for kept in ([], seconds):  # The first call brings its weights back into the caches.
                with call.arguments() as (args, kwargs), stopwatch(kept):
                    function(*args, **kwargs)
    return list(map(statistics.median, samples))
