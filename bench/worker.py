"""Gives jobs to one warm judge, through cultivar-bench."""

import json
import math
import statistics
import subprocess
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

Json = dict[str, Any]
# Takes a purpose and kernels.
Evaluate = Callable[..., Json]

ENDED = {"error": {"reason": "cultivar-bench has ended; see what it printed"}}
# In place of a kernel, the task's reference.
REFERENCE = Path("--reference")


class Worker:
    """Any thread may submit jobs, and their kernels are built side by side."""

    def __init__(self, programs: Path, task: Path, arguments: list[str]) -> None:
        command = [str(programs / "cultivar-bench"), str(task), *arguments]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe)
        self.jobs: list[Future[Json]] = []
        self.lock = threading.Lock()
        self.has_ended = False
        self.listener = threading.Thread(target=self._listen, daemon=True)
        self.listener.start()

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        assert self.process.stdin is not None
        with suppress(BrokenPipeError):
            self.process.stdin.close()
        self.listener.join()
        self.process.wait()

    def submit(self, purpose: str, *kernels: Path, task: Path | None = None) -> Future[Json]:
        """The answer has either an `evaluation` or an `error`. `task` stands in for the usual."""
        assert self.process.stdin is not None
        words = [purpose, *([f"--task={task}"] if task else []), *map(str, kernels)]
        job: Future[Json] = Future()
        with self.lock, suppress(BrokenPipeError):
            self.jobs.append(job)
            if self.has_ended:
                job.set_result(ENDED)
            self.process.stdin.write(("\t".join(words) + "\n").encode())
            self.process.stdin.flush()
        return job

    def require(self, purpose: str, *kernels: Path, task: Path | None = None) -> Json:
        """Waits for the answer, and gives up if it has no evaluation."""
        answer = self.submit(purpose, *kernels, task=task).result()
        if "error" in answer:
            raise SystemExit(answer["error"]["reason"])
        return answer

    def kill(self) -> None:
        """Ends the judge too. Every job that is left gets an error."""
        self.process.kill()
        self.listener.join()

    def _listen(self) -> None:
        assert self.process.stdout is not None
        for line in self.process.stdout:
            answer = json.loads(line.decode(errors="replace"))
            self.jobs[answer["job"]].set_result(answer)
        with self.lock:
            self.has_ended = True
            for job in self.jobs:
                if not job.done():
                    job.set_result(ENDED)


@contextmanager
def warm_worker(programs: Path, task: Path, settings: list[str]) -> Iterator[Evaluate]:
    """Takes one job at a time, and gives up at any failure."""
    with Worker(programs, task, settings) as worker:

        def evaluate(purpose: str, *kernels: Path) -> Json:
            found = worker.require(purpose, *kernels)
            for each in found["evaluation"]["measurements"]:
                if each["verdict"] not in ("pass", "pending"):
                    raise SystemExit(f"{each['verdict']}: {each['reason']}")
            return found

        yield evaluate


def hold_duels(evaluate: Evaluate, kernel: Path, rival: Path, count: int) -> str:
    """How they went, in a sentence."""
    duels = [evaluate("duel", kernel, rival) for _ in range(count)]
    gains = [
        math.log(slow / fast)
        for duel in duels
        for fast, slow in zip(
            *(side["rounds_us"] for side in duel["evaluation"]["measurements"]), strict=True
        )
    ]
    return (
        f"promoted {sum(duel['won'] for duel in duels)} times in {count}; over {len(gains)} "
        f"rounds, in {sum(duel['seconds'] for duel in duels):.0f} s, it gained "
        f"{statistics.mean(gains):+.2%} with a deviation of {statistics.stdev(gains):.2%}"
    )


def where_time_goes(evaluations: list[Json]) -> str:
    """The judge's mean time on them, by the innermost stage."""
    parts: Counter[str] = Counter()
    for each in evaluations:
        for stage in each["stages"]:
            parts[stage["path"].rpartition("/")[2]] += stage["seconds"]

    def milliseconds(total: float) -> str:
        return f"{1000 * total / len(evaluations):.1f} ms"

    whole, kernel = (sum(each[f"{x}_seconds"] for each in evaluations) for x in ("judge", "kernel"))
    shares = ", ".join(f"{name} {milliseconds(total)}" for name, total in parts.most_common())
    return f"{milliseconds(whole)}, with {milliseconds(kernel)} in the kernel; {shares}"
