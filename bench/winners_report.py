#!/usr/bin/env python3
"""Prints the results that bench/winners.py has written to a file: the latest for each winner."""

import argparse
import json
import math
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from worker import Json


@dataclass
class Speedup:
    """A ratio, and the ends of its 95% interval."""

    ratio: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.ratio:.3f} ({self.low:.3f} to {self.high:.3f})"


@dataclass
class Baseline:
    """Its measurement, and the winner's from the same job."""

    name: str
    measurement: Json
    winner: Json
    speedup: Speedup

    def speedup_on(self, workload: int) -> Speedup:
        slow, fast = (side["workloads"][workload] for side in (self.measurement, self.winner))
        ratio = slow["latency_us"] / fast["latency_us"]
        spread = math.exp(math.hypot(slow["margin"], fast["margin"]))
        return Speedup(ratio, ratio / spread, ratio * spread)


class Comparison:
    """Sorts one winner's jobs into the baselines that were timed and those that were not."""

    def __init__(self, result: Json) -> None:
        self.baselines: list[Baseline] = []
        self.failures: dict[str, str] = {}
        self.tf32: Baseline | None = None
        self.device = ""
        self.winner_failed = False
        self._add_pytorch(result["pytorch"])
        for name, answer in result["rivals"].items():
            if self._was_timed(name, answer):
                if not self.baselines:
                    self._add_contender("eager PyTorch", answer, 0)
                self._add_contender(name, answer, 1)

    def strongest(self) -> Baseline:
        return min(self.baselines, key=lambda each: each.speedup.ratio)

    def strongest_on(self, workload: int) -> Baseline:
        return min(self.baselines, key=lambda each: each.speedup_on(workload).ratio)

    def _was_timed(self, name: str, answer: Json) -> bool:
        if "error" in answer:
            self.failures[name] = answer["error"]["reason"]
            return False
        self.device = answer["evaluation"]["device"]["name"]
        *others, winner = answer["evaluation"]["measurements"]
        for each in others:
            if has_failed(each):
                self.failures[name] = failure_of(each)
        if has_failed(winner):
            self.failures[name] = f"the winner failed beside it, with {failure_of(winner)}"
            self.winner_failed = True
        return name not in self.failures

    def _add_contender(self, name: str, answer: Json, position: int) -> None:
        found = answer["evaluation"]["measurements"]
        speedup = Speedup(**answer["speedups"]["contenders"][position])
        self.baselines.append(Baseline(name, found[position], found[-1], speedup))

    def _add_pytorch(self, answer: Json) -> None:
        if not self._was_timed("the job with torch.compile", answer):
            return
        self._add_contender("eager PyTorch", answer, 0)
        evaluation, speedups = answer["evaluation"], answer["speedups"]
        winner = evaluation["measurements"][-1]
        for key, name in [("compiled", "torch.compile"), ("tf32", "eager PyTorch with TF32")]:
            if speedups[key]:
                baseline = Baseline(name, evaluation[key], winner, Speedup(**speedups[key]))
                if key == "tf32":
                    self.tf32 = baseline  # It is less precise, so it is shown apart.
                else:
                    self.baselines.append(baseline)
            elif evaluation.get(key):
                self.failures[name] = failure_of(evaluation[key])


def has_failed(measurement: Json) -> bool:
    """One is pending when another's failure ended the job."""
    return measurement["verdict"] not in ("pass", "pending")


def failure_of(measurement: Json) -> str:
    return f"{measurement['verdict']}: {measurement['reason']}"


def mean_of(speedups: list[Speedup]) -> Speedup:
    """The interval joins the ends of each one's own, so it is wider than it need be."""
    return Speedup(
        geometric_mean(each.ratio for each in speedups),
        geometric_mean(each.low for each in speedups),
        geometric_mean(each.high for each in speedups),
    )


def show_baseline(baseline: Baseline, remark: str = "") -> None:
    latency_us = baseline.measurement["latency_us"]
    print(f"  {baseline.name}: {latency_us:.2f} us, speed-up {baseline.speedup}{remark}")
    for note in baseline.measurement["notes"]:
        print(f"    note: {note}")


