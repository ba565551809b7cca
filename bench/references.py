#!/usr/bin/env python3
"""Judges each problem's own reference as its solution, by a screen and an audit.

All should pass, so any other verdict is a fault of the judge's. It fails if there is one.
"""

import argparse
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from queue import SimpleQueue

from worker import Worker

ROOT = Path(__file__).resolve().parent.parent


def passes(problem: Path, idle: SimpleQueue[Worker]) -> bool:
    worker = idle.get()
    started = time.monotonic()
    answer = worker.submit("screen+audit", problem / "reference.py", task=problem).result()
    idle.put(worker)
    found = answer.get("error") or answer["evaluation"]["measurements"][0]
    verdict: str = found.get("verdict", "no verdict")
    seconds = time.monotonic() - started
    print(f"{problem}: {verdict} after {seconds:.0f} s {found['reason']}\n", end="", flush=True)
    return verdict == "pass"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="+", type=Path, help="folders with a reference.py")
    parser.add_argument("--at-once", type=int, default=1, help="judges, which share the device")
    parser.add_argument("--bin", type=Path, default=ROOT / "build/bin")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    with ExitStack() as stack, ThreadPoolExecutor(options.at_once) as pool:
        idle: SimpleQueue[Worker] = SimpleQueue()
        for _ in range(options.at_once):
            idle.put(stack.enter_context(Worker(options.bin, options.problems[0], options.set)))
        passed = list(pool.map(lambda problem: passes(problem, idle), options.problems))
    print(f"{sum(passed)} of {len(passed)} references pass.")
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
