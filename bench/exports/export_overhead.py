#!/usr/bin/env python3
"""Measures what a `torch` export of a native kernel costs its caller.

Two layers are called in turn at the largest workload, beside the reference and the bare kernel.
Then the kernel's `run` is replaced by a C function that returns at once, which leaves the wrapper.
The empty operator is one of `torch.library` that only allocates its outputs. With --kernel, the
layers' speed-up is compared with the one that `cultivar check` reports.
"""

import argparse
import ctypes
import json
import math
import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from exported import Exported, parser_for

ROUNDS = 41

Calls = dict[str, Callable[[], Any]]


def sample_us(calls: Calls, repeats: int, each: int) -> dict[str, list[float]]:
    """The times of each, over rounds that take them in turn."""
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
    return samples


def microseconds(calls: Calls, repeats: int, each: int = 1) -> dict[str, float]:
    """Prints the median and the quartiles of each."""
    samples = sample_us(calls, repeats, each)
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


def pairs_of_calls(exported: Exported) -> Calls:
    """Each makes two calls with different weights, at the largest workload."""
    workload = exported.workloads[-1]
    cases = [exported.inputs(workload, workload["axes"]) for _ in range(2)]

    def in_turn(calls: list[Callable[[], Any]]) -> Callable[[], Any]:
        return lambda: (calls[0](), calls[1]())

    layers = [exported.layer_for(inputs) for inputs in cases]
    calls: dict[str, list[Callable[[], Any]]] = {
        "reference": [partial(exported.reference["run"], *inputs) for inputs in cases],
        "kernel alone": [bare_call(exported, inputs) for inputs in cases],
        "Layer": [partial(layer, *others) for layer, others in layers],
        "op": [partial(exported.module.op, *inputs) for inputs in cases],
    }
    return {name: in_turn(pair) for name, pair in calls.items()}


def measure_layers(exported: Exported) -> None:
    print(f"Two in turn, at {exported.workloads[-1]['axes']}:")
    found = microseconds(pairs_of_calls(exported), 10, 2)
    print(
        f"  Layer is {found['reference'] / found['Layer']:.2f} times as fast as the reference, and "
        f"keeps {found['kernel alone'] / found['Layer']:.1%} of the kernel's speed"
    )


def compare_with_judge(exported: Exported, options: argparse.Namespace) -> None:
    """A host's speed drifts, so the judge and the layers take many turns."""
    calls = pairs_of_calls(exported)
    calls = {name: calls[name] for name in ("reference", "Layer")}
    command = [options.cultivar, "check", "--json", options.task, options.kernel]
    kept = []
    for _ in range(options.turns):
        verdict = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
        [judged] = (w for w in verdict["workloads"] if w["id"] == exported.workloads[-1]["uuid"])
        reference, layer = map(statistics.median, sample_us(calls, 10, 2).values())
        kept.append(reference / layer / (judged["reference_latency_us"] / judged["latency_us"]))
        print(
            f"  the judge: {judged['reference_latency_us']:.0f} and {judged['latency_us']:.0f} us;"
            f" here: {reference:.0f} and {layer:.0f} us; {kept[-1]:.0%} kept",
            flush=True,
        )
    error = statistics.stdev(map(math.log, kept)) / math.sqrt(len(kept))
    print(
        f"  Layer keeps {statistics.geometric_mean(kept):.1%} of the judge's speed-up, with a "
        f"standard error of {error:.1%}"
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
    calls: Calls = {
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
    parser = parser_for(__doc__)
    parser.add_argument("--kernel", type=Path, help="the source that was exported")
    parser.add_argument("--turns", type=int, default=20)
    options = parser.parse_args()
    exported = Exported(options)
    torch.manual_seed(0)
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    measure_layers(exported)
    if options.kernel:
        compare_with_judge(exported, options)
    measure_wrapper(exported)


if __name__ == "__main__":
    main()
