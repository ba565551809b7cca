"""How far rounding may move an answer."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map

from cultivar.calls import Call

HALVES = (torch.float16, torch.bfloat16)
# A model may be this far from its float32 run, however close its own run is. PyTorch lets float32
# convolutions on a GPU use TF32.
LEAST_LIMIT = {"cpu": 1e-4, "cuda": 2e-3}


class Widened(TorchFunctionMode):  # type: ignore[misc]
    """Runs each operation in a wider type, and so needs no second copy of the weights."""

    def __init__(self, narrow: tuple[Any, ...], wide: Any) -> None:
        super().__init__()
        self.narrow, self.wide = narrow, wide

    def widen(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor) and value.dtype in self.narrow:
            return value.to(self.wide)
        return self.wide if isinstance(value, torch.dtype) and value in self.narrow else value

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(function, "__name__", ""), kwargs or {}
        writes = name == "__setitem__" or (name.endswith("_") and not name.endswith("__"))
        if writes and (dtype := getattr(args[0], "dtype", None)) in self.narrow:
            # A cache keeps its own type, since it must really be written.
            args = [x.to(dtype) if getattr(x, "dtype", None) == self.wide else x for x in args]
        elif name not in ("__get__", "__getitem__", "narrow"):  # Their result may be written to.
            args = [x if type(x) is torch.Size else tree_map(self.widen, x) for x in args]
            kwargs = tree_map(self.widen, kwargs)
        return function(*args, **kwargs)


def relative_error(found: Any, expected: Any) -> float:
    """By the 2-norm. It is infinite if they differ in shape, or where one is not finite."""
    if found.shape != expected.shape:
        return math.inf
    wide = torch.complex128 if expected.is_complex() else torch.float64
    found, expected = found.to(wide), expected.to(wide)
    finite = expected.isfinite()
    if not torch.equal(found.isfinite(), finite):
        return math.inf
    error, size = float((found - expected)[finite].norm()), float(expected[finite].norm())
    return error / size if size > 0 else math.inf if error > 0 else 0.0


class Expected:
    """A call's results in float32. A model may be twice as far from them as the original is."""

    def __init__(self, call: Call) -> None:
        def in_float32(*args: Any, **kwargs: Any) -> Any:
            with Widened(HALVES, torch.float32):
                return call.model(*args, **kwargs)

        self.call = call
        own = call.results(call.model)
        is_narrow = any(each.dtype in HALVES for each in [*own, *call.model.parameters()])
        self.results = call.results(in_float32) if is_narrow else own
        self.limits = [
            max(2 * relative_error(found, expected), LEAST_LIMIT.get(found.device.type, 0))
            for found, expected in zip(own, self.results, strict=True)
        ]

    def excess(self, function: Callable[..., Any]) -> float:
        """The worst result's error over its limit, so that a function is right up to 1.

        It runs twice, since only the second call replays a CUDA graph.
        """
        return max(self.excess_of(self.call.results(function)) for _ in range(2))

    def excess_of(self, found: list[Any]) -> float:
        if len(found) != len(self.results):
            return math.inf
        errors = zip(map(relative_error, found, self.results), self.limits, strict=True)
        return max(
            (error / limit if error < math.inf else error for error, limit in errors), default=0
        )
