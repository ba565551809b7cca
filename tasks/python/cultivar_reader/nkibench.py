"""An NKIBench problem: NumPy's get_inputs and forward, and the transforms around a kernel."""

import inspect
import math
import runpy
from typing import Any

import numpy as np

from cultivar_reader.tracing import DTYPES, Json, Refusal, distinct

FUNCTIONS = ("get_inputs", "forward", "transform_to_nki_inputs", "transform_nki_outputs")


class Counted(np.ndarray):  # type: ignore[misc]
    """Counts its matrix products, and spares itself the time that they would take."""

    flops = 0

    def __array_ufunc__(self, ufunc: Any, method: str, *given: Any, **options: Any) -> Any:
        def plain(value: Any) -> Any:
            return value.view(np.ndarray) if isinstance(value, Counted) else value

        values = [plain(each) for each in given]
        if ufunc is np.matmul and not options and all(np.ndim(each) >= 2 for each in values):
            a, b = values
            empty = np.matmul(a[..., :0, :], b)  # It has the batches and the dtype.
            shape = (*empty.shape[:-2], a.shape[-2], b.shape[-1])
            Counted.flops += 2 * math.prod(shape) * a.shape[-1]
            return np.ones(shape, empty.dtype).view(Counted)
        if "out" in options:
            options["out"] = tuple(map(plain, options["out"]))
        made = getattr(ufunc, method)(*values, **options)
        return made.view(Counted) if isinstance(made, np.ndarray) else made


def draw(problem: Json) -> tuple[list[Any], list[Any]]:
    """The problem's inputs, and each array of standard normals that was drawn for them."""
    normal, drawn = np.random.normal, []

    def watched(loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        made = normal(loc, scale, size)
        if size is not None and np.array_equal(loc, 0) and np.array_equal(scale, 1):
            drawn.append(made.astype(np.float32))
        return made

    np.random.normal = watched
    return list(problem["get_inputs"]()), drawn


def is_reshaped(after: Any, before: Any) -> bool:
    after, before = np.ravel(after), np.ravel(before)
    if (after.dtype, after.size) != (before.dtype, before.size):
        return False
    return bool(np.array_equal(after.view(np.uint8), before.view(np.uint8)))


def argument(name: str, value: Any) -> Json:
    if isinstance(value, (bool, int, float)):
        kind = "bool" if isinstance(value, bool) else "int64" if isinstance(value, int) else None
        return {"name": name, "dtype": kind or "float32", "shape": None}
    if not isinstance(value, np.ndarray):
        raise Refusal(f"'{name}' is {type(value).__name__}; pass only arrays and Python's numbers")
    if value.dtype.name not in DTYPES.split():
        raise Refusal(f"'{name}' is {value.dtype}, which the judge cannot compare; use another")
    return {"name": name, "dtype": value.dtype.name, "shape": list(map(str, value.shape))}


def source_of(value: Any, normals: list[Any]) -> Json:
    if not isinstance(value, np.ndarray):
        return {"dims": [], "scalar": value}
    for i, drawn in enumerate(normals):
        if is_reshaped(value, drawn):
            del normals[i]  # A second input with these values is not a draw of its own.
            return {"dims": value.shape, "random": {"kind": "normal"}}
    return {"dims": value.shape}


def outputs_of(problem: Json, given: list[Any]) -> list[Any]:
    with np.errstate(all="ignore"):
        made = problem["forward"](
            *(each.view(Counted) if isinstance(each, np.ndarray) else each for each in given)
        )
    outputs = [np.asarray(each) for each in (made if isinstance(made, tuple) else [made])]
    # Values that differ, so that any change of order shows.
    marks = [np.resize(np.arange(1021, dtype=np.float32), each.shape) for each in outputs]
    returned = tuple(marks) if isinstance(made, tuple) else marks[0]
    back = problem["transform_nki_outputs"](returned, returned)
    if len(back) != len(marks) or not all(map(is_reshaped, back, marks)):
        raise Refusal("transform_nki_outputs does more than reshape; move that work into forward")
    return outputs


def describe() -> Json:
    problem = runpy.run_path("reference.py")
    for name in FUNCTIONS:
        if name not in problem:
            raise Refusal(f"it defines no {name}; add one, as NKIBench's problems have")
    given, normals = draw(problem)
    shaped = list(problem["transform_to_nki_inputs"](given))
    for i, value in enumerate(given):
        argument(f"input {i}", value)
    if len(shaped) != len(given) or not all(map(is_reshaped, shaped, given)):
        raise Refusal(
            "transform_to_nki_inputs does more than reshape; move that work into get_inputs"
        )
    sources = [source_of(value, normals) for value in shaped]
    shapes = [each.shape if isinstance(each, np.ndarray) else None for each in given]
    outputs = outputs_of(problem, given)

    own = list(inspect.signature(problem["forward"]).parameters)[: len(given)]
    own += [f"x{i}" for i in range(len(own), len(given))]
    names = distinct([*own, *["out"] * len(outputs)])
    arguments = list(map(argument, names, [*shaped, *outputs]))
    for each, value, shape in zip(arguments, shaped, shapes, strict=False):
        if shape is not None and shape != value.shape:
            each["description"] = f"`forward` takes it reshaped to {list(shape)}"
    workload = {
        "inputs": sources,
        "outputs": [each.shape for each in outputs],
        "flops": Counted.flops,
    }
    return {
        "axes": [],
        "inputs": arguments[: len(given)],
        "outputs": arguments[len(given) :],
        "workloads": [workload],
        "glue": f"_SHAPES = {shapes!r}\n",
    }
