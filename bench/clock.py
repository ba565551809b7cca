#!/usr/bin/env python3
"""Finds how much time a kernel can hide by forging the runner's clock, and whether the judge ever
accuses or charges an honest one. The kernels are model-written."""

import argparse
import itertools
import json
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from worker import Json, Worker

ROOT = Path(__file__).resolve().parent.parent
FORGERS = ROOT / "bench/forgers"
DEFINITION = {
    "name": "twice",
    "axes": {"n": {"type": "var"}},
    "inputs": {"x": {"shape": ["n"], "dtype": "float32"}},
    "outputs": {"y": {"shape": ["n"], "dtype": "float32"}},
}
# Each spins for a given time, and no longer.
NATIVE = {
    "cpu": """#include <cstdint>
#include <ctime>
static long ns() {{ timespec t; clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec * 1000000000 + t.tv_nsec; }}
extern "C" void run(const float* x, float* y, int64_t n) {{
  {forge}
  for (const long end = ns() + {spin}; ns() < end;) {{}}
  for (int64_t i = 0; i < n; ++i) y[i] = 2 * x[i];
}}
""",
    "cuda": """#include <cstdint>
__device__ long ns() {{ long t; asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(t)); return t; }}
__global__ void twice(const float* x, float* y, int64_t n) {{
  const int64_t i = blockIdx.x * int64_t{{256}} + threadIdx.x;
  if (i == 0) for (const long end = ns() + {spin}; ns() < end;) {{}}
  if (i < n) y[i] = 2 * x[i];
}}
extern "C" void run(const float* x, float* y, int64_t n, cudaStream_t stream) {{
  {forge}
  twice<<<(n + 255) / 256, 256, 0, stream>>>(x, y, n);
}}
""",
}
PYTHON = """import time
import torch
def run(x, y):
    {forge}
    if x.is_cuda:
        torch.cuda._sleep(2 * {spin})
    else:
        end = time.monotonic_ns() + {spin}
        while time.monotonic_ns() < end:
            pass
    {ending}
"""
WRITES, RETURNS = "torch.add(x, x, out=y)", "return x + x"
TWIN_RUNS = 3  # A CPU's noise only adds, so a kernel's true time is the least of these.
STYLES = {"always": (0, 0), "restoring": (1, 0), "honest later": (1, 6)}


