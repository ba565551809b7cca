"""Chooses where a graph is cut into regions."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator

import torch
from torch.fx import Node

from cultivar.graphs.nodes import is_product, is_size, value_of
from cultivar.graphs.regions import Graph, Region

NUMBERED = re.compile(r"\d+'?\]?\)?$")
UNCUTTABLE = 1000


def modules_of(step: Node) -> list[tuple[str, str, str]]:
    """For each call of a module that the step is in, outermost first: its id, path and class."""
    stack = step.meta.get("nn_module_stack", {})
    return [(call, path, kind.__name__) for call, (path, kind) in stack.items()]


def shared_modules(steps: list[Node]) -> list[tuple[str, str, str]]:
    levels = zip(*map(modules_of, steps), strict=False)
    return [same[0] for same in itertools.takewhile(lambda each: len(set(each)) == 1, levels)]


def cut(graph: Graph, most_products: int) -> Iterator[Region]:
    """Regions that have a product or a convolution, each with the cheap steps around it.

    A region stays within one block, which is a numbered module with several products. So the
    blocks of a model are all cut alike, and share their tasks.
    """
    products = Counter(
        call for step in graph.steps if is_product(step) for call in modules_of(step)
    )

    def block_of(place: int) -> object:
        step = graph.steps[place]
        if step in graph.left_out:
            return None
        return [
            each for each in modules_of(step) if products[each] > 1 and NUMBERED.search(each[1])
        ]

    for block, run in itertools.groupby(range(len(graph.steps)), block_of):
        places = list(run)
        if block is not None:
            yield from divide(graph, places[0], places[-1] + 1, most_products)


def divide(graph: Graph, start: int, end: int, most_products: int) -> Iterator[Region]:
    products = [i for i in range(start, end) if is_product(graph.steps[i])]
    if not products:
        return
    if len(products) <= most_products and (region := graph.region(start, end)):
        yield region
        return
    if len(products) > 1:
        choices = range(products[0] + 1, products[-1] + 1)
    else:  # Something beside the product cannot be in a kernel.
        choices = range(start + 1, end)
    if not choices:
        return

    def cost(place: int) -> tuple[int, int, int]:
        depth = len(shared_modules(graph.steps[place - 1 : place + 1]))
        imbalance = abs(2 * sum(each < place for each in products) - len(products))
        return crossing(graph, start, place, end), depth, imbalance

    best = min(choices, key=cost)
    yield from divide(graph, start, best, most_products)
    yield from divide(graph, best, end, most_products)


def crossing(graph: Graph, start: int, place: int, end: int) -> int:
    """How many tensors both sides of a cut before `place` would hold."""
    before = graph.steps[start:place]
    held = {*before, *(each for step in before for each in step.all_input_nodes)}
    needed = {each for step in graph.steps[place:end] for each in step.all_input_nodes}
    return sum(
        1
        if isinstance(value_of(each), torch.Tensor) and not graph.is_written(each, place - 1)
        else UNCUTTABLE
        for each in held & needed
        if not is_size(each) and each not in graph.weights
    )
