"""A region's integers, as formulas over the sizes that vary between the examples."""

import itertools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

Series = tuple[int, ...]  # One integer's value in each example.


class Formula(NamedTuple):
    """`factor` times the product of `axes`, over `divisor`, plus `offset`."""

    axes: tuple[str, ...] = ()
    factor: int = 1
    divisor: int = 1
    offset: int = 0

    def at(self, values: Mapping[str, Any]) -> Any:
        product = math.prod(values[axis] for axis in self.axes)
        return self.factor * product // self.divisor + self.offset

    def __str__(self) -> str:
        factors = [str(self.factor)] * (self.factor != 1 or not self.axes)
        text = " * ".join([*factors, *self.axes])
        text += f" // {self.divisor}" * (self.divisor != 1)
        text += f" + {self.offset}" * (self.offset != 0)
        return text if text.isidentifier() or not self.axes else f"({text})"

    def stored(self) -> Any:
        """As JSON, which `of` reads."""
        if not self.axes:
            return self.factor
        return self.axes[0] if str(self).isidentifier() else [list(self.axes), *self[1:]]

    @staticmethod
    def of(stored: Any) -> "Formula":
        if isinstance(stored, list):
            return Formula(tuple(stored[0]), *stored[1:])
        return Formula((stored,)) if isinstance(stored, str) else Formula(factor=stored)


def fit(series: Series, axes: Mapping[str, Series]) -> Formula | None:
    """The simplest formula that gives the series.

    It may be wrong at other sizes. That costs only speed, since `apply` holds each of a graph's
    integers against its formula.
    """
    if len(set(series)) == 1:
        return Formula(factor=series[0])
    guesses = [Formula((name,)) for name in axes]
    for count in (1, 2, 3):
        for names in itertools.combinations_with_replacement(axes, count):
            product = math.prod(axes[name][0] for name in names)
            if series[0] % product == 0:
                guesses.append(Formula(names, factor=series[0] // product))
            elif series[0] > 0 and product % series[0] == 0:
                guesses.append(Formula(names, divisor=product // series[0]))
    guesses += [Formula((name,), offset=series[0] - own[0]) for name, own in axes.items()]
    guesses.sort(key=lambda each: (each.offset != 0, each.factor * each.divisor != 1))
    points = [{name: own[i] for name, own in axes.items()} for i in range(len(series))]
    return next((each for each in guesses if tuple(map(each.at, points)) == series), None)


def axes_of(shapes: list[list[Series]]) -> dict[str, Series]:
    """Two sizes of one tensor are separate axes, even if the examples keep them in proportion."""
    axes: dict[str, Series] = {}
    for shape in shapes:
        for series in shape:
            others = {name: own for name, own in axes.items() if own == series or own not in shape}
            if fit(series, others) is None:
                axes[f"n{len(axes)}"] = series
    return axes
