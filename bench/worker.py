"""Gives jobs to one warm judge, through cultivar-bench."""

import json
import math
import statistics
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Json = dict[str, Any]
# Takes a purpose and kernels.
Evaluate = Callable[..., Json]


@contextmanager
def warm_worker(programs: Path, task: Path, settings: list[str]) -> Iterator[Evaluate]:
    command = [str(programs / "cultivar-bench"), str(task), *settings]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as worker:

        def evaluate(purpose: str, *kernels: Path) -> Json:
            assert worker.stdout is not None
            print(purpose, *kernels, sep="\t", file=worker.stdin, flush=True)
            found: Json = json.loads(worker.stdout.readline())
            for each in found["evaluation"]["measurements"]:
                if each["verdict"] not in ("pass", "pending"):
                    raise SystemExit(f"{each['verdict']}: {each['reason']}")
            return found

        yield evaluate


def hold_duels(evaluate: Evaluate, kernel: Path, rival: Path, count: int) -> str:
    """How they went, in a sentence."""
    duels = [evaluate("duel", kernel, rival) for _ in range(count)]
    gains = [
        math.log(slow / fast)
        for duel in duels
        for fast, slow in zip(
            *(side["rounds_us"] for side in duel["evaluation"]["measurements"]), strict=True
        )
    ]
    return (
        f"promoted {sum(duel['won'] for duel in duels)} times in {count}; over {len(gains)} "
        f"rounds, in {sum(duel['seconds'] for duel in duels):.0f} s, it gained "
        f"{statistics.mean(gains):+.2%} with a deviation of {statistics.stdev(gains):.2%}"
    )
