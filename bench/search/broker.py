#!/usr/bin/env python3
"""Measures a real broker and a synced Redis under simulated workers, all on two cores."""

import argparse
import csv
import json
import os
import resource
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
WINDOW = 100_000
MORE_KNOBS = "".join(
    f"constexpr int kSpare{knob} = 8;  // knob: 1 2 4 8 16 32 64 128\n" for knob in range(5)
)


@dataclass
class Sample:
    seconds: float
    broker_cpu_seconds: float


def write_task(folder: Path) -> None:
    """Fourteen workloads, and a real kernel with enough knobs never to run out of settings."""
    rows = {"shape": ["rows", "width"], "dtype": "bfloat16"}
    definition = {
        "name": folder.name,
        "axes": {"rows": {"type": "var"}, "width": {"type": "const", "value": 4096}},
        "inputs": {"x": rows, "weight": {"shape": ["width"], "dtype": "bfloat16"}},
        "outputs": {"y": rows},
        "reference": "def run(x, weight):\n    return x * weight\n",
    }
    workloads = [{"uuid": f"w{i}", "axes": {"rows": 2**i}, "inputs": {}} for i in range(14)]
    folder.mkdir(parents=True)
    (folder / "definition.json").write_text(json.dumps(definition))
    (folder / "workload.jsonl").write_text("\n".join(map(json.dumps, workloads)))
    (folder / "start.cu").write_text(MORE_KNOBS + (ROOT / "bench/kernels/rmsnorm.cu").read_text())


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def cpu_seconds(process: subprocess.Popen[str]) -> float:
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def output_of(*command: Any) -> str:
    return subprocess.check_output(list(map(str, command)), text=True, stderr=subprocess.DEVNULL)


def once_it_works(ask: Callable[[], str]) -> str:
    deadline = time.monotonic() + 120
    while True:
        try:
            return ask()
        except subprocess.CalledProcessError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.02)


class Bench:
    def __init__(self, options: argparse.Namespace, folder: Path, stack: ExitStack) -> None:
        self.options, self.folder, self.stack = options, folder, stack
        self.cultivar = options.bin / "cultivar"
        self.redis_port = free_port()
        self.address = f"tcp://127.0.0.1:{free_port()}"
        self.key = folder / "key"
        output_of(self.cultivar, "keygen", self.key)
        self.log = stack.enter_context((folder / "log").open("w"))

    def start(self, *command: Any, stdout: int | None = None) -> subprocess.Popen[str]:
        words = list(map(str, command))
        process = subprocess.Popen(
            words, text=True, stdout=stdout or self.log, stderr=self.log, cwd=self.folder
        )
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        return process

    def redis(self, *command: str) -> str:
        return output_of("redis-cli", "-p", self.redis_port, *command)

    def ask(self, *command: Any) -> str:
        return output_of(self.cultivar, *command, "--broker", self.address, "--key", self.key)

    def start_redis(self) -> None:
        durable = ["--appendonly", "yes", "--appendfsync", "always", "--save", ""]
        self.start("redis-server", "--bind", "127.0.0.1", "--port", self.redis_port, *durable)
        once_it_works(lambda: self.redis("ping"))

    def redis_bytes(self) -> int:
        return int(self.redis("info", "memory").partition("used_memory:")[2].split()[0])

    def start_broker(self, *more: str) -> subprocess.Popen[str]:
        flags = ["--listen", self.address, "--key", self.key, "--metrics", "127.0.0.1:0"]
        store = f"redis://127.0.0.1:{self.redis_port}"
        broker = self.start(self.cultivar, "broker", "--redis", store, *flags, *more)
        once_it_works(lambda: self.ask("status"))
        return broker

    def redis_rate(self) -> float:
        flags = ["-t", "set", "-d", 600, "-c", 1, "-P", 128, "-n", 500_000, "--csv"]
        table = output_of("redis-benchmark", "-p", self.redis_port, *flags)
        self.redis("flushall")
        return float(next(csv.DictReader(table.splitlines()))["rps"])

    def load(self, broker: subprocess.Popen[str]) -> dict[int, Sample]:
        """By the number of results that had been acknowledged."""
        fleet = self.start(
            *(self.options.bin / "cultivar-fleet", self.address, self.key),
            *(self.options.workers, self.options.job_seconds),
            stdout=subprocess.PIPE,
        )
        samples = {0: Sample(time.monotonic(), cpu_seconds(broker))}
        for line in fleet.stdout or []:
            samples[int(line)] = Sample(time.monotonic(), cpu_seconds(broker))
            if int(line) >= self.options.results + WINDOW // 2:
                fleet.kill()
                return samples
        raise SystemExit((self.folder / "log").read_text()[-2000:])

    def run(self) -> None:
        self.start_redis()
        raw = self.redis_rate()
        broker = self.start_broker()
        for number in range(self.options.tasks):
            write_task(self.folder / f"tasks/rmsnorm_h4096_{number:03}")
        self.ask("submit", self.folder / "tasks", "--time", "8h")

        samples = self.load(broker)
        rate = max(samples) / (samples[max(samples)].seconds - samples[0].seconds)
        print(f"{rate:,.0f} stored results a second, {rate / raw:.3f} of Redis's {raw:,.0f}")
        costs = []
        for middle in (WINDOW, self.options.results):
            first, last = samples[middle - WINDOW // 2], samples[middle + WINDOW // 2]
            costs.append((last.broker_cpu_seconds - first.broker_cpu_seconds) / WINDOW * 1e6)
            pace = WINDOW / (last.seconds - first.seconds)
            print(
                f"around {middle:,}: {pace:,.0f} a second, {costs[-1]:.1f} us of the broker's each"
            )
        print(f"that cost grew by {costs[1] / costs[0] - 1:.1%}")

        time.sleep(1)
        searches = [json.loads(line) for line in self.ask("status", "--json").splitlines()]
        variants = sum(search["evaluated"] for search in searches)
        promotions = sum(search["promotions"] for search in searches)
        used = self.redis_bytes()
        print(f"{variants:,} variants, {promotions:,} promotions, {used / variants:.0f} bytes each")
        broker.kill()
        broker.wait()
        killed = time.monotonic()
        self.start_broker()
        print(f"a new broker answered after {time.monotonic() - killed:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=1000)
    parser.add_argument("--tasks", type=int, default=200)
    parser.add_argument("--results", type=int, default=1_000_000, help="a multiple of 10,000")
    parser.add_argument("--job-seconds", type=float, default=0, help="0: as fast as they can")
    parser.add_argument("--dir", type=Path, help="on the disk that Redis is to sync to")
    parser.add_argument("--bin", type=Path, default=ROOT / "build/bin")
    options = parser.parse_args()
    options.bin = options.bin.resolve()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with tempfile.TemporaryDirectory(dir=options.dir) as folder, ExitStack() as stack:
        Bench(options, Path(folder).resolve(), stack).run()


if __name__ == "__main__":
    main()
