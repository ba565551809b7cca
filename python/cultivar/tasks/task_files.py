"""Runs a draft's reference, and writes the draft as a task's folder."""

import json
import math
import re
from collections import Counter
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from cultivar.accuracy import HALVES, Widened, relative_error
from cultivar.graphs.nodes import is_product, name_of, value_of
from cultivar.graphs.patterns import Form
from cultivar.tasks.drafts import Draft, Point

LEAST_ERROR = 1e-5  # Another order of summing may move a float32 result this far.
NOTES = (
    "This is one region of a PyTorch model. The compiler already runs each product as a library "
    "call and fuses the steps between them, so the gain lies in what it cannot do: fusing norms, "
    "activations and residuals into the products, joining products that share an input, and "
    "folding or repacking the constant inputs in `prepare`. The kernel is called between other "
    "kernels of the model, on a GPU inside a CUDA graph, so `run` must not wait for the device."
)


class Reference:
    """A draft's reference, loaded from the text that its task will hold."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.device = value_of(draft.visit.region.outputs[0]).device
        self.names: dict[str, Any] = {}
        exec(draft.reference(), self.names)

    def inputs(self, point: Point) -> list[Any]:
        """Always the same ones, so that a model's tasks are the same in every capture."""
        torch.default_generator.manual_seed(0)
        if self.device.type == "cuda":
            torch.cuda.default_generators[self.device.index].manual_seed(0)
        return list(self.names["make_inputs"](point, self.device).values())

    def run(self, inputs: list[Any]) -> list[Any]:
        outputs: list[Any] = tree_leaves(self.names["run"](*inputs))
        return outputs

    def is_sound_at(self, point: Point) -> bool:
        """Whether it gives the same finite outputs twice, in the shapes that the task states."""
        try:
            inputs = self.inputs(point)
            kept = [each.clone() for each in inputs]
            outputs, again = self.run(inputs), self.run(inputs)
        except (RuntimeError, ValueError, IndexError):
            return False
        shapes = [[x.at(point) for x in form.stored_shape()] for form in self.draft.pattern.outputs]
        return (
            [list(each.shape) for each in outputs] == shapes
            and all(each.numel() and each.isfinite().all() for each in outputs)
            and all(map(torch.equal, inputs, kept))
            and max(map(relative_error, outputs, again)) < 1e-3
        )

    def tolerance(self, point: Point) -> dict[str, float]:
        """A few times the error of the reference's own rounding."""
        inputs = self.inputs(point)
        outputs = self.run(inputs)
        is_narrow = any(each.dtype in HALVES for each in inputs + outputs)
        with Widened((*HALVES, torch.float32), torch.float32 if is_narrow else torch.float64):
            precise = self.run(inputs)
        steps = (torch.finfo(each.dtype).eps for each in outputs if each.is_floating_point())
        error = max(LEAST_ERROR, *map(relative_error, outputs, precise), *(x / 4 for x in steps))
        size = max(float(each.double().square().mean().sqrt()) for each in precise)
        return {
            "max_atol": rounded_up(6 * error * size),
            "max_rtol": rounded_up(4 * error),
            "max_relative_l2": rounded_up(2.5 * error),
            "required_matched_ratio": 0.999,
        }


def rounded_up(number: float) -> float:
    unit = 10.0 ** math.floor(math.log10(max(number, 1e-30)))
    return float(f"{math.ceil(number / unit) * unit:.0e}")


def can_run(draft: Draft) -> bool:
    """At its smallest example, beside that on each axis, and at the low ends of its ranges."""
    reference, axes = Reference(draft), draft.pattern.ranges
    small = min(draft.points.values(), key=lambda each: math.prod(each.values()))
    points = [small, dict.fromkeys(axes, 1), *(small | {axis: small[axis] + 1} for axis in axes)]
    return all(map(reference.is_sound_at, points if axes else [small]))


def definition_of(draft: Draft) -> dict[str, Any]:
    region, pattern = draft.visit.region, draft.pattern
    axes: dict[str, Any] = {name: {"type": "var"} for name in pattern.ranges}

    def dim(text: str) -> str:
        if text.startswith("("):
            text, expression = "size_" + re.sub(r"\W+", "_", words(text[1:-1])), text[1:-1]
            axes[text] = {"type": "expr", "expression": expression}
        return text

    def words(expression: str) -> str:
        return expression.replace("//", "over").replace("+ -", "less ").replace("+", "plus")

    def arguments(names: list[str], forms: list[Form], nodes: list[Any]) -> dict[str, Any]:
        return {
            name: {
                "shape": [dim(str(size)) for size in form.stored_shape()],
                "dtype": str(value_of(node).dtype).removeprefix("torch."),
            }
            for name, form, node in zip(names, forms, nodes, strict=True)
        }

    products = ", ".join(name_of(step) for step in region.steps if is_product(step))
    return {
        "name": draft.name,
        "description": f"A region of a model: {products}, and the steps around them.",
        "axes": axes,
        "inputs": arguments(draft.input_names, pattern.inputs, region.inputs),
        "outputs": arguments(draft.output_names, pattern.outputs, region.outputs),
        "custom_inputs_entrypoint": "make_inputs",
        "reference": draft.reference(),
    }


def write_task(folder: Path, draft: Draft, share: float) -> None:
    reference, region = Reference(draft), draft.visit.region
    points, calls = {}, Counter[str]()
    for example, point in draft.points.items():
        name = "_".join(f"{axis}_{value}" for axis, value in point.items()) or "only"
        points[name] = point
        calls[name] += draft.calls[example]
    inputs = {name: {"type": "custom"} for name in draft.input_names}
    workloads = [
        {"uuid": name, "axes": point, "inputs": inputs, "tolerance": reference.tolerance(point)}
        for name, point in points.items()
    ]
    weights = {
        name: value_of(node)
        for name, node, is_weight in zip(
            draft.input_names, region.inputs, region.is_weight, strict=True
        )
        if is_weight
    }
    options = {
        "objective": "mean",
        "weights": calls,
        "ranges": {x: {"min": low, "max": high} for x, (low, high) in draft.pattern.ranges.items()},
        "constants": list(weights),
        "strides": {
            name: each.stride()
            for name, each in weights.items()
            if not each.is_contiguous() and 0 not in each.stride()
        },
        "languages": ["cuda" if reference.device.type == "cuda" else "cpp", "python"],
        "notes": NOTES,
    }
    folder.mkdir(parents=True)
    (folder / "definition.json").write_text(json.dumps(definition_of(draft), indent=2) + "\n")
    (folder / "workload.jsonl").write_text("".join(json.dumps(each) + "\n" for each in workloads))
    (folder / "cultivar.yaml").write_text(
        f"# This region took {share:.0%} of the model's time. A weight counts its calls.\n"
        + "".join(f"{key}: {json.dumps(value)}\n" for key, value in options.items() if value)
    )
