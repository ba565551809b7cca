"""The shapes and inputs on which a mutant is compared with its original. The judge sees none."""

import ctypes
import math
import random
from dataclasses import dataclass
from typing import Any

import torch

from faults.task import Axes, Task

DRAWN_SHAPES = 40
MOST_VALUES = 1 << 17
GUARD_BYTES = 4096
# It is NaN in every floating type, and -1 in every integer.
FILLER = b"\xff"
# One floating input of a case is multiplied by the first, and then has the second added.
DISTORTIONS = [(1, 0), (1, 0), (0.01, 0), (0.1, 0), (10, 0), (50, 0), (1, 4), (1, -8)]


@dataclass(frozen=True)
class Case:
    axes: Axes
    expected: torch.Tensor  # What the reference gives.
    # What probe.py needs: the memory, each argument of `run`, and where the output lies.
    call: tuple[bytes, list[tuple[str, float]], int, int]


def shape_of(words: str, axes: Axes) -> list[int]:
    return [axes[axis] for axis in words.split()[1:]]


def shapes_for(task: Task, chance: random.Random) -> list[Axes]:
    """The workloads, each end of each range, and sizes that favour no order of magnitude."""

    def draw(fixed: Axes) -> Axes:
        while True:
            axes = {
                axis: round(math.exp(chance.uniform(math.log(low), math.log(high))))
                for axis, (low, high) in task.ranges.items()
            }
            axes |= fixed | task.constants
            sizes = (math.prod(shape_of(words, axes)) for words in task.arguments.values())
            if max(sizes) <= MOST_VALUES:
                return axes

    fixed = [dict(zip(task.ranges, values, strict=True)) for values in task.workloads]
    fixed += [{axis: end} for axis, ends in task.ranges.items() for end in ends]
    return [draw(each) for each in fixed + [{}] * DRAWN_SHAPES]


def inputs_for(task: Task, axes: Axes, chance: random.Random) -> list[Any]:
    source = torch.Generator().manual_seed(chance.getrandbits(32))
    inputs = dict(list(task.arguments.items())[:-1])
    floating = [name for name in inputs if "float" in inputs[name] and name not in task.scalars]
    distorted = chance.choice(floating)

    def make(name: str, words: str) -> Any:
        dtype, shape = getattr(torch, words.split()[0]), shape_of(words, axes)
        if name in task.scalars:
            return chance.choice(task.scalars[name])
        if dtype == torch.bool:
            return torch.rand(shape, generator=source) < chance.choice([0.05, 0.5, 0.9, 1])
        if name in floating:
            factor, offset = chance.choice(DISTORTIONS) if name == distorted else (1, 0)
            return (torch.randn(shape, generator=source) * factor + offset).to(dtype)
        low, high = task.limits(axes)[name]
        # Values past an end are moved onto it, so both ends are common.
        reach = (high - low) // 4
        values = torch.randint(low - reach, high + reach + 1, shape, generator=source)
        return values.clamp(low, high).to(dtype)

    return [make(name, words) for name, words in inputs.items()]


def case_at(task: Task, axes: Axes, chance: random.Random) -> Case:
    inputs = inputs_for(task, axes, chance)
    expected = task.reference(*inputs)
    memory = bytearray(FILLER * GUARD_BYTES)
    arguments: list[tuple[str, float]] = []

    def place(content: bytes) -> int:
        start = len(memory)
        arguments.append(("offset", start))
        memory.extend(content + FILLER * (GUARD_BYTES + -len(content) % 256))
        return start

    for each in inputs:
        if isinstance(each, float):
            arguments.append(("float", each))
        else:
            place(ctypes.string_at(each.data_ptr(), each.nbytes))
    start = place(FILLER * expected.nbytes)
    arguments += [("axis", axes[axis]) for axis in task.ranges]
    return Case(axes, expected, (bytes(memory), arguments, start, start + expected.nbytes))


def cases_for(task: Task, seed: int) -> list[Case]:
    chance = random.Random(f"{seed} {task.name}")
    return [case_at(task, axes, chance) for axes in shapes_for(task, chance)]
