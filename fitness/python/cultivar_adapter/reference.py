"""A task's PyTorch reference."""

import linecache
import random
import sys
import tempfile
import types
from pathlib import Path
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

from cultivar_adapter.compiling import compiled
from cultivar_adapter.modes import Widening
from cultivar_adapter.tensors import (
    Json,
    arguments_of,
    by_name,
    in_place,
    release_large_cache,
    store,
)

FILE = "reference.py"


class Reference:
    """Each public method is a step that the C++ runner asks for by name."""

    def __init__(self, order: Json, device: torch.device) -> None:
        self.task = task = order["task"]
        self.device = device
        self.workload: Json = {}
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []
        self.earlier_inputs: list[Any] | None = None  # Copies, on which to warm up.
        self.returned: Any = None
        self.manner = "plain"
        self.had_tf32 = False

        entry, *modules = task["reference"]["files"]
        sys.path.insert(0, folder := tempfile.mkdtemp())
        for module in modules:
            Path(folder, Path(module["path"]).name).write_text(module["content"])
        source = entry["content"]
        linecache.cache[FILE] = (len(source), None, source.splitlines(True), "")
        self.module = sys.modules["task_reference"] = types.ModuleType("task_reference")
        exec(compile(source, FILE, "exec", dont_inherit=True), self.module.__dict__)
        self.run = self.module.run
        if order["compile_mode"]:
            self.run = compiled(self.run, order)

    def bind(self, call: Json) -> None:
        workload = self.task["workloads"][call["workload"]]
        if workload is not self.workload:
            self.workload, self.earlier_inputs = workload, None
            release_large_cache(self.device)
        values = arguments_of(call, lambda tensor: in_place(tensor, self.device))
        count = len(self.task["inputs"])
        self.inputs, self.outputs = values[:count], values[count:]

    def prepare(self) -> None:
        """A reference works from its inputs as they are."""

    def announce(self, manner: str) -> None:
        self.manner = manner
        if manner == "tf32":
            self.had_tf32 = torch.backends.cuda.matmul.allow_tf32
            torch.backends.cuda.matmul.allow_tf32 = True
        if manner == "warmed":
            earlier = self.earlier_inputs
            self.earlier_inputs = [x.clone() if torch.is_tensor(x) else x for x in self.inputs]
            if earlier is not None:
                self.run(*earlier)

    def invoke(self) -> list[str] | None:
        if self.manner == "checking":
            complaint = getattr(self.module, self.task["checker"])(*self.inputs, *self.outputs)
            return [complaint[:2000]] if complaint else []
        if self.manner == "counting":
            with FlopCounterMode(display=False) as counter:
                self.returned = self.run(*self.inputs)
            return [str(counter.get_total_flops())]
        if self.manner == "precise":
            widening = Widening(self.inputs)
            with widening:
                self.returned = self.run(*widening.inputs)
        else:
            self.returned = self.run(*self.inputs)
        return None

    def collect(self) -> None:
        returned, self.returned = self.returned, None
        names = [output["name"] for output in self.task["outputs"]]
        if self.manner != "checking":
            store_all(names, self.outputs, by_name(returned, names))
        if self.manner == "tf32":
            torch.backends.cuda.matmul.allow_tf32 = self.had_tf32
        if self.manner == "precise" and self.device.type == "cuda":
            torch.cuda.empty_cache()  # It took twice the usual memory, which kernels may want.
        self.manner = "plain"

    def generate(self, seed: int) -> None:
        random.seed(seed)
        torch.manual_seed(seed)
        custom = self._custom_inputs(self.workload)
        store_all(
            list(custom), [self.inputs[i] for i in custom.values()], self._make(self.workload)
        )

    def strides(self, index: int) -> list[str]:
        """For each input that the generator does not make row-major: its position, then those."""
        workload = self.task["workloads"][index]
        made = self._make(workload)
        return [
            " ".join(map(str, (i, *made[name].stride())))
            for name, i in self._custom_inputs(workload).items()
            if isinstance(made.get(name), torch.Tensor)
            and list(made[name].shape) == workload["inputs"][i]["dims"]
            and not made[name].is_contiguous()
        ]

    def _custom_inputs(self, workload: Json) -> dict[str, int]:
        inputs = enumerate(zip(self.task["inputs"], workload["inputs"], strict=True))
        return {argument["name"]: i for i, (argument, source) in inputs if "custom" in source}

    def _make(self, workload: Json) -> Any:
        axes = zip(self.task["axes"], workload["axes"], strict=True)
        make = getattr(self.module, self.task["custom_inputs"])
        return make({axis["name"]: value for axis, value in axes}, self.device)


def store_all(names: list[str], places: list[torch.Tensor], values: Json) -> None:
    with torch.no_grad():
        for name, place in zip(names, places, strict=True):
            if name not in values:
                raise ValueError(f"nothing came back for '{name}'")
            store(name, place, values[name])
