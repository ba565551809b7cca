"""A `torch` export beside its task, for the benchmarks of exports."""

import argparse
import importlib.util
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch

Json = dict[str, Any]


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("task", type=Path, help="a folder whose definition has a PyTorch reference")
    parser.add_argument("export", type=Path, help="cultivar_TASK.py, or a run's folder to export")
    parser.add_argument("--cultivar", default="cultivar")
    return parser


class Exported:
    def __init__(self, options: argparse.Namespace) -> None:
        self.definition = json.loads((options.task / "definition.json").read_text())
        lines = (options.task / "workload.jsonl").read_text().splitlines()
        self.workloads = [json.loads(line) for line in lines if line.strip()]
        self.reference: Json = {}
        exec(self.definition["reference"], self.reference)

        with tempfile.TemporaryDirectory() as folder:
            file = options.export if options.export.is_file() else self.export(options, folder)
            spec = importlib.util.spec_from_file_location(file.stem, file)
            assert spec is not None and spec.loader is not None
            self.module: Any = importlib.util.module_from_spec(spec)
            sys.modules[file.stem] = self.module
            spec.loader.exec_module(self.module)
        self.tested = self.module.Layer._operator.tested
        self.workloads.sort(key=lambda each: self.elements(each["axes"]))

    def export(self, options: argparse.Namespace, folder: str) -> Path:
        command = [options.cultivar, "export", "--format=torch", "--json", f"--output={folder}"]
        command += [f"--dir={options.export}", f"--task={self.definition['name']}"]
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
        if done.returncode != 0:
            sys.exit(f"the export failed: {done.stdout}")
        return Path(json.loads(done.stdout)["path"])

    def all_axes(self, given: dict[str, int]) -> dict[str, Any]:
        axes = self.definition["axes"]
        values = [given.get(name, axis.get("value", 0)) for name, axis in axes.items()]
        for i, formula in self.tested.derived.items():
            values[i] = int(formula(values))
        return dict(zip(axes, values, strict=True))

    def shapes(self, given: dict[str, int]) -> list[list[int]]:
        dims = self.tested.dims([*self.all_axes(given).values()])
        return [[int(size) for size in shape] for shape in dims]

    def elements(self, given: dict[str, int]) -> int:
        return sum(torch.Size(shape).numel() for shape in self.shapes(given))

    def inputs(self, workload: Json, given: dict[str, int]) -> list[Any]:
        """As the workload has them, at other axes. A scalar that follows an axis goes with it."""
        axes, device = self.all_axes(given), torch.device(self.tested.device)
        entry = self.definition.get("custom_inputs_entrypoint")
        made = self.reference[entry](axes, device) if entry else {}
        inputs = []
        for i, (name, shape) in enumerate(
            zip(self.definition["inputs"], self.shapes(given), strict=False)
        ):
            dtype = self.tested.inputs[i].dtype
            if name in made:
                value = made[name]
            elif i in self.tested.follows:
                value = [*axes.values()][self.tested.follows[i]]
            elif dtype is None:
                value = workload.get("inputs", {}).get(name, {}).get("value", 1)
            else:
                scale = shape[-1] ** -0.5 if "weight" in name and len(shape) > 1 else 1
                value = (scale * torch.randn(shape, device=device)).to(dtype)
            inputs.append(value)
        return inputs

    def layer_for(self, inputs: list[Any]) -> tuple[Any, list[Any]]:
        """A layer with the constant inputs, and the others."""
        constants = self.tested.constants
        others = [each for i, each in enumerate(inputs) if i not in constants]
        return self.module.Layer(*(inputs[i] for i in constants)), others
