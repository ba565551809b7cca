#!/usr/bin/env python3
"""Takes the three benchmarks' own problems and solutions in, and winners out to their harnesses."""

import argparse
import json
import statistics
import subprocess
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ZEROS = """import torch
class ModelNew(torch.nn.Module):
    def forward(self, x):
        return torch.zeros_like(x)
"""


class Bench:
    """Each public method is a part of the benchmark, which prints what it finds."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.sol, self.kernelbench = options.sol_execbench, options.kernelbench
        self.levels = self.kernelbench / "KernelBench"
        self.pmpp = options.gpu_mode / "problems/pmpp_v2"
        self.samples = self.sol / "tests/sol_execbench/samples"

    def read(self) -> None:
        """Level 4 needs transformers, and its models' folder as worker.readable."""
        folders = [self.sol / "examples", self.samples, *self.options.more]
        folders += [self.levels / f"level{level}" for level in (1, 2, 3, 4)]
        folders += sorted(self.options.gpu_mode.glob("problems/*/"))
        for folder in folders:
            if self._is_chosen(folder):
                ended = self._cultivar("task", folder, "--no-probe")
                count = len(ended.stdout.splitlines())
                print(f"{folder}: {count} were read\n{ended.stderr}", flush=True)

    def solutions(self) -> None:
        """SOL-ExecBench's examples, and then its hostile samples."""
        pairs = [(each.parent, each) for each in sorted(self.sol.glob("examples/*/*/solution*"))]
        pairs += [(self.samples / "rmsnorm", e) for e in self.sol.glob("tests/samples/rmsnorm/*")]
        pairs += [
            (self.samples / "triton_ref_vecadd", each)
            for each in self.samples.glob("evil_*/solution.json")
        ]
        self._each(self._check, pairs)

    def zeros(self) -> None:
        (solution := self.options.dir / "zeros.py").write_text(ZEROS)
        self._each(self._check, [(self.levels / "level1/23_Softmax.py", solution)])

    def search(self) -> None:
        """Tunes six model-written kernels."""
        self._each(self._search, self._winners())

    def verify(self) -> None:
        """Exports their champions, to each benchmark's own harness."""
        self._each(self._verify, self._winners())

    def _winners(self) -> list[tuple[Path, Path]]:
        tasks = {
            "rmsnorm.cu": self.sol / "examples/cuda_cpp/rmsnorm",
            "rmsnorm.py": self.sol / "examples/cuda_cpp/rmsnorm",
            "layernorm.cu": self.levels / "level1/40_LayerNorm.py",
            "diagonal.py": self.levels / "level1/12_Matmul_with_diagonal_matrices_.py",
            "histogram.cu": self.pmpp / "histogram_py",
            "vectoradd.py": self.pmpp / "vectoradd_py",
        }
        return [(task, HERE / "kernels" / kernel) for kernel, task in tasks.items()]

    def _is_chosen(self, path: Path) -> bool:
        return not self.options.only or any(part in str(path) for part in self.options.only)

    def _each(self, work: Callable[[Path, Path], str], pairs: Iterable[tuple[Path, Path]]) -> None:
        def report(pair: tuple[Path, Path]) -> None:
            if self._is_chosen(pair[1]):
                print(f"{'/'.join(pair[1].parts[-3:])}: {work(*pair)}\n", end="", flush=True)

        with ThreadPoolExecutor(self.options.at_once) as pool:
            list(pool.map(report, pairs))

    def _check(self, task: Path, solution: Path) -> str:
        ended = self._cultivar("check", task, solution)
        if not ended.stdout:
            return ended.stderr
        found = json.loads(ended.stdout)
        return f"{found['verdict']} {found['reason']} {found['notes'] or ''}"

    def _search(self, task: Path, kernel: Path) -> str:
        folder = self.options.dir / kernel.name
        ended = self._cultivar("run", task, "--start", kernel, "--dir", folder, "--candidates", 6)
        champion = ended.stdout and json.loads(ended.stdout)["champion"]
        return f"the champion is #{champion['id']}" if champion else ended.stderr

    def _verify(self, task: Path, kernel: Path) -> str:
        folder = self.options.dir / kernel.name
        checkouts = [each for each in (self.sol, self.kernelbench) if each in task.parents]
        flags = [f"--harness={each}" for each in checkouts]
        ended = self._cultivar("export", "--dir", folder, "--output", folder, "--verify", *flags)
        if ended.returncode != 0:
            found = json.loads(ended.stdout or "{}")
            return f"failed: {found.get('reason')} {found.get('verification')} {ended.stderr}"
        times = json.loads(ended.stdout)["verification"]["workloads"]
        theirs = statistics.geometric_mean(each["latency_us"] for each in times)
        ours = statistics.geometric_mean(each["our_latency_us"] for each in times)
        fastest = [each["fastest_us"] for each in times]
        return f"passed its harness at {theirs:.2f} us (fastest {fastest}); ours is {ours:.2f} us"

    def _cultivar(self, *arguments: Any) -> subprocess.CompletedProcess[str]:
        command = [self.options.bin / "cultivar", *arguments, "--json"]
        command += [f"--set={each}" for each in ["judge.torch_compile=off", *self.options.set]]
        return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)


def main() -> None:
    parts = [name for name in vars(Bench) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("sol_execbench", "kernelbench", "gpu_mode"):
        parser.add_argument(name, type=Path, help="a checkout, with its needs installed")
    parser.add_argument("--dir", type=Path, required=True, help="for the runs and the exports")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--only", nargs="+", help="paths that hold one of these")
    parser.add_argument("--more", nargs="+", type=Path, default=[], help="other folders to read")
    parser.add_argument("--at-once", type=int, default=1, help="more spoils the times")
    parser.add_argument("--bin", type=Path, default=HERE.parent / "build/bin")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    options.dir.mkdir(parents=True, exist_ok=True)
    for part in options.parts:
        getattr(Bench(options), part)()


if __name__ == "__main__":
    main()
