#!/usr/bin/env python3
"""Replays Kernel Tuner cache files: our knob search, random search and Kernel Tuner's strategies.

Each search is charged for the distinct settings that it evaluates, failed ones included, until one
is within 5% of the cache's optimum. Settings that the cache lacks are taken as restricted, which
every search knows for nothing. Kernel Tuner's best strategy overall is the one whose medians have
the lowest geometric mean over the caches given. Needs `pip install kernel_tuner`.
"""

import argparse
import hashlib
import json
import math
import random
import statistics
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import kernel_tuner_peer
from landscape import Landscape, read_landscape

WITHIN = 0.05

# For each seed, the evaluations that reached the goal, or None if the cap came first.
Counts = list[int | None]


def literals(values: list[Any]) -> list[str]:
    """A knob's values are numbers, so values of any other kind are numbered."""
    if all(isinstance(value, int | float) for value in values):
        return [str(value + 0) for value in values]
    return [str(position) for position in range(len(values))]


def knob_search(landscape: Landscape, arguments: argparse.Namespace) -> Counts:
    knobs = {i: values for i, values in enumerate(landscape.values.values()) if len(values) > 1}
    lines = [str(len(knobs)), *(" ".join(literals(values)) for values in knobs.values())]
    for setting, time in landscape.times.items():
        positions = [values.index(setting[i]) for i, values in knobs.items()]
        lines.append(" ".join(map(str, [*positions, time or 0])))
    numbers = [landscape.goal, arguments.seeds, arguments.cap, arguments.in_flight]
    command = [arguments.replay, *map(str, numbers)]
    try:
        output = subprocess.check_output(command, input="\n".join(lines), text=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise SystemExit(f"{error}; --replay must name a built cultivar-replay") from error
    return [int(count) or None for count in output.split()]


def random_search(landscape: Landscape, seeds: int) -> Counts:
    """Needs no cap, as it costs next to nothing."""
    reaches = [landscape.reaches_goal(setting) for setting in landscape.times]
    orders = (random.Random(seed).sample(reaches, len(reaches)) for seed in range(seeds))
    return [order.index(True) + 1 for order in orders]


def peer_search(strategy: str, landscape: Landscape, arguments: argparse.Namespace) -> Counts:
    """Kernel Tuner is slow, so its counts are kept under everything that affects them."""
    inputs = (kernel_tuner_peer.VERSION, landscape, arguments.seeds, arguments.cap)
    digest = hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]
    kept: Path = arguments.keep / f"{strategy}-{digest}.json"
    if not kept.exists():
        print(f"running {strategy}", file=sys.stderr)
        try:
            counts = kernel_tuner_peer.replay(strategy, landscape, arguments.seeds, arguments.cap)
            text = json.dumps(list(counts))
        except Exception as error:  # Some cannot handle tiny spaces, or values that are words.
            print(f"  {strategy} raised {error!r}, so every seed counts as a miss")
            return [None] * int(arguments.seeds)
        kept.parent.mkdir(parents=True, exist_ok=True)
        aside = kept.with_suffix(".part")
        aside.write_text(text)
        aside.replace(kept)
    return list(json.loads(kept.read_text()))


def median(counts: Counts) -> float:
    """Infinite unless over half of the seeds reached the goal."""
    return statistics.median(math.inf if count is None else count for count in counts)


def overall(medians: Iterable[float], cap: int) -> float:
    return statistics.geometric_mean(min(each, cap) for each in medians)


def show(name: str, counts: Counts, cap: int) -> None:
    middle = f"{median(counts):.1f}" if math.isfinite(median(counts)) else f"over {cap}"
    reached = sum(count is not None for count in counts)
    print(f"  {name:24} {middle:>10}  ({reached} of {len(counts)} seeds reached it)", flush=True)


def ratio(ours: float, theirs: float, cap: int) -> str:
    if math.isinf(ours):
        return "unknown" if math.isinf(theirs) else f"over {cap / theirs:.2f}"
    return f"under {ours / cap:.2f}" if math.isinf(theirs) else f"{ours / theirs:.2f}"


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("caches", type=Path, nargs="+", metavar="CACHE", help=".json or .json.gz")
    parser.add_argument("--seeds", type=positive, default=50)
    parser.add_argument("--cap", type=positive, default=1000, help="evaluations for one seed")
    strategies = kernel_tuner_peer.STRATEGIES
    parser.add_argument("--strategies", nargs="+", choices=strategies, default=strategies)
    parser.add_argument("--in-flight", type=positive, default=1, help="our trials judged at once")
    parser.add_argument("--replay", default="build/bin/cultivar-replay")
    parser.add_argument(
        "--keep", type=Path, default=Path("build/tuning"), help="folder for Kernel Tuner's counts"
    )
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    cap = arguments.cap
    landscapes = {path: read_landscape(path, WITHIN) for path in arguments.caches}
    ours: dict[Path, float] = {}
    theirs: dict[str, dict[Path, float]] = {strategy: {} for strategy in arguments.strategies}

    print(f"Median evaluations to come within {WITHIN:.0%} of the optimum")
    for path, landscape in landscapes.items():
        good = sum(map(landscape.reaches_goal, landscape.times))
        print(f"{path}: {good} of {len(landscape.times)} settings do")
        counts = knob_search(landscape, arguments)
        ours[path] = median(counts)
        show("Cultivar", counts, cap)
        show("random search", random_search(landscape, arguments.seeds), cap)
        for strategy, medians in theirs.items():
            counts = peer_search(strategy, landscape, arguments)
            medians[path] = median(counts)
            show(strategy, counts, cap)

    scores = {strategy: overall(medians.values(), cap) for strategy, medians in theirs.items()}
    ranking = sorted(scores, key=scores.__getitem__)
    print(f"Kernel Tuner {kernel_tuner_peer.VERSION}: geometric means of medians, capped at {cap}")
    for strategy in ranking:
        print(f"  {strategy:24} {scores[strategy]:10.1f}")
    print(f"Cultivar's median over that of {ranking[0]}")
    for path in landscapes:
        print(f"  {path}: {ratio(ours[path], theirs[ranking[0]][path], cap)}")


if __name__ == "__main__":
    main()
