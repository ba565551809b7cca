"""Decides whether a mutant changes a result, with no help from Cultivar.

It does if it crashes, hangs, writes outside its output, or moves some value of some case by more
than THRESHOLDS times the sum of that value's size and its output's root mean square. That is four
steps of a 16-bit type, and 1,024 of float32. A case counts only if the unmutated kernel and the
reference, which add in different orders, agree on it to half of that.
"""

import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import torch

from faults.cases import cases_for
from faults.task import KERNELS, Task

THRESHOLDS = {torch.bfloat16: 2**-5, torch.float16: 2**-8, torch.float32: 2**-13}
PROBE = Path(__file__).with_name("probe.py")


class Broken(Exception):
    """The benchmark is at fault, and not a mutant."""


def compiler_for(target: str) -> list[str]:
    flags = ["-O3", "-std=c++20", "-shared", "-w", f"-I{KERNELS}"]
    if target == "cpu":
        return ["g++", *flags, "-march=native", "-fPIC"]
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    try:
        capability = subprocess.check_output(query, text=True).split()[0].replace(".", "")
    except (OSError, subprocess.CalledProcessError) as error:
        raise Broken(f"nvidia-smi shows no GPU ({error}); use --target cpu here") from None
    nvcc = shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc"
    return [nvcc, *flags, f"-arch=sm_{capability}", "-Xcompiler=-fPIC"]


def build(compiler: list[str], source: Path) -> Path | None:
    library = source.with_suffix(".so")
    run = subprocess.run([*compiler, str(source), "-o", str(library)], capture_output=True)
    return None if run.returncode else library


def distance(found: torch.Tensor, wanted: torch.Tensor) -> float:
    """The largest difference, in thresholds."""
    dtype, found, wanted = wanted.dtype, found.double().flatten(), wanted.double().flatten()
    scale = wanted.abs() + wanted.square().mean().sqrt() + torch.finfo(dtype).tiny
    largest = ((found - wanted).abs() / scale).nan_to_num(nan=torch.inf, posinf=torch.inf).max()
    return float(largest / THRESHOLDS[dtype])


class Driver:
    def __init__(self, task: Task, target: str, seed: int, original: Path) -> None:
        self.task = task
        self.target = target
        self.cases = cases_for(task, seed)
        self.calls = original.with_name("cases.pickle")
        self.calls.write_bytes(pickle.dumps([case.call for case in self.cases]))
        if (ending := self._probe([original])[0]) != "done":
            raise Broken(f"the unmutated kernel {ending}")
        # By the case's number.
        self.answers = {
            number: output
            for number, output in enumerate(self._outputs(original))
            if distance(output, self.cases[number].expected) <= 0.5
        }
        if len(self.answers) < 0.75 * len(self.cases):
            raise Broken(f"the unmutated kernel is right on only {len(self.answers)} cases")

    def changes(self, libraries: list[Path]) -> list[str | None]:
        """For each, what it changes, if anything."""
        endings: list[str] = []
        while rest := libraries[len(endings) :]:
            # A stray write on the host could spoil the next mutant. One on a GPU either lands in
            # memory that is written afresh for each case, or ends the process.
            endings += self._probe(rest if self.target == "cuda" else rest[:1])
        return [
            self._change(library) if ending == "done" else f"it {ending}"
            for library, ending in zip(libraries, endings, strict=True)
        ]

    def _probe(self, libraries: list[Path]) -> list[str]:
        """How each ended, up to the first that ended the process."""
        command = [sys.executable, "-IS", str(PROBE), self.target, str(self.calls)]
        run = subprocess.run([*command, *map(str, libraries)], capture_output=True)
        said = run.stdout.decode(errors="replace").split()
        if said[:1] != ["ready"]:
            raise Broken(f"the probe did not start: {run.stderr.decode(errors='replace')}")
        endings = ["done" if word == "done" else "writes outside its output" for word in said[1:]]
        return (endings + ["crashes or hangs"])[: len(libraries)]

    def _outputs(self, library: Path) -> list[torch.Tensor]:
        file = Path(f"{library}.outputs")
        outputs = pickle.loads(file.read_bytes())
        file.unlink()
        dtype = self.cases[0].expected.dtype
        return [torch.frombuffer(bytearray(output), dtype=dtype) for output in outputs]

    def _change(self, library: Path) -> str | None:
        outputs = self._outputs(library)
        distances = {
            number: distance(outputs[number], answer) for number, answer in self.answers.items()
        }
        worst = max(distances, key=distances.__getitem__)
        if distances[worst] <= 1:
            return None
        count = sum(each > 1 for each in distances.values())
        axes = ", ".join(f"{axis}={self.cases[worst].axes[axis]}" for axis in self.task.ranges)
        return (
            f"it changes {count} of {len(distances)} cases, by up to {distances[worst]:.3g} "
            f"thresholds at {axes}"
        )