def show_speedups(comparison: Comparison, workloads: list[str]) -> None:
    strongest = comparison.strongest()
    fastest = [comparison.strongest_on(i) for i in range(len(workloads))]
    speedups = [baseline.speedup_on(i) for i, baseline in enumerate(fastest)]
    print(f"  speed-up over the strongest baseline, {strongest.name}: {strongest.speedup}")
    if len(workloads) > 1:
        print(f"  speed-up over each workload's fastest baseline: {mean_of(speedups)}")
    for baseline in comparison.baselines:
        show_baseline(baseline)
    if tf32 := comparison.tf32:
        is_right = tf32.measurement["verdict"] == "pass"
        show_baseline(tf32, f"; {'within' if is_right else 'outside'} the task's tolerance")
    for workload, baseline, speedup in zip(workloads, fastest, speedups, strict=True):
        if speedup.ratio < 1:
            noise = ", which is within the noise" if speedup.high >= 1 else ""
            print(f"  loses {workload} to {baseline.name}: {speedup}{noise}")
    for note in sorted({note for each in comparison.baselines for note in each.winner["notes"]}):
        print(f"  note on the winner: {note}")


def show_audit(answer: Json) -> bool:
    if "error" in answer:
        print(f"  the audit did not end: {answer['error']['reason']}")
        return False
    found = answer["evaluation"]["measurements"][0]
    if has_failed(found):
        print(f"  fails the audit, as {failure_of(found)}")
        return False
    shapes = found["drawn_shapes"]
    print(f"  passes the audit, with {len(shapes)} drawn shapes, in {answer['seconds']:.0f} s")
    if speedups := [each["reference_latency_us"] / each["latency_us"] for each in shapes]:
        mean, least = geometric_mean(speedups), min(speedups)
        print(f"    speed-up over the reference at those: {mean:.2f}, and at least {least:.2f}")
    for note in found["notes"]:
        print(f"    note: {note}")
    return True


def show_result(result: Json) -> bool:
    """Says whether the winner was timed, and passed every time."""
    comparison = Comparison(result)
    outcome = "not timed"
    if comparison.baselines:
        outcome = f"{comparison.strongest().winner['latency_us']:.2f} us on {comparison.device}"
    print(f"{result['name']}: {outcome}, after {result['seconds']:.0f} s")
    if comparison.baselines:
        show_speedups(comparison, result["workloads"])
    for name, reason in comparison.failures.items():
        print(f"  {name} does not run: {reason}")
    for name, reason in result["lacking"].items():
        print(f"  {name} does not have the operator: {reason}")
    is_right = not result["audit"] or show_audit(result["audit"])
    return bool(comparison.baselines) and is_right and not comparison.winner_failed


def show_kernelbench_means(results: list[Json]) -> None:
    problems = [Comparison(each) for each in results if each["name"].startswith("kernelbench/")]
    timed = [problem for problem in problems if problem.baselines]
    if not timed:
        return
    in_float32 = [problem.strongest().speedup for problem in timed]
    with_tf32 = [
        problem.tf32.speedup if problem.tf32 and problem.tf32.speedup.ratio < own.ratio else own
        for problem, own in zip(timed, in_float32, strict=True)
    ]
    print(f"KernelBench, the geometric mean of {len(timed)} of its problems:")
    print(f"  speed-up over each one's strongest baseline: {mean_of(in_float32)}")
    print(f"  the same, with TF32 among the baselines: {mean_of(with_tf32)}")


def read_results(file: Path) -> list[Json]:
    results = [json.loads(line) for line in file.read_text().splitlines()]
    return list({result["name"]: result for result in results}.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="the --output of bench/winners.py")
    file = parser.parse_args().file
    try:
        results = read_results(file)
    except (OSError, ValueError, KeyError) as error:
        parser.error(f"cannot read {file} as the output of bench/winners.py: {error}")
    for result in results:
        show_result(result)
    show_kernelbench_means(results)


if __name__ == "__main__":
    main()
