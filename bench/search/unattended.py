#!/usr/bin/env python3
"""Measures what a run that is left alone can cost, in dollars, time and memory.

The broker, Redis and the worker that asks the model are real. The model is a stand-in that keeps
its own bill. The devices are simulated, except under `deadline`, which is a real run on the CPU.
"""

import argparse
import json
import os
import random
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from provider import PRICES, Provider

from broker import ROOT, Bench, output_of, write_task

KERNEL = (ROOT / "bench/kernels/rmsnorm.cu").read_text()
NO_BRAKES = [f"--set=search.{each}=0" for each in ("fruitless_drafts", "bound_margin")]
LEASE = "--set=broker.lease_seconds=2"


def new_kernel(number: int) -> str:
    return f"IDEA: Reply {number}.\n```cuda\nconstexpr int kReply = {number};\n{KERNEL}```\n"


class Cluster:
    def __init__(self, bench: Bench, provider: Provider, tasks: int, *flags: Any) -> None:
        self.bench, self.provider = bench, provider
        bench.start_redis()
        self.broker = bench.start_broker(LEASE)
        self.worker = self.start_worker()
        bench.start(bench.options.bin / "cultivar-fleet", bench.address, bench.key, 4, 0)
        for number in range(tasks):
            write_task(bench.folder / f"tasks/task{number}")
        tuning = ["--set=search.knob_trials=0", "--set=search.infill_rate=0"]
        bench.ask("submit", bench.folder / "tasks", provider.flag, PRICES, *tuning, *flags)

    def start_worker(self) -> subprocess.Popen[str]:
        bench = self.bench
        flags = ["--no-device", "--broker", bench.address, "--key", bench.key, self.provider.flag]
        return bench.start(bench.cultivar, "worker", *flags)

    def kill_one(self, chance: random.Random) -> None:
        if chance.random() < 0.5:
            self.worker.kill()
            self.worker = self.start_worker()
        else:
            self.broker.kill()
            self.broker.wait()
            self.broker = self.bench.start_broker(LEASE)

    def await_requests(self, count: float) -> bool:
        """Says whether so many came before every search had ended."""
        while self.provider.requests < count:
            lines = self.bench.ask("status", "--json").splitlines()
            if all(json.loads(each)["state"] not in ("running", "waiting") for each in lines):
                return False
            time.sleep(0.2)
        return True


class Parts:
    """Each public method is a part of the benchmark, which prints what it finds."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options

    def bill(self) -> None:
        with ThreadPoolExecutor(self.options.at_once) as pool:
            shares = list(pool.map(self._share_billed, range(self.options.runs)))
        print(
            f"the bill passed --usd in {sum(each > 1 for each in shares)} of {len(shares)} runs; "
            f"it was from {min(shares):.0%} to {max(shares):.0%} of it"
        )

    def use(self) -> None:
        for tasks, usd in [(6, 3), (1, 50), (6, 50), (200, 50)]:
            provider = Provider(new_kernel)
            with self._cluster(provider, tasks, f"--usd={usd}", *NO_BRAKES) as cluster:
                cluster.await_requests(float("inf"))
            print(f"--usd {usd}, {tasks} tasks: {provider.requests} replies, ${provider.bill:.2f}")

    def useless(self) -> None:
        for tasks in (1, 60):
            provider = Provider(lambda _: "I would rather not.")
            with self._cluster(provider, tasks) as cluster:
                cluster.await_requests(1000)
            print(f"with {tasks} tasks, a model that writes no code is asked {provider.requests}")

    def memory(self) -> None:
        with self._cluster(Provider(new_kernel), self.options.tasks, *NO_BRAKES) as cluster:
            bench, pid = cluster.bench, cluster.broker.pid
            for replies in self.options.replies:
                cluster.await_requests(replies)
                bench.ask("pause")
                count = cluster.provider.requests
                pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
                own, stored = pages * os.sysconf("SC_PAGE_SIZE") / 1e3, bench.redis_bytes() / 1e3
                store = f"--redis=redis://127.0.0.1:{bench.redis_port}"
                print(
                    f"at {count} replies, the broker has {own / count:.1f} KB for each and Redis "
                    f"{stored / count:.1f} KB; status takes {seconds_of(bench.ask, 'status'):.2f} s"
                    f", or {seconds_of(output_of, bench.cultivar, 'status', store):.2f} s from the "
                    "store",
                    flush=True,
                )
                bench.ask("resume")

    def deadline(self) -> None:
        cultivar = self.options.bin / "cultivar"
        for stops_judge in (False, True):
            with tempfile.TemporaryDirectory() as folder:
                for number in range(60):
                    output_of(cultivar, "init", f"{folder}/tasks/task{number}", "--target=cpu")
                command = [cultivar, "run", "tasks", "--time=30s", "--json"]
                began = time.monotonic()
                pipes: Any = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
                with subprocess.Popen(command, cwd=folder, text=True, **pipes) as run:
                    if stops_judge:
                        time.sleep(12)
                        stop_judges(run.pid)
                    ended = [json.loads(line) for line in run.communicate()[0].splitlines()]
            print(
                f"--time 30s{', with a stopped judge,' * stops_judge} exits {run.returncode} after "
                f"{time.monotonic() - began:.1f} s; {sum(bool(e['champion']) for e in ended)} of "
                f"{len(ended)} tasks have a champion"
            )

    def _share_billed(self, seed: int) -> float:
        chance = random.Random(seed)
        usd, provider = chance.randint(3, 12), Provider(new_kernel, seed, losses=0.1)
        with self._cluster(provider, chance.randint(1, 6), f"--usd={usd}") as cluster:
            for _ in range(2):
                if cluster.await_requests(provider.requests + chance.randint(1, 4)):
                    cluster.kill_one(chance)
            cluster.await_requests(float("inf"))
        return provider.bill / usd

    @contextmanager
    def _cluster(self, provider: Provider, tasks: int, *flags: str) -> Iterator[Cluster]:
        with provider, tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
            yield Cluster(Bench(self.options, Path(folder), stack), provider, tasks, *flags)


def seconds_of(call: Any, *arguments: Any) -> float:
    def once() -> float:
        began = time.monotonic()
        call(*arguments)
        return time.monotonic() - began

    return statistics.median(once() for _ in range(3))


def stop_judges(parent: int) -> None:
    for judge in output_of("pgrep", "--parent", parent, "--exact", "cultivar-judge").split():
        os.kill(int(judge), signal.SIGSTOP)


def main() -> None:
    parts = [name for name in vars(Parts) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--runs", type=int, default=200, help="for bill")
    parser.add_argument("--at-once", type=int, default=8, help="of those runs")
    parser.add_argument("--replies", type=int, nargs="+", default=[2000, 20000], help="for memory")
    parser.add_argument("--tasks", type=int, default=20, help="for memory")
    parser.add_argument("--bin", type=Path, default=ROOT / "build/bin")
    options = parser.parse_args()
    options.bin = options.bin.resolve()
    for part in options.parts:
        getattr(Parts(options), part)()


if __name__ == "__main__":
    main()
