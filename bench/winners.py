#!/usr/bin/env python3
"""Judges and audits each winner in examples/ again, and compares it with its strongest baseline.

Every kernel and baseline is timed by `cultivar check`, with its launches queued. Of SDPA's back
ends, each workload counts the fastest.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from against_copy import COPIES, write_copy_task

Report = dict[str, Any]
Gain = dict[str, float]  # A speed-up's ratio, and the low and high ends of its interval.

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
MEMORY_BOUND = ["add-rmsnorm", "packed-swiglu", "model-softmax"]
ATTENTION = """from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention as attend

def run(q, k, v, out):
    with sdpa_kernel(SDPBackend.{backend}_ATTENTION):
        return {call}
"""
GROUPED = "attend(q[:, :, None], k, v, enable_gqa=True)[:, :, 0]"
# This back end has no grouped form, so each group's heads become the rows of one query.
FOLDED = "attend(q.unflatten(1, (k.shape[1], -1)), k, v).flatten(1, 2)"
BACKENDS = {"CUDNN": GROUPED, "FLASH": GROUPED, "EFFICIENT": FOLDED}


class Failed(Exception):
    pass


class Bench:
    """Each public method prints how one kind of winner compares."""

    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options = options
        self.scratch = scratch
        self.kernelbench_gains: list[Gain] = []

    def product(self, task: Path) -> None:
        winner = self._check(task, task / "winner.cu")
        show(task.name, winner, "cuBLAS", winner["speedup_over_reference"])

    def table(self, task: Path) -> None:
        winner = self._check(task, task / "winner.cu")
        start = self._rival(task, task / "start.cu")
        show(task.name, winner, "cuBLASLt's first heuristic", over_fastest(winner, [start]))

    def attention(self, task: Path) -> None:
        winner = self._check(task, task / "winner.cu")
        rivals = [
            self._rival(task, self._file(f"{name}.py", ATTENTION.format(backend=name, call=call)))
            for name, call in BACKENDS.items()
        ]
        show(task.name, winner, "the fastest back end of SDPA", over_fastest(winner, rivals))

    def streaming(self, task: Path) -> None:
        winner = self._check(task, task / "winner.cu", "max-autotune-no-cudagraphs")
        show(task.name, winner, *over_pytorch(winner))
        write_copy_task(self.scratch, winner["workloads"])
        copies = [self._rival(self.scratch, self._file("copy.cu", s)) for s in COPIES.values()]
        own, copy = max(against_fastest(winner, copies), key=lambda pair: pair[0]["bytes"])
        print(
            f"  of a copy's bandwidth, it has {copy['latency_us'] / own['latency_us']:.1%} on its "
            f"largest workload and {over_fastest(winner, copies)['ratio']:.1%} over all"
        )

    def problem(self, kernel: Path) -> None:
        name = kernel.relative_to(EXAMPLES / "kernelbench").with_suffix(".py")
        winner = self._check(self.options.kernelbench / "KernelBench" / name, kernel, "default")
        baseline, gain = over_pytorch(winner)
        show(str(name), winner, baseline, gain)
        self.kernelbench_gains.append(gain)

    def _file(self, name: str, source: str) -> Path:
        (self.scratch / name).write_text(source)
        return self.scratch / name

    def _rival(self, task: Path, kernel: Path) -> Report:
        return self._check(task, kernel, sanitize=False)

    def _check(
        self, task: Path, kernel: Path, torch_compile: str = "off", sanitize: bool = True
    ) -> Report:
        settings = ["judge.queue_launches=true", f"judge.torch_compile={torch_compile}"]
        settings += [] if sanitize else ["judge.sanitize=false"]
        command = [self.options.cultivar, "check", task, kernel, "--json"]
        command += [f"--set={each}" for each in settings + self.options.set]
        ended = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
        report: Report = json.loads(ended.stdout or "{}")
        if self.options.output:
            with self.options.output.open("a") as kept:
                print(json.dumps({"kernel": str(kernel), **report}), file=kept)
        if ended.returncode != 0:
            raise Failed(
                f"{kernel}: {report.get('verdict', 'not judged')} {report.get('reason', '')}"
            )
        return report


def over_pytorch(winner: Report) -> tuple[str, Gain]:
    """The faster of eager and compiled, and the speed-up over it."""
    if not winner["speedup_over_compiled"]:
        return "eager (torch.compile failed)", winner["speedup_over_reference"]
    gains = [
        ("eager", winner["speedup_over_reference"]),
        ("torch.compile", winner["speedup_over_compiled"]),
    ]
    return min(gains, key=lambda each: each[1]["ratio"])


def against_fastest(winner: Report, rivals: list[Report]) -> list[tuple[Report, Report]]:
    """Each workload's timing, with that of the fastest rival there."""
    rows = zip(winner["workloads"], *(rival["workloads"] for rival in rivals), strict=True)
    return [(own, min(others, key=lambda each: each["latency_us"])) for own, *others in rows]


def over_fastest(winner: Report, rivals: list[Report]) -> Gain:
    gains = [
        {
            "ratio": rival["latency_us"] / own["latency_us"],
            "low": rival["low_us"] / own["high_us"],
            "high": rival["high_us"] / own["low_us"],
        }
        for own, rival in against_fastest(winner, rivals)
    ]
    return mean_of(gains)


def mean_of(gains: list[Gain]) -> Gain:
    """The interval joins the ends of each gain's own, so it is wider than it need be."""
    return {key: geometric_mean(gain[key] for gain in gains) for key in ("ratio", "low", "high")}


def text_of(gain: Gain, baseline: str) -> str:
    return f"{gain['ratio']:.3f} times {baseline} ({gain['low']:.3f} to {gain['high']:.3f})"


def show(name: str, winner: Report, baseline: str, gain: Gain) -> None:
    device = winner["device"]["name"]
    print(f"{name}: {winner['latency_us']:.2f} us on {device}, {text_of(gain, baseline)}")
    for note in winner["notes"]:
        print(f"  note: {note}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernelbench", type=Path, help="its checkout; without, those are skipped")
    parser.add_argument(
        "--only", nargs="+", default=[""], help="winners whose paths hold one of these"
    )
    parser.add_argument("--output", type=Path, help="a file to add every check's JSON to")
    parser.add_argument("--cultivar", default=EXAMPLES.parent / "build/bin/cultivar")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    if options.kernelbench and not (options.kernelbench / "KernelBench/level1").is_dir():
        parser.error(f"{options.kernelbench} is not a checkout of KernelBench")

    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options, Path(scratch))
        work: dict[Path, Callable[[Path], None]] = {
            EXAMPLES / "gemm-4096": bench.product,
            EXAMPLES / "cublaslt-gemm": bench.table,
            EXAMPLES / "decode-attention": bench.attention,
        }
        work |= {EXAMPLES / name: bench.streaming for name in MEMORY_BOUND}
        if options.kernelbench:
            work |= dict.fromkeys(sorted(EXAMPLES.glob("kernelbench/*/*.cu")), bench.problem)
        else:
            print("KernelBench's problems are skipped; name its checkout with --kernelbench")
        names = {path: str(path.relative_to(EXAMPLES.parent)) for path in work}
        chosen = [path for path in work if any(part in names[path] for part in options.only)]
        if not chosen:
            parser.error(f"--only matches none of: {', '.join(names.values())}")
        for path in chosen:
            try:
                work[path](path)
            except Failed as failure:
                print(failure)
                failures += 1
    if gains := bench.kernelbench_gains:
        print(f"KernelBench, {len(gains)} problems: {text_of(mean_of(gains), 'their baselines')}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
