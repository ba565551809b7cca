"""One way to compile one model, and what is measured of it. Each has a process to itself."""

import copy
import fcntl
import functools
import math
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import torch
from subjects import Subject

import cultivar
from cultivar.accuracy import relative_error
from cultivar.calls import Call, tensors_in
from cultivar.timing import stopwatch, time_by_name

CALLS = {"cuda": 20, "cpu": 2}  # In a row, for one sample.
WARM_UP_CALLS = 4
CHECKED_CALLS = 3
SHOWN_KERNELS = 12


class Variant(NamedTuple):
    subject: Subject
    batch: int
    mode: str = "default"
    freezing: bool = False
    winners: Path | None = None  # With these it is the applied model, and else a baseline.

    @property
    def name(self) -> str:
        return "cultivar" if self.winners else self.mode + ", freezing" * self.freezing


def autotune_in_turn() -> None:
    """Otherwise processes would spoil each other's timings, and Inductor would choose badly."""
    from torch._inductor.runtime.benchmarking import benchmarker

    own = benchmarker.benchmark_gpu

    def benchmark_gpu(*args: Any, **kwargs: Any) -> Any:
        with Path(tempfile.gettempdir(), "cultivar-autotune.lock").open("a") as lock:
            fcntl.lockf(lock, fcntl.LOCK_EX)
            return own(*args, **kwargs)

    benchmarker.benchmark_gpu = benchmark_gpu


@functools.cache
def warmed(variant: Variant) -> tuple[Any, Call]:
    """The compiled model, and the call that it is timed on."""
    autotune_in_turn()
    torch._inductor.config.freezing = variant.freezing
    model = variant.subject.model()
    call = Call(model, (), variant.subject.arguments(model, variant.batch))
    if variant.winners:
        compiled = cultivar.apply(model, variant.winners, mode=variant.mode, dynamic=False)
    else:
        compiled = torch.compile(model, mode=variant.mode, dynamic=False)
    for _ in range(WARM_UP_CALLS):
        call.results(compiled)
    return compiled, call


def warm_up(variant: Variant) -> dict[str, Any]:
    compiled, _ = warmed(variant)
    if variant.winners:
        return {"replaced": compiled.replaced}
    skips = torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]
    return {"cuda_graphs_skipped": skips} if skips else {}


def sample_seconds(variant: Variant) -> float:
    """For each of some calls in a row, so that the host works ahead as it does in serving."""
    compiled, call = warmed(variant)
    count, seconds = CALLS[variant.subject.device], list[float]()
    with call.arguments() as (_, arguments):
        compiled(**arguments)
        with stopwatch(seconds):
            for _ in range(count):
                compiled(**arguments)
    return seconds[0] / count


def profile(variant: Variant) -> dict[str, Any]:
    compiled, call = warmed(variant)
    with call.arguments() as (_, arguments):
        seconds = time_by_name(lambda: compiled(**arguments), variant.subject.device)
    longest = list(seconds.items())[:SHOWN_KERNELS]
    return {
        "busy_us": round(1e6 * sum(seconds.values())),
        "longest_us": [(name[:70], round(1e6 * each)) for name, each in longest],
    }


def closeness(variant: Variant) -> dict[str, Any]:
    """Each output's and cache's distance from a float32 run, against the original's distance.

    The inputs are new, and there are several calls, so that a stale CUDA graph would show.
    """
    fast, warm = warmed(variant)
    model, wide_model = warm.model, copy.deepcopy(warm.model).float()
    given = variant.subject.arguments(model, variant.batch, seed=2)
    widened = {id(x): x.float() for x in tensors_in(given) if x.is_floating_point()}

    def results(function: Any, arguments: dict[str, Any]) -> list[Any]:
        call = Call(model, (), arguments)
        return call.results(lambda **own: [function(**own) for _ in range(CHECKED_CALLS)])

    own, found = results(model, given), results(fast, given)
    torch.backends.cudnn.allow_tf32 = False
    expected = results(wide_model, copy.deepcopy(given, widened))
    errors = [
        (relative_error(x, precise), relative_error(y, precise))
        for x, y, precise in zip(found, own, expected, strict=True)
    ]
    worst = max(x / y if y else math.inf for x, y in errors if x or y)
    return {
        "is_close": worst <= 2,
        "worst_ratio": round(worst, 2),
        "error": round(errors[0][0], 5),
        "bfloat16_error": round(errors[0][1], 5),
        "replaced": fast.replaced,
    }
