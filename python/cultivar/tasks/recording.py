"""Runs a model's examples, and notes each region that they go through."""

import dataclasses
import functools
import re
import weakref
from collections import Counter, defaultdict
from typing import Any

import torch
from torch.fx import Interpreter, Node

from cultivar.calls import Call, compile_apart
from cultivar.graphs.cutting import cut
from cultivar.graphs.nodes import name_of
from cultivar.graphs.regions import Graph, Region

MASKED = -100  # An additive mask is at or below this where it is not zero.


@dataclasses.dataclass(frozen=True)
class Visit:
    """One call of a region. It holds none of the values that went in."""

    region: Region
    weights: list[str]  # Their names in the model.
    makers: list[str]  # For each input, the function of `generated.py` that makes ones like it.


def maker_of(tensor: Any, node: Node, is_weight: bool) -> str:
    if tensor.dtype == torch.bool:
        return "boolean_mask"
    if not tensor.is_floating_point():
        return "indices"
    is_open, is_masked = tensor == 0, tensor <= MASKED
    if tensor.dim() > 1 and (is_open | is_masked).all():
        attentions = (each for each in node.users if name_of(each).endswith("attention"))
        is_mask = any(
            node in (*each.args[3:4], each.kwargs.get("attn_mask")) for each in attentions
        )
        if is_mask or is_masked.any():
            return "additive_mask"
    if (tensor > 0).all():
        return "positive"
    if not is_weight:
        return "normal"
    return "matrix" if tensor.dim() > 1 else "small"


class Recorder(Interpreter):  # type: ignore[misc]
    def __init__(
        self, module: Any, regions: list[Region], names: dict[int, str], visits: list[Visit]
    ) -> None:
        super().__init__(module)
        self.regions, self.names, self.visits = regions, names, visits
        self.inputs = {
            node: is_weight
            for region in regions
            for node, is_weight in zip(region.inputs, region.is_weight, strict=True)
        }
        self.seen: dict[Node, tuple[str, str]] = {}

    def run_node(self, node: Node) -> Any:
        value = super().run_node(node)
        if node in self.inputs:
            self.seen[node] = (
                self.names.get(id(value), ""),
                maker_of(value, node, self.inputs[node]),
            )
        return value

    def __call__(self, *arguments: Any) -> Any:
        returned = self.run(*arguments)
        for region in self.regions:
            weights = [self.seen[each][0] for each in region.inputs if self.inputs[each]]
            self.visits.append(Visit(region, weights, [self.seen[x][1] for x in region.inputs]))
        return returned


def visits_of(call: Call, most_products: int) -> list[Visit]:
    model = weakref.proxy(call.model)  # Dynamo keeps a backend for good.
    named = [*model.named_parameters(), *model.named_buffers()]
    names = {id(tensor): re.sub(r"\W", "_", name, flags=re.A) for name, tensor in named}
    visits: list[Visit] = []

    def backend(module: Any, arguments: list[Any]) -> Any:
        regions = list(cut(Graph(module, arguments, model), most_products))
        return functools.partial(Recorder(module, regions, names, visits))

    with torch._dynamo.config.patch(recompile_limit=256), call.arguments() as (args, kwargs):
        compile_apart(call.model, backend=backend, dynamic=False)(*args, **kwargs)
    return visits


def sites_of(calls: list[Call], most_products: int) -> list[dict[int, Visit]]:
    """For each place in the model that has a region, its visit in each example that reaches it."""
    sites: dict[Any, dict[int, Visit]] = defaultdict(dict)
    for example, call in enumerate(calls):
        counts: Counter[Any] = Counter()
        for visit in visits_of(call, most_products):
            place = visit.region.key, *visit.weights
            counts[place] += 1
            sites[place, counts[place]][example] = visit
    return list(sites.values())
