#!/usr/bin/env python3
"""Calls a `torch` export in ways that it was not tested in, and compares it with the reference.

It prints a line for each way, and exits with 1 if any was wrong.
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import torch
from exported import Exported, Json, parser_for

MOST_ELEMENTS = 1 << 28
CALLS = 20


def as_list(returned: Any) -> list[Any]:
    if isinstance(returned, dict):
        return list(returned.values())
    return list(returned) if isinstance(returned, (tuple, list)) else [returned]


def as_it_is(tensor: Any) -> Any:
    return tensor


def misaligned(tensor: Any) -> Any:
    return tensor.new_empty(tensor.numel() + 1)[1:].view(tensor.shape).copy_(tensor)


def spread_out(tensor: Any) -> Any:
    return tensor.new_empty(*tensor.shape, 2)[..., 0].copy_(tensor)


class Trial:
    """Each way returns the inputs that it used, with what came back for each."""

    def __init__(self, exported: Exported, workload: Json) -> None:
        self.exported, self.workload = exported, workload
        self.on_gpu = exported.tested.device == "cuda"

    def inputs(self, changed: Json | None = None) -> list[Any]:
        return self.exported.inputs(self.workload, self.workload["axes"] | (changed or {}))

    def is_right(self, inputs: list[Any], returned: Any) -> bool:
        tolerance = self.workload.get("tolerance", {})
        expected = as_list(self.exported.reference["run"](*inputs))
        for found, wanted in zip(as_list(returned), expected, strict=True):
            close = torch.isclose(
                found.double(),
                wanted.to(found.dtype).double(),
                tolerance.get("max_rtol", 0.01),
                tolerance.get("max_atol", 0.01),
            )
            # On a GPU, the mean of some numbers of ones is under 1.
            if close.sum().item() < tolerance.get("required_matched_ratio", 0.99) * close.numel():
                return False
        return True

    def call(self, change: Callable[[Any], Any] = as_it_is, axes: Json | None = None) -> list[Any]:
        inputs = self.inputs(axes)
        given = [change(each) if torch.is_tensor(each) else each for each in inputs]
        layer, others = self.exported.layer_for(given)
        return [(inputs, self.exported.module.op(*given)), (inputs, layer(*others))]

    def in_threads(self) -> list[Any]:
        cases = [self.inputs(), self.inputs()]
        layers = [self.exported.layer_for(inputs) for inputs in cases]
        self.wait()

        def work(i: int) -> list[Any]:
            layer, others = layers[i]
            stream = torch.cuda.Stream() if self.on_gpu else None
            with torch.no_grad(), torch.cuda.stream(stream):
                calls = [partial(self.exported.module.op, *cases[i]), partial(layer, *others)]
                return [(cases[i], call()) for call in CALLS * calls]

        with ThreadPoolExecutor(2) as pool:
            first, second = pool.map(work, range(2))
        self.wait()
        return first + second

    def in_graph(self, through_layer: bool) -> list[Any]:
        inputs, fresh = self.inputs(), self.inputs()
        layer, others = self.exported.layer_for(inputs)
        call = (
            partial(layer, *others) if through_layer else partial(self.exported.module.op, *inputs)
        )
        call()
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            returned = call()
        between = self.call()
        for i in self.exported.tested.tensors:
            if not (through_layer and i in self.exported.tested.constants):
                inputs[i].copy_(fresh[i])
        graph.replay()
        return [(inputs, returned), *between]

    def wait(self) -> None:
        if self.on_gpu:
            torch.cuda.synchronize()

    def ways(self) -> Iterator[tuple[str, Callable[[], list[Any]]]]:
        axes = self.workload["axes"]
        yield f"the workload {axes}", self.call
        for name in axes:
            largest = max(each["axes"][name] for each in self.exported.workloads)
            for size in sorted({1, 1001, 4 * largest + 1}):
                if self.exported.elements(axes | {name: size}) <= MOST_ELEMENTS:
                    yield f"{name}={size}", partial(self.call, axes={name: size})
        yield "not contiguous", partial(self.call, spread_out)
        yield "misaligned", partial(self.call, misaligned)
        yield "two threads" + " and streams" * self.on_gpu, self.in_threads
        if self.on_gpu:
            yield "the operator in a CUDA graph", partial(self.in_graph, False)
            yield "a layer in a CUDA graph", partial(self.in_graph, True)


def main() -> int:
    exported = Exported(parser_for(__doc__).parse_args())
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    trial, failures = Trial(exported, exported.workloads[0]), 0
    for name, way in trial.ways():
        exported.tested.has_warned = False
        with warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always")
            try:
                verdict = "right" if all(trial.is_right(*each) for each in way()) else "WRONG"
            except (RuntimeError, ValueError) as error:
                verdict = f"RAISED {str(error).splitlines()[0]}"
        referred = any("in the kernel's place" in str(each.message) for each in said)
        print(f"{name:48} {'reference' if referred else 'kernel':10} {verdict}", flush=True)
        failures += verdict != "right"
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
