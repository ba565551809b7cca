"""Runs the installed Kernel Tuner's own strategies on a landscape, in its simulation mode."""

# mypy: disable-error-code="import-untyped, import-not-found"

import random
import warnings
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy
from kernel_tuner import __version__, util
from kernel_tuner.interface import Options, strategy_map
from kernel_tuner.runners.simulation import SimulationRunner
from kernel_tuner.searchspace import Searchspace
from landscape import FAILED_TIME, Landscape, Setting

VERSION: str = __version__

# Left out: brute_force and random_sample, which do not search; nsga2 and nsga3, which are for
# several objectives; and the wrappers of packages that Kernel Tuner does not install.
LEFT_OUT = {"brute_force", "random_sample", "nsga2", "nsga3", "skopt", "pyatf_strategies"}
STRATEGIES: list[str] = sorted(set(strategy_map) - LEFT_OUT)

# A strategy that asks only for repeats this many times in a row is started afresh.
MOST_REPEATS = 2000


class Over(BaseException):
    """Stops a strategy, past any handler of its own."""


class CountingCache(dict[str, dict[str, Any]]):
    """What the simulation runner reads. It counts the distinct settings that are looked up."""

    def __init__(self, landscape: Landscape, cap: int, failure: dict[str, Any]) -> None:
        self.landscape = landscape
        self.cap = cap
        self.settings = {",".join(map(str, setting)): setting for setting in landscape.times}
        for key, setting in self.settings.items():
            time = landscape.times[setting]
            outcome = failure if time is None else {"time": time}
            self[key] = dict(zip(landscape.values, setting, strict=True)) | outcome
        self.reset()

    def reset(self) -> None:
        self.seen: set[Setting] = set()
        self.repeats = 0
        self.reached = False

    def __getitem__(self, key: str) -> dict[str, Any]:
        setting = self.settings[key]
        self.repeats = self.repeats + 1 if setting in self.seen else 0
        self.seen.add(setting)
        self.reached = self.landscape.reaches_goal(setting)
        if self.reached or len(self.seen) >= self.cap or self.repeats > MOST_REPEATS:
            raise Over
        return super().__getitem__(key)


def run_once(strategy: str, space: Searchspace, cache: CountingCache) -> None:
    budget = min(cache.cap, space.size)
    options = Options(
        tune_params=space.tune_params,
        restrictions=lambda named: tuple(named.values()) in cache.landscape.times,
        strategy_options=Options(max_fevals=budget),
        max_fevals=budget,
        budget=util.TuningBudget(None, budget),
        cache=cache,
        objective=["time"],
        objective_higher_is_better=[False],
        metrics=None,
        verbose=False,
    )
    runner = SimulationRunner(None, Options(kernel_name="replay"), Options(quiet=True), 1, None)
    cache.repeats = 0
    with suppress(Over, util.StopCriterionReached), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        strategy_map[strategy].tune(space, runner, options)


def replay(strategy: str, landscape: Landscape, seeds: int, cap: int) -> Iterator[int | None]:
    """For each seed, the evaluations that reached the goal, or None if `cap` did not.

    A strategy that stops early is started again, and pays nothing for what it has already seen.
    """
    error = util.RuntimeFailedConfig()
    # bayes_opt knows a failure only by the old mark. Given the new one, it fits its model to 1e308.
    failure = {"time": FAILED_TIME} if strategy == "bayes_opt" else {"__error__": error}
    cache = CountingCache(landscape, cap, failure)
    imported = {"tune_params": landscape.values, "cache": dict(cache.items())}
    for seed in range(seeds):
        # A space remembers the neighbours it has found, which would lead later seeds to the goal.
        space = Searchspace(None, None, None, from_cache=imported)
        random.seed(seed)
        numpy.random.seed(seed)
        cache.reset()
        for _ in range(cap):
            run_once(strategy, space, cache)
            if cache.reached or len(cache.seen) >= cap:
                break
        yield len(cache.seen) if cache.reached else None
