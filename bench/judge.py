#!/usr/bin/env python3
"""Measures the judge on SOL-ExecBench's rmsnorm, beside that benchmark's own command line."""

import argparse
import json
import re
import signal
import statistics
import subprocess
import tempfile
import time
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

import official
from worker import Evaluate, hold_duels, warm_worker, where_time_goes

HERE = Path(__file__).resolve().parent
CUDA_KERNEL = HERE / "kernels/rmsnorm.cu"
TRITON_KERNEL = HERE / "kernels/rmsnorm.py"
# Five of the 14 workloads take 2.8% longer, which is 1% of their geometric mean.
SLOWER_TWIN = ("kRedone = 0;", "kRedone = 30;")


class Bench:
    """Each public method is a part of the benchmark, which prints what it finds."""

    def __init__(self, options: argparse.Namespace, stack: ExitStack) -> None:
        self.options = options
        self.stack = stack
        self.scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.task = options.sol_execbench / "examples/cuda_cpp/rmsnorm"

    def cuda(self) -> None:
        self._sweep("CUDA", self.task, "--start", str(CUDA_KERNEL))

    def triton(self) -> None:
        self._sweep("Triton", self.task, "--start", str(TRITON_KERNEL))

    def heavy(self) -> None:
        self._sweep("heavy", HERE / "heavy")

    def flat(self) -> None:
        """In a search with a model, which is never answered."""
        source = re.sub(r" *// knob:.*", "", CUDA_KERNEL.read_text())
        source += "".join(f"constexpr int kIdle{i} = 1;  // knob: 1 2 3 4 5\n" for i in range(3))
        (start := self.scratch / "flat.cu").write_text(source)
        folder = self.scratch / "flat"
        cultivar = self.options.bin / "cultivar"
        command = [cultivar, "run", self.task, "--dir", folder, "--start", start]
        command += ["--model", f"exchange:{folder}-mail", f"--set=worker.cache={folder}-cache"]
        subprocess.run(command, capture_output=True, check=True)
        listing = subprocess.check_output([cultivar, "variants", "--json", "--dir", folder])
        trials = sum(json.loads(line)["operator"] == "knob" for line in listing.splitlines())
        print(f"three knobs that change nothing: {trials} trials")

    def verdict(self) -> None:
        found = [
            self._evaluate("screen", self._twin("kPadding = 0;", f"kPadding = {padding};"))
            for padding in range(1, 6)
        ]
        seconds = [each["seconds"] for each in found]
        building = statistics.median(each["evaluation"]["build_seconds"] for each in found)
        print(
            f"one new source to a verdict: median {statistics.median(seconds):.2f} s, "
            f"worst {max(seconds):.2f} s of {len(seconds)}; {building:.2f} s is the compiler's"
        )

    def profile(self) -> None:
        """Of the judge's time, for the same kernels by each route."""
        twins = [self._twin("kPadding = 0;", f"kPadding = {padding};") for padding in range(6, 12)]
        for purpose in ("trial", "screen", "baseline"):
            found = [self._evaluate(purpose, twin)["evaluation"] for twin in twins][1:]
            latency = statistics.geometric_mean(
                each["measurements"][0]["latency_us"] for each in found
            )
            print(f"a {purpose}, which reads {latency:.3f} us: {where_time_goes(found)}")

    def check(self) -> None:
        """Twice, with a cache that is empty at first."""
        command = [self.options.bin / "cultivar", "check", self.task, TRITON_KERNEL]
        settings = [f"worker.cache={self.scratch}/check-cache", *self.options.set]
        command += [f"--set={setting}" for setting in settings]
        for label in ("a first check", "a second check"):
            started = time.monotonic()
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as check:
                assert check.stdout is not None
                said = [(time.monotonic() - started, line.strip()) for line in check.stdout]
            print(
                f"{label} ended after {time.monotonic() - started:.1f} s, with {check.returncode}"
            )
            for when, line in said[:6]:
                print(f"  {when:5.1f} s  {line}")

    def official_check(self) -> None:
        started = time.monotonic()
        official.run_triton(self.options.sol_execbench, self.task, TRITON_KERNEL)
        print(f"the official command on that kernel ended after {time.monotonic() - started:.1f} s")

    def agreement(self) -> None:
        theirs = official.latencies_us(self.options.sol_execbench, self.task, CUDA_KERNEL)
        found = self._evaluate("baseline", CUDA_KERNEL)["evaluation"]
        timings = found["measurements"][0]["workloads"]
        ratios = [ours["latency_us"] / each for ours, each in zip(timings, theirs, strict=True)]
        print(
            f"our latency over the official one: {statistics.geometric_mean(ratios):.3f} "
            f"(by workload: {' '.join(f'{ratio:.2f}' for ratio in ratios)})"
        )

    def itself(self) -> None:
        self._duels("a kernel against itself", CUDA_KERNEL, self.options.self_duels)

    def gain(self) -> None:
        self._duels("against its slower twin", self._twin(*SLOWER_TWIN), self.options.gain_duels)

    def official(self) -> None:
        for at_once in self.options.at_once:
            rate = official.solutions_a_minute(self.options.sol_execbench, self.task, at_once)
            print(f"the official command, {at_once} at once: {rate:.1f} solutions a minute")

    def _sweep(self, label: str, task: Path, *more: str) -> None:
        """Tunes with an empty build cache, and counts from the first champion's promotion on."""
        folder = self.scratch / label
        cultivar = self.options.bin / "cultivar"
        settings = ["search.knob_trials=2000", "search.splice=false", "judge.sanitize=false"]
        settings += [f"worker.cache={folder}-cache", "worker.devices=1", *self.options.set]
        command = [cultivar, "run", task, "--dir", folder, "--target", "cuda", *more]
        command += [f"--set={setting}" for setting in settings]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as run:
            assert run.stderr is not None
            said = b""
            while b"the champion is" not in said:
                if not (line := run.stderr.readline()):
                    raise SystemExit(said.decode())
                said += line
            time.sleep(self.options.seconds)
            run.send_signal(signal.SIGINT)
            run.communicate()

        listing = subprocess.check_output([cultivar, "variants", "--json", "--dir", folder])
        judged = [each for each in map(json.loads, listing.splitlines()) if each["seconds"]]
        # A setting whose machine code was known took none of the judge's time.
        judged = [each for each in judged if each["judge_seconds"]]
        judged.sort(key=lambda each: each["seconds"])
        # The first few were built while the champion was audited, so they would flatter the rate.
        start = judged[-1]["seconds"] - 0.7 * self.options.seconds
        before, *timed = [each for each in judged if each["seconds"] >= start]
        wall = timed[-1]["seconds"] - before["seconds"]
        share = {
            part: sum(each[f"{part}_seconds"] for each in timed) / wall
            for part in ("judge", "wait", "kernel")
        }
        print(
            f"{label}: {60 * len(timed) / wall:.0f} candidates a minute ({len(timed)} in "
            f"{wall:.1f} s, {sum(each['verdict'] == 'pass' for each in timed)} passed); the judge "
            f"is busy {share['judge']:.0%} of the time, waits for runners {share['wait']:.0%}, "
            f"and the device runs candidates {share['kernel']:.0%}"
        )

    def _duels(self, label: str, rival: Path, count: int) -> None:
        print(f"{label}: {hold_duels(self._evaluate, CUDA_KERNEL, rival, count)}")

    def _twin(self, old: str, new: str) -> Path:
        twin = Path(tempfile.mkdtemp(dir=self.scratch)) / "twin.cu"
        twin.write_text(CUDA_KERNEL.read_text().replace(old, new))
        return twin

    @cached_property
    def _evaluate(self) -> Evaluate:
        """By a worker that has judged one kernel already."""
        settings = [f"worker.cache={self.scratch}/cache", *self.options.set]
        evaluate = self.stack.enter_context(warm_worker(self.options.bin, self.task, settings))
        evaluate("screen", CUDA_KERNEL)
        return evaluate


def main() -> None:
    parts = [name for name in vars(Bench) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sol_execbench", type=Path, help="a checkout, with its needs installed")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--bin", type=Path, default=HERE.parent / "build/bin")
    parser.add_argument("--seconds", type=float, default=60, help="for each sweep")
    parser.add_argument("--self-duels", type=int, default=200)
    parser.add_argument("--gain-duels", type=int, default=40)
    parser.add_argument("--at-once", type=int, nargs="+", default=[4, 8, 16])
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    with ExitStack() as stack:
        bench = Bench(options, stack)
        for part in options.parts:
            getattr(bench, part)()


if __name__ == "__main__":
    main()
