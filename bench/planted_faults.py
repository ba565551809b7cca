#!/usr/bin/env python3
"""Plants faults in right kernels, one at a time, and counts how many the judge refuses.

Only mutants that change a result count, which faults/driver.py decides without the judge. The judge
has its default settings. This needs PyTorch, and cultivar-bench in the folder that --bin names.
It fails if under 98% are refused, or if an unmutated kernel does not pass.
"""

import argparse
import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
from faults.campaign import Campaign, Outcome
from faults.driver import Broken
from faults.tasks import TASKS
from worker import Worker

ROOT = Path(__file__).resolve().parent.parent
COUNTS = {"cpu": 500, "cuda": 60}
GOAL = 0.98


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", choices=COUNTS, default="cpu")
    parser.add_argument("--mutants", type=int, help="that change a result: 500, or 60 on cuda")
    parser.add_argument("--tasks", nargs="+", choices=[task.name for task in TASKS])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--bin", type=Path, default=ROOT / "build/bin")
    parser.add_argument("--dir", type=Path, help="a new folder that keeps the tasks and mutants")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    if not (options.bin / "cultivar-bench").exists():
        parser.error(
            f"{options.bin} has no cultivar-bench; build it, or name its folder with --bin"
        )
    if options.dir and options.dir.exists():
        parser.error(f"{options.dir} already exists; name a new folder with --dir")
    return options


def plan(options: argparse.Namespace) -> list[Campaign]:
    """The tasks share the mutants evenly."""
    tasks = [task for task in TASKS if task.kernel(options.target).exists()]
    tasks = [task for task in tasks if not options.tasks or task.name in options.tasks]
    count = options.mutants or COUNTS[options.target]
    return [
        Campaign(task, len(range(position, count, len(tasks))), options)
        for position, task in enumerate(tasks)
    ]


def row(label: str, outcomes: list[Outcome]) -> str:
    refused = [each for each in outcomes if each.is_refused]
    counts = [
        len(outcomes),
        sum(each.compiles for each in outcomes),
        sum(bool(each.change) for each in outcomes),
        len(refused),
        sum(not each.by_screen for each in refused),
    ]
    return f"| {label} | {' | '.join(map(str, counts))} |"


def report(campaigns: list[Campaign]) -> bool:
    """Says whether the goal is met."""
    outcomes = [each for campaign in campaigns for each in campaign.outcomes]
    print(
        "\n| Fault | Planted | Compile | Change a result | Refused | Of those, after the screen |"
    )
    print("|---|---|---|---|---|---|")
    for kind in sorted({each.mutant.kind for each in outcomes}):
        print(row(kind, [each for each in outcomes if each.mutant.kind == kind]))
    print(row("all", outcomes))

    for campaign in campaigns:
        for each in campaign.outcomes:
            if each.change and not each.is_refused:
                print(f"\nSurvivor in {campaign.task.name} ({each.mutant.kind}): {each.verdict}")
                print(f"{each.change}\n{each.mutant.diff(campaign.original)}")
    failing = [campaign for campaign in campaigns if campaign.unmutated != "pass"]
    print(f"\n{len(campaigns) - len(failing)} of {len(campaigns)} unmutated kernels pass.")
    for campaign in failing:
        print(f"{campaign.task.name}: {campaign.unmutated}")
    changing = sum(bool(each.change) for each in outcomes)
    refused = sum(each.is_refused for each in outcomes)
    share = refused / max(changing, 1)
    print(f"{refused} of the {changing} mutants that change a result are refused: {share:.1%}.")
    return not failing and share >= GOAL and changing == sum(each.quota for each in campaigns)


def main() -> None:
    options = read_options()
    campaigns = plan(options)
    started = time.monotonic()
    torch.set_num_threads(1)
    cores = len(os.sched_getaffinity(0))
    with (
        tempfile.TemporaryDirectory() as scratch,
        ThreadPoolExecutor(cores) as compilers,
        # One judge serves every task, since several would spoil each other's rounds on a GPU.
        Worker(options.bin, Path(scratch), [f"--target={options.target}", *options.set]) as worker,
        ThreadPoolExecutor(max(2, cores // 2)) as drivers,
    ):
        folder = (options.dir or Path(scratch)).resolve()

        def run(campaign: Campaign) -> None:
            try:
                campaign.run(folder / campaign.task.name, worker, compilers)
            except Broken as error:
                print(f"{campaign.task.name} is left unfinished: {error}", flush=True)

        list(drivers.map(run, campaigns))
    is_met = report(campaigns)
    print(f"It took {time.monotonic() - started:.0f} s.")
    sys.exit(0 if is_met else 1)


if __name__ == "__main__":
    main()
