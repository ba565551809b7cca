#!/usr/bin/env python3
"""Measures what a `torch` export of a native kernel costs its caller.

Two layers are called in turn at the largest workload, beside the reference and the bare kernel.
Then the kernel's `run` is replaced by a C function that returns at once, which leaves the wrapper.
The empty operator is one of `torch.library` that only allocates its outputs.
"""

import ctypes
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from exported import Exported, parser_for

ROUNDS = 41


def microseconds(
    calls: dict[str, Callable[[], Any]], repeats: int, each: int = 1
) -> dict[str, float]:
    """Prints the median and the quartiles of each, over rounds that take them in turn."""
    wait = torch.cuda.synchronize if torch.cuda.is_initialized() else lambda: None
    samples: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(ROUNDS):
        for name, call in calls.items():
            call()
            wait()
            start = time.perf_counter()
            for _ in range(repeats):
                call()
            wait()
            samples[name].append((time.perf_counter() - start) / (repeats * each) * 1e6)
    for name, times in samples.items():
        low, median, high = statistics.quantiles(times)
        print(f"  {name:24} {median:9.2f} us   quartiles {low:.2f} to {high:.2f}, {ROUNDS} rounds")
    return {name: statistics.median(times) for name, times in samples.items()}


def bare_call(exported: Exported, inputs: list[Any]) -> Callable[[], Any]:
    """A call of a prepared copy of the kernel, with no guard and into the same outputs."""
    module, plan = exported.module, exported.tested.plan(inputs)
    run, prepare = module.Layer._operator.code.load()
    arguments = plan, inputs, module.new_outputs(plan), 0
    if prepare:
        prepare(*arguments)
    return partial(run, *arguments)


def measure_layers(exported: Exported) -> None:
    workload = exported.workloads[-1]
    cases = [exported.inputs(workload, workload["axes"]) for _ in range(2)]

    def in_turn(calls: list[Callable[[], Any]]) -> Callable[[], Any]:
        return lambda: (calls[0](), calls[1]())

    layers = [exported.layer_for(inputs) for inputs in cases]
    print(f"Two in turn, at {workload['axes']}:")
    calls: dict[str, list[Callable[[], Any]]] = {
        "reference": [partial(exported.reference["run"], *inputs) for inputs in cases],
        "kernel alone": [bare_call(exported, inputs) for inputs in cases],
        "Layer": [partial(layer, *others) for layer, others in layers],
        "op": [partial(exported.module.op, *inputs) for inputs in cases],
    }
    found = microseconds({name: in_turn(pair) for name, pair in calls.items()}, 10, 2)
    print(
        f"  Layer is {found['reference'] / found['Layer']:.2f} times as fast as the reference, and "
        f"keeps {found['kernel alone'] / found['Layer']:.1%} of the kernel's speed"
    )


def measure_wrapper(exported: Exported) -> None:
    workload, module = exported.workloads[0], exported.module
    inputs = exported.inputs(workload, workload["axes"])
    plan = exported.tested.plan(inputs)
    library = torch.library.Library("overhead", "DEF")
    library.define("empty(" + str(module.op.default._schema).partition("(")[2])
    library.impl(
        "empty",
        lambda *_: module.Operator.packed(module.new_outputs(plan)),
        "CompositeExplicitAutograd",
    )
    layer, others = exported.layer_for(inputs)
    calls: dict[str, Callable[[], Any]] = {
        "empty operator": partial(torch.ops.overhead.empty, *inputs),
        "Layer": partial(layer, *others),
        "op": partial(module.op, *inputs),
    }
    for call in calls.values():
        call()
    for site in {layer._prepared.site, module.Layer._operator.code.site}:
        for copy in site.copies.values():
            idle = ctypes.CDLL(None)["fegetround"]  # It reads no argument, and returns zero.
            idle.argtypes, idle.restype = copy.run.function.argtypes, ctypes.c_int
            copy.run.function = idle
    print(f"The wrapper alone, at {workload['axes']}:")
    found = microseconds(calls, 1000)
    print(f"  Layer adds {found['Layer'] - found['empty operator']:.2f} us to an empty operator")


def main() -> None:
    exported = Exported(parser_for(__doc__).parse_args())
    torch.manual_seed(0)
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    measure_layers(exported)
    measure_wrapper(exported)


if __name__ == "__main__":
    main()
