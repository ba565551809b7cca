"""How a task's region is recognised in a graph, and how its tensors are handed to the kernel."""

import dataclasses
import json
from typing import Any

import torch
from torch.fx import Node

from cultivar.graphs.nodes import name_of, value_of
from cultivar.graphs.regions import Graph, Region
from cultivar.graphs.sizes import Formula


def hint(size: Any) -> Any:
    """A size's value in the call that is being compiled. Asking adds no guard."""
    return size.node.hint if isinstance(size, torch.SymInt) else size


def memory_order(tensor: Any) -> list[int]:
    """The dims from outermost to innermost. One whose stride says nothing keeps its place."""
    sizes, strides = list(map(hint, tensor.shape)), list(map(hint, tensor.stride()))
    if None in sizes + strides:
        return list(range(tensor.dim()))
    moving = [dim for dim in range(tensor.dim()) if sizes[dim] > 1 and strides[dim] > 0]
    ranked = iter(sorted(moving, key=lambda dim: -strides[dim]))
    return [next(ranked) if dim in moving else dim for dim in range(tensor.dim())]


def inverse(order: list[int]) -> list[int]:
    return [order.index(dim) for dim in range(len(order))]


@dataclasses.dataclass(frozen=True)
class Form:
    """One tensor of a region. The kernel gets it row-major, with its dims in `order`."""

    shape: list[Formula]  # As the model sees it.
    order: list[int]
    broadcast: list[int]  # The dims along which it repeats. The kernel gets one element of each.

    def stored_shape(self) -> list[Formula]:
        return [Formula() if dim in self.broadcast else self.shape[dim] for dim in self.order]

    def is_permuted(self) -> bool:
        return self.order != sorted(self.order)


@dataclasses.dataclass(frozen=True)
class Pattern:
    key: str
    first: str  # The name of the first step.
    length: int
    integers: list[Formula]
    inputs: list[Form]
    outputs: list[Form]
    ranges: dict[str, list[int]]  # The least and the greatest value of each axis.

    def to_json(self) -> str:
        """It is valid Python too."""

        def stored(form: Form) -> list[Any]:
            shape = [each.stored() for each in form.shape]
            is_plain = not form.is_permuted() and not form.broadcast
            return [shape] if is_plain else [shape, form.order, form.broadcast]

        lists = {
            "integers": [each.stored() for each in self.integers],
            "inputs": list(map(stored, self.inputs)),
            "outputs": list(map(stored, self.outputs)),
        }
        return json.dumps(vars(self) | lists, separators=(",", ":"))

    @staticmethod
    def from_json(text: str) -> "Pattern":
        def form(shape: Any, order: Any = None, broadcast: Any = ()) -> Form:
            return Form(list(map(Formula.of, shape)), order or [*range(len(shape))], [*broadcast])

        fields = json.loads(text)
        fields["integers"] = list(map(Formula.of, fields["integers"]))
        for side in ("inputs", "outputs"):
            fields[side] = [form(*each) for each in fields[side]]
        return Pattern(**fields)

    def match(self, graph: Graph, start: int) -> Region | None:
        """The region at that step, if the task's reference computes just what it does."""
        if name_of(graph.steps[start]) != self.first:
            return None
        region = graph.region(start, start + self.length)
        if region is None or region.key != self.key:
            return None
        pairs = list(zip(self.integers, region.integers, strict=True))
        axes: dict[str, Any] = {}
        forms = zip(self.inputs + self.outputs, region.inputs + region.outputs, strict=True)
        for form, node in forms:
            value = value_of(node)
            pairs += zip(form.shape, value.shape, strict=True)
            for formula, size in zip(form.shape, value.shape, strict=True):
                if str(formula).isidentifier():
                    axes.setdefault(str(formula), size)
            for dim in form.broadcast:
                if hint(value.shape[dim]) != 1:
                    pairs.append((Formula(factor=0), value.stride(dim)))
        if any(hint(size) is None for _, size in pairs):
            return None
        hints = {name: hint(size) for name, size in axes.items()}
        if any(formula.at(hints) != hint(size) for formula, size in pairs):
            return None
        # These make guards of symbolic sizes, so a graph serves only sizes that compare alike.
        is_in_range = all(low <= axes[name] <= high for name, (low, high) in self.ranges.items())
        return region if is_in_range and all(x.at(axes) == size for x, size in pairs) else None

    def replace(self, region: Region, call: Any, leading: tuple[Any, ...]) -> None:
        """Has `call` take `leading` and the region's inputs, and give the region's outputs."""
        graph = region.steps[0].graph

        def method(name: str, *arguments: Any) -> Node:
            return graph.call_method(name, arguments)

        with graph.inserting_before(region.steps[-1].next):
            given = []
            for node, form, weight in zip(
                region.inputs, self.inputs, region.is_weight, strict=True
            ):
                for dim in form.broadcast:
                    node = method("narrow", node, dim, 0, 1)
                # A weight goes as it is, since its kernel's preparation is kept by its identity.
                given.append(
                    node if weight else method("contiguous", method("permute", node, form.order))
                )
            returned = graph.call_function(call, (*leading, *given))
            for i, (old, form) in enumerate(zip(region.outputs, self.outputs, strict=True)):
                new = returned if len(self.outputs) == 1 else method("__getitem__", returned, i)
                new = method("permute", new, inverse(form.order))
                # A later `view` may rely on the layout. This copies nothing if it is the same.
                order = memory_order(value_of(old))
                new = method("contiguous", method("permute", new, order))
                new = method("permute", new, inverse(order))
                new.meta["example_value"] = value_of(old)
                for user in [each for each in old.users if each > returned]:
                    user.replace_input_with(old, new)
        # What is left gives only its sizes, and Inductor drops its work.
        for step in reversed(region.steps):
            if not step.users:
                graph.erase_node(step)
