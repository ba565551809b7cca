"""Made-up arguments for a workload, and what the simulator should make of them."""

import importlib
import math
from typing import Any

import numpy as np

Json = dict[str, Any]
NOT_NUMPYS = ("bfloat16", "float8_e4m3fn", "float8_e5m2")


def dtype_of(argument: Json) -> Any:
    name = argument["dtype"]
    is_extra = name in NOT_NUMPYS
    return np.dtype(getattr(importlib.import_module("ml_dtypes"), name) if is_extra else name)


def shape_of(tensor: Json) -> tuple[int, ...]:
    return tuple(tensor["dims"]) or (1,)


def elements_of(workload: Json) -> int:
    return sum(math.prod(each["dims"]) for each in workload["inputs"] + workload["outputs"])


def is_typical(source: Json) -> bool:
    """Whether our values for this input are like the judge's."""
    return "scalar" in source or source.get("random", {}).get("kind") in ("normal", "ones", "zeros")


def made_up(argument: Json, source: Json, drawn: bool) -> Any:
    if "scalar" in source:
        return next(iter(source["scalar"].values()))
    shape, dtype = shape_of(source), dtype_of(argument)
    kind = source.get("random", {}).get("kind")
    if drawn and kind == "normal":
        low, high = (source["random"][end] for end in ("low", "high"))
        values = np.random.default_rng(0).standard_normal(shape, np.float32)
        return (values if low is None and high is None else values.clip(low, high)).astype(dtype)
    # Zero is a valid index, and one a valid divisor.
    ones = drawn and kind != "zeros" and (kind == "ones" or "float" in argument["dtype"])
    return np.ones(shape, dtype) if ones else np.zeros(shape, dtype)


def arguments_for(task: Json, workload: Json, drawn: bool) -> list[Any]:
    pairs = zip(task["inputs"], workload["inputs"], strict=True)
    return [made_up(argument, source, drawn) for argument, source in pairs]


def fault_in(returned: Any, task: Json, workload: Json) -> str | None:
    """What is wrong with these outputs whatever the right values are."""
    values = returned if isinstance(returned, (tuple, list)) else [returned]
    if len(values) != len(task["outputs"]) or any(value is None for value in values):
        return f"`run` must return {', '.join(each['name'] for each in task['outputs'])}"
    for value, argument, output in zip(values, task["outputs"], workload["outputs"], strict=True):
        name, shape, array = argument["name"], shape_of(output), np.asarray(value)
        # NKIBench reshapes what a kernel returns.
        any_shape = task["benchmark"] == "nkibench" or math.prod(shape) == 1
        fits = array.size == math.prod(shape) if any_shape else array.shape == shape
        dtype = dtype_of(argument)
        # The legacy dialect has narrow floats of its own.
        is_own = argument["dtype"] in NOT_NUMPYS and array.dtype.kind == "V"
        if not fits or not (array.dtype == dtype or (is_own and array.itemsize == dtype.itemsize)):
            return (
                f"'{name}' came back as {array.dtype}{list(array.shape)}, "
                f"and must be {argument['dtype']}{list(shape)}"
            )
        unwritten = (array != array).reshape(shape)
        if unwritten.any() and all(map(is_typical, workload["inputs"])):
            first = list(map(int, np.unravel_index(unwritten.argmax(), shape)))
            return (
                f"{name}{first} is NaN, as are {unwritten.sum()} of {array.size} values in all "
                "(an element that is never written is NaN)"
            )
    return None
