#!/usr/bin/env python3
"""Compares search policies on the scripted landscapes. docs/search.md describes them."""

import argparse
import math
import statistics
import subprocess
from dataclasses import dataclass
from pathlib import Path

PROGRAM = Path(__file__).resolve().parents[2] / "build/bin/cultivar-policy"
LANDSCAPES = ["chain", "any-order", "noise", "detours", "dead-ends", "halves", "designs"]


@dataclass(frozen=True)
class Run:
    """One seed at one budget."""

    gain: float  # The logarithm of the speed-up.
    replies: float
    rounds: float
    profiles: float


def run_arm(arm: str, landscape: str, options: argparse.Namespace) -> dict[int, list[Run]]:
    words = [word for word in arm.split() if word != "default"]
    program = words.pop(0) if words and Path(words[0]).is_file() else str(PROGRAM)
    budgets = ",".join(map(str, options.budgets))
    command = [program, landscape, str(options.first_seed), str(options.seeds), budgets, *words]
    runs: dict[int, list[Run]] = {budget: [] for budget in options.budgets}
    for line in subprocess.check_output(command, text=True).splitlines():
        budget, speedup, *counts = map(float, line.split())
        runs[int(budget)].append(Run(math.log(speedup), *counts))
    return runs


def ratio(first: list[Run], other: list[Run]) -> str:
    """How many times as fast the first arm ends, with a 95% interval from the paired seeds."""
    leads = [ours.gain - theirs.gain for ours, theirs in zip(first, other, strict=True)]
    mean = statistics.fmean(leads)
    margin = 1.96 * statistics.stdev(leads) / math.sqrt(len(leads))
    return f"{math.exp(mean):.3f} ±{math.exp(mean) * margin:.3f}"


def report(budget: int, arms: list[str], runs: dict[str, list[dict[int, list[Run]]]]) -> None:
    rows = {name: [arm[budget] for arm in results] for name, results in runs.items()}
    rows["all"] = [[run for row in rows.values() for run in row[i]] for i in range(len(arms))]
    print(f"\n| {budget} replies | Speed-up of {' | Over '.join(arms)} |")
    print("|---" * (1 + len(arms)) + "|")
    for name, (first, *others) in rows.items():
        speedup = math.exp(statistics.fmean(run.gain for run in first))
        cells = [name, f"{speedup:.2f}", *(ratio(first, other) for other in others)]
        print(f"| {' | '.join(cells)} |")
    for count in ("replies", "rounds", "profiles"):
        means = (statistics.fmean(getattr(run, count) for run in arm) for arm in rows["all"])
        print(f"| {count} | {' | '.join(f'{mean:.1f}' for mean in means)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "arms",
        nargs="*",
        default=["default", "search.islands=1", "plain-chain"],
        help="each is `default`, `plain-chain`, `deadline` or settings with spaces between, and "
        "may begin with the path of another build's cultivar-policy",
    )
    parser.add_argument("--landscapes", nargs="+", default=LANDSCAPES, choices=LANDSCAPES)
    parser.add_argument("--budgets", nargs="+", type=int, default=[10, 50], help="of replies")
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=20_001, help="tuning used those below")
    options = parser.parse_args()
    options.budgets.sort()
    runs = {
        landscape: [run_arm(arm, landscape, options) for arm in options.arms]
        for landscape in options.landscapes
    }
    for budget in options.budgets:
        report(budget, options.arms, runs)


if __name__ == "__main__":
    main()
