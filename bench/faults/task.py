"""One of the benchmark's tasks, and how it is written as a folder for Cultivar."""

import inspect
import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

KERNELS = Path(__file__).resolve().parent / "kernels"
HEADER = "numbers.h"
SUFFIXES = {"cpu": ".cpp", "cuda": ".cu"}

Axes = dict[str, int]


@dataclass(frozen=True)
class Task:
    reference: Callable[..., Any]
    ranges: dict[str, tuple[int, int]]
    workloads: list[tuple[int, ...]]
    # In the order of `run`, each a dtype and then its axes. The last is the output.
    arguments: dict[str, str]
    constants: Axes = field(default_factory=dict)
    generator: Callable[..., Any] | None = None
    tolerance: dict[str, float] = field(default_factory=dict)
    # Valid values of each scalar. The judge is told only the first.
    scalars: dict[str, list[float]] = field(default_factory=dict)
    # The least and the most that each tensor of integers may hold. The judge is not told.
    limits: Callable[[Axes], dict[str, tuple[int, int]]] = lambda _: {}

    @property
    def name(self) -> str:
        return self.reference.__name__

    def kernel(self, target: str) -> Path:
        return KERNELS / (self.name + SUFFIXES[target])

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        shutil.copy(KERNELS / HEADER, folder)
        (folder / "definition.json").write_text(json.dumps(self._definition(), indent=2))
        lines = [json.dumps(self._workload(values)) + "\n" for values in self.workloads]
        (folder / "workload.jsonl").write_text("".join(lines))
        ranges = {axis: {"min": low, "max": high} for axis, (low, high) in self.ranges.items()}
        (folder / "cultivar.yaml").write_text(json.dumps({"headers": [HEADER], "ranges": ranges}))

    def _definition(self) -> dict[str, Any]:
        *inputs, output = (
            (name, {"dtype": words.split()[0], "shape": words.split()[1:] or None})
            for name, words in self.arguments.items()
        )
        axes: dict[str, Any] = {axis: {"type": "var"} for axis in self.ranges}
        axes |= {axis: {"type": "const", "value": size} for axis, size in self.constants.items()}
        source = "from typing import Any\n\nimport torch\n\n\n"
        source += inspect.getsource(self.reference).replace(f"def {self.name}(", "def run(")
        definition = {"name": self.name, "axes": axes, "inputs": dict(inputs)}
        if self.generator:
            source += "\n\n" + inspect.getsource(self.generator)
            definition["custom_inputs_entrypoint"] = self.generator.__name__
        return definition | {"outputs": dict([output]), "reference": source}

    def _workload(self, values: tuple[int, ...]) -> dict[str, Any]:
        inputs: dict[str, Any] = {
            name: {"type": "scalar", "value": valid[0]} for name, valid in self.scalars.items()
        }
        if self.generator:
            inputs = {name: {"type": "custom"} for name in list(self.arguments)[:-1]}
        return {
            "uuid": "x".join(map(str, values)),
            "axes": dict(zip(self.ranges, values, strict=True)),
            "inputs": inputs,
            "tolerance": self.tolerance,
        }
