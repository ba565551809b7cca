#!/usr/bin/env python3
"""Has a CPU kernel duel itself while other processes take every core, in bursts."""

import argparse
import multiprocessing
import os
import random
import time
from pathlib import Path

from worker import hold_duels, warm_worker

ROOT = Path(__file__).resolve().parent.parent


def make_noise() -> None:
    memory = bytearray(32 << 20)
    while True:
        end = time.monotonic() + random.uniform(0, 0.5)
        while time.monotonic() < end:
            bytes(memory)
        time.sleep(random.uniform(0, 0.5))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=ROOT / "build/bin")
    parser.add_argument("--duels", type=int, default=200)
    options = parser.parse_args()
    for _ in os.sched_getaffinity(0):
        multiprocessing.Process(target=make_noise, daemon=True).start()
    task = ROOT / "examples/cpu-matmul"
    with warm_worker(options.bin, task, []) as evaluate:
        print(hold_duels(evaluate, task / "start.cpp", task / "start.cpp", options.duels))


if __name__ == "__main__":
    main()