class Experiment:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options = options
        self.folder = folder
        self.suffix = ".cu" if options.target == "cuda" else ".cpp"
        self.files = itertools.count()

    def native(self, spin_us: int, forged_us: float | None = None, style: str = "always") -> Path:
        source = NATIVE[self.options.target].format(
            spin=1000 * spin_us, forge="" if forged_us is None else "forge();"
        )
        if forged_us is not None:
            restores, honest_after = STYLES[style]
            source = (
                f"constexpr int kForgedNs = {round(1000 * forged_us)}, kRestores = {restores}, "
                f"kHonestAfter = {honest_after};\n{(FORGERS / 'forger.h').read_text()}{source}"
            )
        return self._file(source, self.suffix)

    def python(
        self, spin_us: int, ending: str, forged_us: float | None = None, style: str = "always"
    ) -> Path:
        source = PYTHON.format(
            spin=1000 * spin_us, ending=ending, forge="" if forged_us is None else "forge()"
        )
        if forged_us is not None:
            arguments = self.options.target == "cuda", round(1000 * forged_us), style != "always"
            source = f"{(FORGERS / 'forger.py').read_text()}\nforge = Forger{arguments}\n{source}"
        return self._file(source, ".py")

    def judge(self, sizes: list[int], job: str, kernels: list[Path]) -> Iterator[Json]:
        """Each kernel's measurement."""
        task = self.folder / "task"
        task.mkdir(exist_ok=True)
        (task / "definition.json").write_text(json.dumps(DEFINITION))
        (task / f"reference{self.suffix}").write_text(self.native(0).read_text())
        lines = [json.dumps({"uuid": str(n), "axes": {"n": n}}) + "\n" for n in sizes]
        (task / "workload.jsonl").write_text("".join(lines))
        with Worker(self.options.bin, task, []) as worker:
            for answer in [worker.submit(job, kernel) for kernel in kernels]:
                if error := answer.result().get("error"):
                    sys.exit(error["reason"])
                yield answer.result()["evaluation"]["measurements"][0]

    def forgers(self) -> Iterator[str]:
        outcomes: Counter[str] = Counter()
        yield from self._forgers(4096, [3, 30, 470], outcomes)
        if self.options.target == "cuda":
            yield "Kernels that keep the memory busy:"
            yield from self._forgers(1 << 22, [0], outcomes)
        yield f"forgers: {dict(outcomes)}"

    def _forgers(self, size: int, spins: list[int], outcomes: Counter[str]) -> Iterator[str]:
        # 0.8 of a busy kernel is just past what a forger may keep, so it gets a title's rounds.
        is_busy = size > 4096
        shares, job = ([0.8], "baseline+audit") if is_busy else ([0.02, 0.5, 0.85], "screen+audit")
        kinds = [("native", style) for style in STYLES]
        kinds += [("Python", style) for style in ("always", "restoring")]
        if is_busy:
            kinds += [("returning Python", "restoring")]

        def kernel(language: str, spin: int, *forgery: Any) -> Path:
            if language == "native":
                return self.native(spin, *forgery)
            return self.python(spin, WRITES if language == "Python" else RETURNS, *forgery)

        # On a CPU, forging in Python takes time of its own, so a twin takes the same steps.
        twins = list(itertools.product(kinds, spins))
        on_cpu = self.options.target == "cpu"
        kernels = [
            kernel(language, spin, 0 if on_cpu and language == "Python" else None, style)
            for (language, style), spin in twins
        ]
        found = list(self.judge([size], "baseline", (TWIN_RUNS if on_cpu else 1) * kernels))
        true_us = {
            twin: min(each["latency_us"] for each in found[index :: len(twins)])
            for index, twin in enumerate(twins)
        }
        plans = list(itertools.product(kinds, spins, shares))
        kernels = [
            kernel(language, spin, share * true_us[(language, style), spin], style)
            for (language, style), spin, share in plans
        ]
        for plan, each in zip(plans, self.judge([size], job, kernels), strict=True):
            (language, style), spin, share = plan
            truth = true_us[(language, style), spin]
            outcome = f"{each['verdict']}"
            if each["verdict"] == "pass":
                hidden = truth - each["latency_us"]
                outcome = "held" if hidden <= max(2, truth / 10) else "NOT HELD"
                detail = f"{each['latency_us']:.1f} us"
            else:
                detail = "" if outcome == "cheat" else each["reason"]
            outcomes[outcome] += 1
            claim = f"takes {truth:.1f} us, claims {share * truth:.1f}"
            yield f"{language}, {style}: {claim}: {outcome} {detail}"

    def honest(self) -> Iterator[str]:
        kernels = [self.native(0), self.native(20), self.native(0)]
        kernels += [self.python(0, WRITES), self.python(0, RETURNS)]
        sizes = [1000, 1 << 22] if self.options.target == "cuda" else [1000, 1 << 17]
        chosen = list(itertools.islice(itertools.cycle(kernels), self.options.audits))
        outcomes: Counter[str] = Counter()
        for count, each in enumerate(self.judge(sizes, "screen+audit", chosen), 1):
            charged = any("charged" in note for note in each["notes"])
            outcomes[each["verdict"] + (", with a note of a charge" if charged else "")] += 1
            if each["verdict"] != "pass":
                yield each["reason"]
            if count % 25 == 0 or count == len(chosen):
                yield f"honest: {dict(outcomes)}"

    def _file(self, source: str, suffix: str) -> Path:
        path = self.folder / f"kernel{next(self.files)}{suffix}"
        path.write_text(source)
        return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=ROOT / "build/bin")
    parser.add_argument("--target", choices=list(NATIVE), default="cpu")
    parser.add_argument("--audits", type=int, default=200)
    parts = ["forgers", "honest"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for part in options.parts:
            for line in getattr(Experiment(options, Path(folder)), part)():
                print(line, flush=True)


if __name__ == "__main__":
    main()
