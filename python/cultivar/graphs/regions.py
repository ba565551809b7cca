"""A region is a run of consecutive steps of a graph, which one kernel can replace."""

import dataclasses
import hashlib
import itertools
from collections.abc import Callable
from typing import Any

import torch
from torch.fx import Node

from cultivar.graphs.nodes import (
    UnwritableError,
    is_size,
    is_step,
    memory_of,
    name_of,
    spell_call,
    tensors_of,
    value_of,
    written_by,
)

INDICES = (torch.int64, torch.int32)
DTYPES = (torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.bool, *INDICES)


@dataclasses.dataclass(frozen=True)
class Region:
    steps: list[Node]
    inputs: list[Node]
    outputs: list[Node]
    is_weight: list[bool]  # For each input.
    key: str  # Equal for two regions that differ only in their integers and shapes.
    integers: list[Any]  # Those among the steps' arguments, in order. They may be symbolic.

    def lines(self, names: list[str], integers: list[str]) -> list[str]:
        """The steps as Python, given the inputs' names. Step `i` makes the variable `ti`."""
        left = iter(integers)
        return lines_of(
            self.steps, dict(zip(self.inputs, names, strict=True)), lambda _: next(left)
        )


def lines_of(steps: list[Node], inputs: dict[Node, str], size: Callable[[Any], str]) -> list[str]:
    names = inputs | {step: f"t{i}" for i, step in enumerate(steps)}
    return [f"{names[step]} = {spell_call(step, names.__getitem__, size)}" for step in steps]


class Graph:
    """One of Dynamo's graphs, with what decides which of its steps can be in a region."""

    def __init__(self, module: Any, arguments: list[Any], model: Any) -> None:
        nodes = list(module.graph.nodes)
        self.steps = [node for node in nodes if is_step(node)]
        self.places = {node: i for i, node in enumerate(self.steps)}
        self.writes = [written_by(step) for step in self.steps]
        self.last_write = {memory: i for i, each in enumerate(self.writes) for memory in each}
        self.placeholders = [node for node in nodes if node.op == "placeholder"]
        own = {id(each) for each in itertools.chain(model.parameters(), model.buffers())}
        self.weights = {
            node
            for node, given in zip(self.placeholders, arguments, strict=True)
            if id(given) in own and not self.is_written(node)
        }
        self.of_weights = set(self.weights)
        self.left_out: set[Node] = set()
        outside = set().union(*(memory_of(x) for x in nodes if x.op in ("placeholder", "get_attr")))
        autocasts: list[bool] = []
        for step, writes in zip(self.steps, self.writes, strict=True):
            sources = [each for each in step.all_input_nodes if not is_size(each)]
            if sources and self.of_weights.issuperset(sources):
                self.of_weights.add(step)
            if name_of(step) == "_enter_autocast":
                autocasts.append(True)
            if autocasts or writes & outside or not self.is_plain(step, sources):
                self.left_out.add(step)
            if name_of(step) == "_exit_autocast" and autocasts:
                autocasts.pop()

    def is_written(self, node: Node, after: int = -1) -> bool:
        return any(self.last_write.get(memory, -1) > after for memory in memory_of(node))

    def is_plain(self, step: Node, sources: list[Node]) -> bool:
        """Indices that depend on the call stay outside, where nothing has to make valid ones."""
        if not tensors_of(step) or name_of(step).startswith(("as_strided", "empty", "new_empty")):
            return False
        for node in (step, *sources):
            for each in tensors_of(node):
                is_empty = any(type(size) is int and size == 0 for size in each.shape)
                is_index = each.dtype in INDICES and node not in self.of_weights
                if each.dtype not in DTYPES or each.layout != torch.strided or is_index or is_empty:
                    return False
        if len({each.device for node in (step, *sources) for each in tensors_of(node)}) > 1:
            return False
        try:
            spell_call(step, lambda _: "", lambda _: "")
        except UnwritableError:
            return False
        return True

    def region(self, start: int, end: int) -> Region | None:
        """None if a kernel could not stand in for those steps."""
        steps = self.steps[start:end]
        inside = set(steps)
        if not inside.isdisjoint(self.left_out):
            return None
        used = (each for step in steps for each in step.all_input_nodes)
        inputs = [each for each in dict.fromkeys(used) if each not in inside and not is_size(each)]
        inputs.sort(key=lambda each: each in self.weights)
        outputs = [
            step
            for step in steps
            if any(user not in inside and not is_size(user) for user in step.users)
        ]
        if not inputs or not outputs or not self.can_cross(inputs, outputs, start, end):
            return None
        integers: list[Any] = []

        def blank(integer: Any) -> str:
            integers.append(integer)
            return "?"

        lines = lines_of(steps, {node: f"in{i}" for i, node in enumerate(inputs)}, blank)
        is_weight = [each in self.weights for each in inputs]
        values = [value_of(each) for each in inputs + outputs]
        types = [(each.dtype, each.dim(), each.device.type) for each in values]
        text = repr((lines, types, is_weight, [steps.index(each) for each in outputs]))
        key = hashlib.sha256(text.encode()).hexdigest()[:16]
        return Region(steps, inputs, outputs, is_weight, key, integers)

    def can_cross(self, inputs: list[Node], outputs: list[Node], start: int, end: int) -> bool:
        """A kernel takes tensors that it leaves unchanged, and its outputs share no memory."""
        for node in inputs + outputs:
            value = value_of(node)
            if not isinstance(value, torch.Tensor):
                return False
            if value.dtype in INDICES and node not in self.weights:
                return False
        seen = set().union(*map(memory_of, inputs))
        if any(writes & seen for writes in self.writes[start:end]):
            return False
        for node in outputs:
            if memory_of(node) & seen and self.is_written(node, after=end - 1):
                return False
            seen |= memory_of(node)
        return True
