#!/usr/bin/env python3
"""Times one GPU MODE submission in three ways, to tell its harness's method from the kernel."""

import argparse
import importlib
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

CALLS = 40
HEAD_START_CYCLES = 10_000_000


def flush_l2() -> None:
    torch.empty(256 << 20, dtype=torch.uint8, device="cuda").view(torch.int64).fill_(1)


def between_events(call: Callable[[], Any], *, head_start: bool) -> tuple[float, float]:
    """Microseconds between two events that are queued behind the flush, and in the call itself."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.cuda.synchronize()
    if head_start:
        torch.cuda._sleep(HEAD_START_CYCLES)
    flush_l2()
    start.record()
    began = time.perf_counter()
    call()
    on_host = time.perf_counter() - began
    end.record()
    torch.cuda.synchronize()
    return 1e3 * start.elapsed_time(end), 1e6 * on_host


def device_span(call: Callable[[], Any]) -> tuple[float, float]:
    """Microseconds from the first device work to the last on an idle device, and in that work."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(CALLS):
            flush_l2()
            torch.cuda.synchronize()
            call()
            torch.cuda.synchronize()
    work = sorted(
        (each.time_range.start, each.time_range.end)
        for each in profile.events()
        if each.device_type.name == "CUDA"
    )
    size = len(work) // CALLS
    calls = [work[first + 1 : first + size] for first in range(0, size * CALLS, size)]
    return (
        statistics.median(each[-1][1] - each[0][0] for each in calls),
        statistics.median(sum(end - start for start, end in each) for each in calls),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problem", type=Path, help="the folder with task.yml")
    parser.add_argument("export", type=Path, help="the folder with submission.py")
    parser.add_argument("case", nargs="+", metavar="KEY=INTEGER", help="a benchmark of task.yml")
    options = parser.parse_args()
    sys.path[:0] = map(str, [options.export, options.problem, options.problem.parent])
    problem, submission = map(importlib.import_module, ["reference", "submission"])
    case = {key: int(value) for key, value in (each.split("=") for each in options.case)}

    def checked_call(*, head_start: bool) -> tuple[float, float]:
        """As in its ranked run, each call has new inputs and is followed by a check."""
        data = problem.generate_input(**case)
        copy = tuple(each.clone() for each in data)
        answers = []
        times = between_events(
            lambda: answers.append(submission.custom_kernel(data)), head_start=head_start
        )
        problem.check_implementation(copy, answers[0])
        return times

    checked_call(head_start=False)
    for head_start, name in [(False, "as its harness does"), (True, "with the launches queued")]:
        calls = [checked_call(head_start=head_start) for _ in range(CALLS)]
        events, host = map(statistics.median, zip(*calls, strict=True))
        print(f"{name}: {events:.1f} us ({host:.1f} on the host)")
    data = problem.generate_input(**case)
    span, busy = device_span(lambda: submission.custom_kernel(data))
    print(f"as our judge does: {span:.1f} us, of which the device is busy for {busy:.1f}")


if __name__ == "__main__":
    main()
