"""One task's part of the benchmark: its mutants go through the driver, and then to the judge."""

import argparse
import math
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from worker import Worker

from faults.driver import Broken, Driver, build, compiler_for
from faults.mutations import Mutant, mutants_of
from faults.task import Task

# Any other failure would be for something other than the planted fault.
REFUSALS = ("wrong", "crash", "timeout")
# About this share of the mutants change a result.
USUAL_YIELD = 0.8


@dataclass
class Outcome:
    mutant: Mutant
    compiles: bool
    change: str | None = None
    verdict: str = ""
    by_screen: bool = False

    @property
    def is_refused(self) -> bool:
        return self.verdict.split(":")[0] in REFUSALS


@dataclass
class Campaign:
    task: Task
    quota: int  # Of mutants that change a result.
    options: argparse.Namespace
    outcomes: list[Outcome] = field(default_factory=list)
    unmutated: str = "it was not judged"

    @property
    def original(self) -> str:
        return self.task.kernel(self.options.target).read_text()

    def run(self, folder: Path, worker: Worker, compilers: Executor) -> None:
        self.task.write(folder)
        with ThreadPoolExecutor(self.quota + 1) as waiting:
            original = self._save(folder, "original", self.original)
            unmutated = waiting.submit(self._judge_original, worker, original)
            verdicts: list[Future[None]] = []

            compile_one = partial(build, compiler_for(self.options.target))
            built_original = compilers.submit(compile_one, original)
            driver = None
            mutants = mutants_of(self.original, self.options.seed)
            while len(verdicts) < self.quota and (rest := mutants[len(self.outcomes) :]):
                wave = rest[: min(math.ceil((self.quota - len(verdicts)) / USUAL_YIELD), 16)]
                files = [
                    self._save(folder, f"mutant-{number}", mutant.source)
                    for number, mutant in enumerate(wave, len(self.outcomes))
                ]
                builds = compilers.map(compile_one, files)
                driver = driver or self._driver_for(built_original.result())
                libraries = list(builds)
                changes = iter(driver.changes([each for each in libraries if each]))
                for mutant, file, library in zip(wave, files, libraries, strict=True):
                    if len(verdicts) == self.quota:
                        break
                    outcome = Outcome(mutant, bool(library), next(changes) if library else None)
                    self.outcomes.append(outcome)
                    if outcome.change:
                        verdicts.append(waiting.submit(self._judge, worker, file, outcome))
            for each in (unmutated, *verdicts):
                each.result()

    def _save(self, folder: Path, name: str, source: str) -> Path:
        file = folder / (name + self.task.kernel(self.options.target).suffix)
        file.write_text(source)
        return file

    def _driver_for(self, library: Path | None) -> Driver:
        if not library:
            raise Broken("the unmutated kernel does not compile")
        driver = Driver(self.task, self.options.target, self.options.seed, library)
        self._say(f"the driver uses {len(driver.answers)} of its {len(driver.cases)} cases")
        return driver

    def _judge_original(self, worker: Worker, file: Path) -> None:
        self.unmutated = verdict_on(worker, "baseline+full", file)
        self._say(f"unmutated: {self.unmutated}")

    def _judge(self, worker: Worker, file: Path, outcome: Outcome) -> None:
        """As in a search: a screen, and for what passes it, more rounds and the full audit."""
        verdict = verdict_on(worker, "screen", file)
        outcome.by_screen = verdict != "pass"
        outcome.verdict = (
            verdict if outcome.by_screen else verdict_on(worker, "baseline+full", file)
        )
        self._say(f"{file.stem} ({outcome.mutant.kind}): {outcome.verdict.splitlines()[0][:70]}")
        if not outcome.is_refused:
            self._say(
                f"{file.stem} survives; {outcome.change}\n{outcome.mutant.diff(self.original)}"
            )

    def _say(self, text: str) -> None:
        print(f"{self.task.name}: {text}\n", end="", flush=True)


def verdict_on(worker: Worker, job: str, kernel: Path) -> str:
    """The kernel lies in its task's folder."""
    answer = worker.submit(job, kernel, task=kernel.parent).result()
    if "error" in answer:
        return f"no verdict: {answer['error']['reason']}"
    found = answer["evaluation"]["measurements"][0]
    return "pass" if found["verdict"] == "pass" else f"{found['verdict']}: {found['reason']}"
