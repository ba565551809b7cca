"""Writes tasks for the regions in which a model spends its time."""

import dataclasses
import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

from cultivar.calls import Call, Example, calls_of, tensors_in
from cultivar.graphs.nodes import name_of, value_of
from cultivar.tasks.drafts import Draft, drafts_of
from cultivar.tasks.recording import sites_of
from cultivar.tasks.task_files import Reference, can_run, write_task
from cultivar.timing import busy_seconds, least_busy_seconds

LEAST_SHARE = 0.01
CHANNELS_FIRST = (
    "The model's convolutions are not channels-last, so the compiler will convert the layout "
    "around each kernel. Call model.to(memory_format=torch.channels_last), and capture again."
)


@dataclasses.dataclass(frozen=True)
class CapturedTask:
    name: str
    calls: int  # In one call of the model.
    steps: int
    share: float  # Of the model's time, uncompiled, over all the examples.
    savable: float  # The share that would go if the region ran at the device's peak rates.


@dataclasses.dataclass(frozen=True)
class Captured:
    tasks: list[CapturedTask]

    @property
    def most_gain(self) -> float:
        """Over the uncompiled model, if every task ran at the device's peak rates."""
        return 1 / (1 - sum(each.savable for each in self.tasks))

    def __str__(self) -> str:
        width = max(len(each.name) for each in self.tasks)
        rows = [
            f"{x.name:{width}}  {x.calls:5}  {x.steps:5}  {x.share:5.0%}  {x.savable:10.0%}"
            for x in self.tasks
        ]
        share = sum(each.share for each in self.tasks)
        total = (
            f"These take {share:.0%} of the uncompiled model's time. At the device's peak rates, "
            f"they would make it {self.most_gain:.2f} times as fast."
        )
        return "\n".join([f"{'task':{width}}  calls  steps  share  could save", *rows, total])


def capture(
    model: torch.nn.Module,
    examples: Sequence[Example],
    folder: str | os.PathLike[str],
    *,
    most_tasks: int = 12,
    most_products: int = 5,
) -> Captured:
    """Writes a task for each of the model's costliest regions into a new folder, and lists them.

    An example is a tuple or a dict of one call's arguments. Sizes that differ between examples may
    vary. A region holds at most `most_products` matrix products, convolutions and attentions.
    """
    calls, folder = calls_of(model, examples), Path(folder)
    if most_tasks < 1 or most_products < 1:
        raise ValueError("most_tasks and most_products must each be 1 or more")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FileExistsError(f"{folder} is not an empty folder; remove it, or name another")
    held = [*model.parameters(), *tensors_in(calls[0].given)]
    kinds = {each.device.type for each in held}
    if not kinds <= {"cpu", "cuda"}:
        raise ValueError(f"the model is on {', '.join(sorted(kinds))}; move it to cpu or cuda")
    device = "cuda" if "cuda" in kinds else "cpu"
    gpus = list({each.device for each in held if each.is_cuda})
    with torch.no_grad(), torch.autocast(device, enabled=False), torch.random.fork_rng(gpus):
        whole = sum(model_seconds(call, device) for call in calls)
        drafts = drafts_of(sites_of(calls, most_products), can_run)
        costs = [
            (draft, *region_seconds(draft))
            for draft in drafts
            if value_of(draft.visit.region.outputs[0]).device.type == device
        ]
        # Regions are timed alone, and may so add up to more than the model.
        whole = max(whole, sum(seconds for _, seconds, _ in costs))
        costs.sort(key=lambda each: -each[1])
        costs = [each for each in costs[:most_tasks] if each[1] >= LEAST_SHARE * whole]
        if not costs:
            raise ValueError(
                "no region with a matrix product or a convolution takes 1% of the model's time, "
                "among the parts that torch.compile can trace; see torch._dynamo.explain(model), "
                "or write a task by hand"
            )
        tasks = []
        for draft, seconds, bound in costs:
            write_task(folder / draft.name, draft, seconds / whole)
            counts = max(draft.calls.values()), draft.pattern.length
            tasks.append(
                CapturedTask(draft.name, *counts, seconds / whole, (seconds - bound) / whole)
            )
    print(captured := Captured(tasks))
    if device == "cuda" and any(has_channels_first(draft) for draft, _, _ in costs):
        print(CHANNELS_FIRST)
    return captured


def model_seconds(call: Call, device: str) -> float:
    seconds = []
    for _ in range(3):
        with call.arguments() as (args, kwargs):
            seconds.append(busy_seconds(functools.partial(call.model, *args, **kwargs), device))
    return min(seconds)


def region_seconds(draft: Draft) -> tuple[float, float]:
    """Over all its calls in all the examples: what it takes, and the least that it could."""
    reference, taken, least = Reference(draft), 0.0, 0.0
    for example, point in draft.points.items():
        inputs = reference.inputs(point)
        with FlopCounterMode(display=False) as counter:
            outputs = reference.run(inputs)
        flops_rate, bytes_rate = peak_rates(reference.device, outputs[0].dtype)
        moved = sum(each.nbytes for each in inputs + outputs)
        own = least_busy_seconds(functools.partial(reference.run, inputs), reference.device.type)
        bound = max(counter.get_total_flops() / flops_rate, moved / bytes_rate)
        taken += draft.calls[example] * own
        least += draft.calls[example] * min(own, bound)
    return taken, least


@functools.cache
def peak_rates(device: Any, dtype: Any) -> tuple[float, float]:
    """Operations a second in a large product, and bytes a second in a large copy."""
    side = 8192 if device.type == "cuda" else 512
    dtype = dtype if dtype.is_floating_point else torch.float32
    square = torch.randn(side, side, device=device, dtype=dtype)
    product = least_busy_seconds(lambda: square @ square, device.type)
    return 2 * side**3 / product, 2 * square.nbytes / least_busy_seconds(square.clone, device.type)


def has_channels_first(draft: Draft) -> bool:
    images = (value_of(x) for x in draft.visit.region.steps if name_of(x) == "conv2d")
    return any(not each.is_contiguous(memory_format=torch.channels_last) for each in images)
