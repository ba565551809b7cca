#!/usr/bin/env python3
"""Judges each problem's own reference as its solution.

All should pass, so any other verdict is a fault of the judge's. It fails if there is one.
"""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from worker import Worker

ROOT = Path(__file__).resolve().parent.parent
# The next problems are read and built while one is judged.
AT_ONCE = 3


def passes(worker: Worker, job: str, problem: Path) -> bool:
    answer = worker.submit(job, problem / "reference.py", task=problem).result()
    found = answer.get("error") or answer["evaluation"]["measurements"][0]
    verdict: str = found.get("verdict", "no verdict")
    print(f"{problem}, {job}: {verdict} {found['reason']}\n", end="", flush=True)
    return verdict == "pass"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="+", type=Path, help="folders with a reference.py")
    parser.add_argument("--job", choices=["screen", "screen+audit"], default="screen+audit")
    parser.add_argument("--bin", type=Path, default=ROOT / "build/bin")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    with (
        Worker(options.bin, options.problems[0], options.set) as worker,
        ThreadPoolExecutor(AT_ONCE) as pool,
    ):
        passed = list(pool.map(lambda each: passes(worker, options.job, each), options.problems))
    print(f"{sum(passed)} of {len(passed)} references pass.")
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
