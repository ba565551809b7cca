"""Runs a task's PyTorch reference inside a runner.

The C++ runner talks to the judge and does the timing. It calls back here for each step that needs
Python, and this adapter only turns places in the arena into tensors.
"""

from __future__ import annotations

import ctypes
import json
import linecache
import math
import random
import sys
import traceback
import types
from pathlib import Path
from typing import Any

import torch

REFERENCE_FILE = "reference.py"
Json = dict[str, Any]
Host = ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_void_p, ctypes.c_uint64
)


def dtype_of(argument: Json) -> torch.dtype:
    name = argument["dtype"]
    if argument["by_value"]:  # The judge keeps a scalar in eight bytes.
        name = "float64" if "float" in name else "int64"
    dtype: torch.dtype = getattr(torch, "float4_e2m1fn_x2" if name == "float4_e2m1" else name)
    return dtype


def wrap_arena(device: torch.device, address: int, size: int) -> torch.Tensor:
    if device.type == "cpu":
        return torch.frombuffer((ctypes.c_uint8 * size).from_address(address), dtype=torch.uint8)
    interface = {"shape": (size,), "typestr": "|u1", "data": (address, False), "version": 2}
    return torch.as_tensor(types.SimpleNamespace(__cuda_array_interface__=interface), device=device)


def store(name: str, place: torch.Tensor, value: Any) -> None:
    """Copies what the task's code returned into its place in the arena."""
    if isinstance(value, (bool, int, float)):
        value = torch.tensor(value, dtype=place.dtype)
    if not isinstance(value, torch.Tensor):
        raise TypeError(f"'{name}' came back as {type(value).__name__}, not as a tensor or number")
    if value.shape != place.shape and not value.numel() == place.numel() == 1:
        raise ValueError(
            f"'{name}' came back with shape {list(value.shape)}, "
            f"but the definition says {list(place.shape)}"
        )
    if place.dtype.itemsize == 1 and value.dtype in (place.dtype, torch.uint8):
        place, value = place.view(torch.uint8), value.view(torch.uint8)  # FP4 has no copy.
    place.copy_(value.reshape(place.shape))


class Reference:
    """Each public method is a step that the C++ runner asks for by name."""

    def __init__(self, task: Json, arena: torch.Tensor) -> None:
        self.task = task
        self.arena = arena
        self.workload: Json = {}
        self.inputs: list[Any] = []
        self.outputs: list[Any] = []
        self.returned: Any = None

        source = task["reference"]["files"][0]["content"]
        linecache.cache[REFERENCE_FILE] = (len(source), None, source.splitlines(True), "")
        self.module = sys.modules["task_reference"] = types.ModuleType("task_reference")
        exec(compile(source, REFERENCE_FILE, "exec", dont_inherit=True), self.module.__dict__)

    def bind(self, call: Json) -> None:
        self.workload = self.task["workloads"][call["workload"]]
        arguments = self.task["inputs"] + self.task["outputs"]
        extents = self.workload["inputs"] + self.workload["outputs"]
        places = zip(arguments, extents, call["arguments"], strict=False)  # Axes follow.
        values = [self._value(*place) for place in places]
        count = len(self.task["inputs"])
        self.inputs, self.outputs = values[:count], values[count:]

    def invoke(self) -> None:
        self.returned = self.module.run(*self.inputs)

    def collect(self) -> None:
        returned, self.returned = self.returned, None
        names = [output["name"] for output in self.task["outputs"]]
        if not isinstance(returned, dict):
            values = returned if isinstance(returned, (tuple, list)) else [returned]
            if len(values) != len(names):
                raise ValueError(f"run returned {len(values)} values for the outputs {names}")
            returned = dict(zip(names, values, strict=True))
        self._store_all(names, self.outputs, returned)

    def generate(self, seed: int) -> None:
        random.seed(seed)
        torch.manual_seed(seed)
        axes = zip(self.task["axes"], self.workload["axes"], strict=True)
        make = getattr(self.module, self.task["custom_inputs"])
        made = make({axis["name"]: value for axis, value in axes}, self.arena.device)
        custom = [i for i, source in enumerate(self.workload["inputs"]) if "custom" in source]
        names = [self.task["inputs"][i]["name"] for i in custom]
        self._store_all(names, [self.inputs[i] for i in custom], made)

    def _value(self, argument: Json, extent: Json, value: Json) -> object:
        if "scalar" in value:
            return next(iter(value["scalar"].values()))
        dtype = dtype_of(argument)
        end = value["offset"] + math.prod(extent["dims"]) * dtype.itemsize
        return self.arena[value["offset"] : end].view(dtype).view(extent["dims"])

    def _store_all(self, names: list[str], places: list[torch.Tensor], values: Json) -> None:
        with torch.no_grad():
            for name, place in zip(names, places, strict=True):
                if name not in values:
                    raise ValueError(f"nothing came back for '{name}'")
                store(name, place, values[name])
        if self.arena.is_cuda:
            torch.cuda.synchronize()


def explain(error: BaseException) -> str:
    """The exception, and the line of the reference that it came from."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if frame.filename == REFERENCE_FILE]
    where = f" (line {own[-1].lineno} of the reference: {own[-1].line})" if own else ""
    return f"{type(error).__name__}: {error}{where}"


def main() -> int:
    device = torch.device(sys.argv[1])
    if device.type == "cuda" and torch.version.cuda is None:
        sys.exit(f"this PyTorch ({torch.__version__}) has no CUDA support")
    reference: Reference | None = None

    def perform(step: bytes, payload: bytes, address: int, size: int) -> int:
        nonlocal reference
        try:
            if step == b"load":
                reference = Reference(json.loads(payload), wrap_arena(device, address, size))
            else:
                getattr(reference, step.decode())(*([json.loads(payload)] if payload else []))
        except BaseException as error:  # None may unwind into C++, not even SystemExit.
            print(explain(error), file=sys.stderr, flush=True)
            return 1
        return 0

    runner = ctypes.CDLL(str(Path(__file__).with_name("libcultivar-runner.so")))
    return int(runner.cultivar_serve(Host(perform)))


if __name__ == "__main__":
    sys.exit(main())
