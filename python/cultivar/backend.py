"""The backend of `torch.compile` that puts winners into a graph, and gives the rest to Inductor."""

import weakref
from collections import Counter
from typing import Any
from unittest import mock

import torch

from cultivar.cuda_graphs import Replayed, warn_unrecorded
from cultivar.graphs.nodes import tensors_of
from cultivar.graphs.regions import Graph
from cultivar.winners import Winner

RECORDED = "cuda"  # The type of device whose graphs are replayed.


def options_of(mode: str) -> dict[str, Any]:
    modes: dict[str, dict[str, Any]] = torch._inductor.list_mode_options()
    if mode not in modes:
        raise ValueError(f"torch.compile has no mode {mode!r}; use one of {', '.join(modes)}")
    return modes[mode]


def with_inductor(module: Any, arguments: list[Any], options: dict[str, Any]) -> Any:
    from torch._inductor.compile_fx import compile_fx
    from torch._inductor.exc import OperatorIssue

    # For its log, Inductor writes out the inputs of each operator that is new to it, as a tree.
    # Behind a chain of winners, that tree doubles with every layer.
    with mock.patch.object(OperatorIssue, "operator_str", staticmethod(lambda op, *_: str(op))):
        return compile_fx(module, arguments, config_patches=options)


class Backend:
    def __init__(self, model: Any, winners: list[Winner], mode: str) -> None:
        self.model = weakref.proxy(model)  # Dynamo keeps a backend for good.
        self.options = options_of(mode) | {"triton.cudagraphs": False}
        self.modules = {each: each.module for each in winners}
        self.replaced: Counter[str] = Counter()  # By winner, over all the graphs so far.
        self.replayed: list[Replayed] = []

    def __call__(self, module: Any, arguments: list[Any]) -> Any:
        graph = Graph(module, arguments, self.model)
        values = [each for step in graph.steps for each in tensors_of(step)]
        # A view of a parameter says that it needs a gradient, even where none is recorded.
        has_gradient = torch.is_grad_enabled() and any(each.requires_grad for each in values)
        if has_gradient or torch._C._is_any_autocast_enabled():
            return with_inductor(module, arguments, self.options)
        used = self.rewrite(graph)
        module.recompile()
        inputs = list(enumerate(graph.placeholders))
        weights = [i for i, node in inputs if node in graph.weights]
        written = {i for i, node in inputs if graph.is_written(node)}
        static = {i for i, _ in inputs if hasattr(arguments[i], "_dynamo_static_input_type")}
        devices = {each.device for each in values}
        devices |= {each.device for each in arguments if torch.is_tensor(each)}
        compiled = with_inductor(module, arguments, self.options)
        if not any(each.type == RECORDED for each in devices):
            return compiled
        if obstacle := self.obstacle_to_recording(devices, used):
            warn_unrecorded(obstacle)
            return compiled
        self.replayed.append(Replayed(compiled, weights, written, static))
        return self.replayed[-1]

    def free_recordings(self) -> None:
        for each in self.replayed:
            each.recordings.clear()

    def obstacle_to_recording(self, devices: set[Any], used: set[Winner]) -> str:
        current = torch.device("cuda", torch.cuda.current_device())
        if others := sorted(map(str, devices - {current})):
            return f"it has tensors on {', '.join(others)}; keep them all on {current}"
        for each in used:
            if not self.modules[each].Layer._operator.code.follows_stream:
                return f"{each.name} may use the default stream; remove it from the winners"
        return ""

    def rewrite(self, graph: Graph) -> set[Winner]:
        found = []
        start = 0
        while start < len(graph.steps):
            matches = ((each, each.pattern.match(graph, start)) for each in self.modules)
            winner, region = next((each for each in matches if each[1]), (None, None))
            if winner and region:
                found.append((winner, region))
            start += len(region.steps) if region else 1
        # From the end, since a replacement renews the inputs of the regions after it.
        for winner, region in reversed(found):
            export = self.modules[winner]
            winner.pattern.replace(region, export.Layer._operator.opaque, (export.BY_WEIGHTS,))
            self.replaced[winner.name] += 1
        return {winner for winner, _ in found}
