"""Times five models with their winners, beside the modes of torch.compile, and checks them.

    python bench/models/end_to_end.py FOLDER capture
    cultivar run FOLDER/tasks/* --model ...
    cultivar export --format model --output FOLDER/winners
    python bench/models/end_to_end.py FOLDER compile check time

capture  writes each model's tasks into FOLDER/tasks/MODEL.
compile  fills Inductor's cache for the baselines, in parallel. It needs no winners.
check    holds each applied model against a float32 run, at captured and unseen batch sizes.
time     loads a model's variants, and then times them in turn with nothing else running.

Each result is printed, and appended to FOLDER/results.jsonl, as soon as it is known.
"""

import argparse
import contextlib
import json
import multiprocessing
import os
import shutil
import statistics
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from subjects import BATCHES, Subject
from variants import Variant, closeness, profile, sample_seconds, warm_up

import cultivar
from cultivar.verifying import MODES
from cultivar.winners import VERDICTS

ROUNDS = {"cuda": 15, "cpu": 3}


def new_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


class Bench:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.folder, self.jobs, self.scratch = options.folder, options.jobs, scratch
        self.winners = options.winners or self.folder / "winners"
        self.modes = options.modes or MODES[options.device]
        self.subjects = [Subject(name, options.device, options.short) for name in options.models]
        self.has_failed = False

    def report(self, **result: Any) -> None:
        line = json.dumps(result) + "\n"
        with (self.folder / "results.jsonl").open("a") as file:
            file.write(line)
        print(line, end="", flush=True)

    def failure(self, error: Exception) -> dict[str, Any]:
        """The other models go on."""
        traceback.print_exception(error)
        self.has_failed = True
        return {"failed": f"{type(error).__name__}: {error}"[:500]}

    def attempt(self, work: Callable[[Variant], Any], variant: Variant, process: Any) -> bool:
        """Reports what the work returns in that process, or else why it failed."""
        start = time.monotonic()
        try:
            result = process.submit(work, variant).result()
        except Exception as error:
            result = self.failure(error)
        label = {"model": variant.subject.name, "batch": variant.batch, "variant": variant.name}
        self.report(step=work.__name__, **label, **result, took_s=round(time.monotonic() - start))
        self.has_failed |= not result.get("is_close", True)
        return "failed" not in result

    def baselines(self, subject: Subject) -> list[Variant]:
        batch = subject.batches.timed
        return [Variant(subject, batch, x, frozen) for x in self.modes for frozen in (False, True)]

    def applied(self, subject: Subject, batch: int) -> Variant:
        """With only its own tasks' winners, since `apply` builds every winner that it is given."""
        own, tasks = self.scratch / subject.name, self.folder / "tasks" / subject.name
        if not tasks.is_dir() or not self.winners.is_dir():
            sys.exit(f"{tasks} or {self.winners} is missing; capture, search and export first")
        if not own.exists():
            own.mkdir()
            for each in self.winners.iterdir():
                if each.name == VERDICTS:
                    shutil.copy(each, own)
                elif (tasks / each.name).is_dir():
                    (own / each.name).symlink_to(each.resolve())
        return Variant(subject, batch, winners=own)

    def capture(self) -> None:
        for subject in self.subjects:
            try:
                model = subject.model()
                examples = [subject.arguments(model, batch) for batch in subject.batches.captured]
                captured = cultivar.capture(model, examples, self.folder / "tasks" / subject.name)
                result = {"shares": {each.name: round(each.share, 3) for each in captured.tasks}}
            except Exception as error:
                result = self.failure(error)
            self.report(step="capture", model=subject.name, **result)

    def compile_and_check(self, steps: list[str]) -> None:
        def run(work: Callable[[Variant], Any], variant: Variant) -> None:
            with new_process() as process:
                self.attempt(work, variant, process)

        jobs: list[tuple[Callable[[Variant], Any], Variant]] = []
        for subject in self.subjects:
            if "compile" in steps:
                jobs += [(warm_up, each) for each in self.baselines(subject)]
            if "check" in steps:
                batches = subject.batches.captured + subject.batches.unseen
                jobs += [(closeness, self.applied(subject, each)) for each in batches]
        jobs.sort(key=lambda each: "autotune" not in each[1].mode)  # The slowest start first.
        with ThreadPoolExecutor(self.jobs) as threads:
            list(threads.map(lambda each: run(*each), jobs))

    def time(self) -> None:
        groups = [[self.applied(x, x.batches.timed), *self.baselines(x)] for x in self.subjects]
        together = max(1, self.jobs // len(groups[0]))
        speedups = {}
        for first in range(0, len(groups), together):
            some = groups[first : first + together]
            with contextlib.ExitStack() as stack:
                loaded = self.load([each for group in some for each in group], stack)
                for applied, *baselines in some:
                    rivals = {each: loaded[each] for each in baselines if each in loaded}
                    if applied in loaded and rivals:
                        speedups[applied.subject.name] = self.race(applied, loaded[applied], rivals)
        if speedups:
            mean = round(statistics.geometric_mean(speedups.values()), 3)
            self.report(step="summary", speedups=speedups, geometric_mean=mean)

    def load(self, variants: list[Variant], stack: contextlib.ExitStack) -> dict[Variant, Any]:
        """The process of each variant that works."""
        processes = {each: stack.enter_context(new_process()) for each in variants}
        with ThreadPoolExecutor(self.jobs) as threads:
            works = list(threads.map(lambda x: self.attempt(warm_up, x, processes[x]), variants))
        return {x: processes[x] for x, is_good in zip(variants, works, strict=True) if is_good}

    def race(self, applied: Variant, process: Any, rivals: dict[Variant, Any]) -> float:
        """They take turns, so that a drift of the device meets all alike. Returns the speed-up."""
        processes = {applied: process} | rivals
        samples: dict[Variant, list[float]] = {each: [] for each in processes}
        for _ in range(ROUNDS[applied.subject.device]):
            for variant, own in processes.items():
                samples[variant].append(1e6 * own.submit(sample_seconds, variant).result())
        medians = {each: statistics.median(own) for each, own in samples.items()}
        best = min(rivals, key=medians.__getitem__)
        speedup = round(medians[best] / medians[applied], 3)
        self.report(
            step="time",
            model=applied.subject.name,
            batch=applied.batch,
            speedup=speedup,
            best_baseline=best.name,
            median_us={each.name: round(x) for each, x in medians.items()},
            range_us={each.name: [round(min(x)), round(max(x))] for each, x in samples.items()},
            samples=len(samples[applied]),
        )
        self.attempt(profile, applied, process)
        return speedup


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("steps", nargs="+", choices=["capture", "compile", "check", "time"])
    parser.add_argument("--models", nargs="+", choices=list(BATCHES), default=list(BATCHES))
    parser.add_argument("--winners", type=Path, help="in place of FOLDER/winners")
    parser.add_argument("--modes", nargs="+", help="of torch.compile; the default is verify's")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--short", action="store_true", help="few layers and small batches")
    cores = len(os.sched_getaffinity(0))
    parser.add_argument("--jobs", type=int, default=cores, help="processes that compile at once")
    options = parser.parse_args()
    # By default each process would start a compiler for every core.
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", str(min(4, cores)))
    options.folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options, Path(scratch))
        if "capture" in options.steps:
            bench.capture()
        bench.compile_and_check(options.steps)
        if "time" in options.steps:
            bench.time()
    sys.exit(bench.has_failed)


if __name__ == "__main__":
    main()
