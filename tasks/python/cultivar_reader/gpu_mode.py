"""A GPU MODE problem: generate_input, ref_kernel and check_implementation, over its cases."""

import ast
import contextlib
import importlib
import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch

from cultivar_reader.tracing import (
    BLANK,
    Json,
    NoChance,
    Origins,
    Refusal,
    dims_of,
    distinct,
    dtype_of,
    without_data,
)

# Where a value lies among nested tuples, lists and dicts.
Place = tuple[Any, ...]


def leaves(value: Any, place: Place = ()) -> dict[Place, Any]:
    if not isinstance(value, (tuple, list, dict)):
        return {place: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {at: leaf for key, item in items for at, leaf in leaves(item, (*place, key)).items()}


def rebuilt(value: Any, spell: Callable[[Place], str], place: Place = ()) -> str:
    """An expression with the structure of `value`."""
    if isinstance(value, dict):
        items = (f"{key!r}: {rebuilt(item, spell, (*place, key))}" for key, item in value.items())
        return f"{{{', '.join(items)}}}"
    if not isinstance(value, (tuple, list)):
        return spell(place)
    inside = ", ".join(rebuilt(item, spell, (*place, i)) for i, item in enumerate(value))
    return f"[{inside}]" if isinstance(value, list) else f"({inside},)"


def reach(name: str, place: Place) -> str:
    return name + "".join(f"[{key!r}]" for key in place)


@dataclass
class Sighting:
    """One case. A buffer is a tensor that the generator leaves blank, for an output to go in."""

    data: Any
    answer: Any
    buffers: list[Place]
    tolerance: Json | None


def tolerance_of(reference: Any, data: Any, answer: Any) -> Json | None:
    """The rule of a checker that only compares the output with the reference's, and else None."""
    seen: list[tuple[Any, Json]] = []

    def spy(original: Any, *arguments: Any, **options: Any) -> list[str]:
        bound = inspect.signature(original).bind(*arguments, **options)
        bound.apply_defaults()
        seen.append((arguments, {key: bound.arguments.get(key, 0) for key in ("atol", "rtol")}))
        return []

    with contextlib.suppress(Exception), contextlib.ExitStack() as stack:
        for module in (reference, importlib.import_module("utils")):
            for name in {"verbose_allclose", "verbose_allequal"} & set(vars(module)):
                stack.callback(setattr, module, name, getattr(module, name))
                setattr(module, name, partial(spy, getattr(module, name)))
        output = answer.clone()
        reference.check_implementation(data, output)
        [((received, expected, *_), rule)] = seen
        if received is output and expected.shape == answer.shape:
            return rule
    return None


def sight(reference: Any, case: Json) -> Sighting:
    with Origins() as origins:
        data = reference.generate_input(**case)
    tensors = {at: each for at, each in leaves(data).items() if isinstance(each, torch.Tensor)}
    buffers = [at for at, each in tensors.items() if origins.of(each) is BLANK]
    with NoChance():
        answer = reference.ref_kernel(data)
    for each in leaves(answer).values():
        if not isinstance(each, torch.Tensor):
            raise Refusal(f"ref_kernel returns {type(each).__name__}; return only tensors")
        dims_of(each)  # This raises where a size depends on values.
    return Sighting(data, answer, buffers, tolerance_of(reference, data, answer))


def names_in_reference() -> list[str]:
    """What ref_kernel calls the members of its data."""
    for node in ast.parse(Path("reference.py").read_text()).body:
        if isinstance(node, ast.FunctionDef) and node.name == "ref_kernel":
            for each in ast.walk(node):
                match each:
                    case ast.Assign([ast.Tuple(names)], ast.Name(id)) if (
                        id == node.args.args[0].arg
                    ):
                        return [ast.unparse(name).strip("*_") or "unused" for name in names]
    return []


def name_of(place: Place, known: list[str], otherwise: str) -> str:
    if place and isinstance(place[0], int) and place[0] < len(known):
        return "_".join([known[place[0]], *map(str, place[1:])])
    return "_".join([otherwise, *map(str, place)])


def buffers_for(sightings: list[Sighting]) -> dict[Place, Place]:
    """For each output that has one, its buffer: of its shape, or flat and of its size."""

    def fits(each: Sighting, output: Place, buffer: Place) -> bool:
        wanted, given = leaves(each.answer)[output], leaves(each.data)[buffer]
        return buffer in each.buffers and given.shape in (wanted.shape, (wanted.numel(),))

    found: dict[Place, Place] = {}
    for output in leaves(sightings[0].answer):
        for buffer in sightings[0].buffers:
            if buffer not in found.values() and all(fits(s, output, buffer) for s in sightings):
                found.setdefault(output, buffer)
    return found


class Axes:
    """The keys of the cases, and then whatever other sizes vary."""

    def __init__(self, cases: list[Json]) -> None:
        self.axes: list[Json] = []
        self.used: list[str] = []
        for key in dict.fromkeys(key for case in cases for key in case if key != "seed"):
            values = [case.get(key, "its default") for case in cases]
            axis = {"name": key, "kind": "setting", "values": values}
            if not all(isinstance(value, int) for value in values):
                words = list(dict.fromkeys(values))
                axis["values"] = [words.index(value) for value in values]
                axis["description"] = "; ".join(f"{i} is {word}" for i, word in enumerate(words))
            elif len(set(values)) == 1:
                axis["kind"] = "constant"
            self.axes.append(axis)

    def name_for(self, sizes: list[int], otherwise: str) -> str:
        equal = [
            axis for axis in self.axes if axis["values"] == sizes and "description" not in axis
        ]
        for axis in equal:
            axis["kind"] = "constant" if axis["kind"] == "constant" else "variable"
        if equal:
            # Between keys that agree in every case, this gives a product's [m, k], [k, n], [m, n].
            recent = [name for name in reversed(self.used) if name in (a["name"] for a in equal)]
            self.used.append(min(recent + [axis["name"] for axis in equal], key=self.used.count))
            return self.used[-1]
        if len(set(sizes)) == 1:
            return str(sizes[0])
        self.axes.append({"name": otherwise, "kind": "variable", "values": sizes})
        return otherwise

    def argument(self, name: str, values: list[Any], typed: Any) -> Json:
        """From its value in each case."""
        described = {"name": name, "dtype": dtype_of(name, typed), "shape": None}
        if len({(dtype_of(name, each), getattr(each, "ndim", -1)) for each in values}) > 1:
            raise Refusal(f"'{name}' changes its dtype or rank between cases; split the problem")
        if not isinstance(typed, torch.Tensor):
            return described
        sizes = enumerate(zip(*map(dims_of, values), strict=True))
        return described | {"shape": [self.name_for(list(s), f"{name}_dim{i}") for i, s in sizes]}


def glue_for(first: Sighting, inputs: list[Place], buffers: dict[Place, Place]) -> str:
    outputs = list(leaves(first.answer))
    spelled = {at: f"inputs[{i}]" for i, at in enumerate(inputs)}
    rooms = ["None"] * len(outputs)
    for output, buffer in buffers.items():
        i, rank = outputs.index(output), leaves(first.answer)[output].ndim
        is_flat = rank != leaves(first.data)[buffer].ndim
        spelled[buffer] = f"outputs[{i}]" + (".view(-1)" if is_flat else "")
        rooms[i] = reach("data", buffer)
    return f"""\
def _data(inputs, outputs):
    return {rebuilt(first.data, spelled.__getitem__)}


def _inputs_and_buffers(data):
    return [{", ".join(reach("data", at) for at in inputs)}], [{", ".join(rooms)}]


def _answer(outputs):
    return {rebuilt(first.answer, lambda at: f"outputs[{outputs.index(at)}]")}


def _outputs(answer):
    return [{", ".join(reach("answer", at) for at in outputs)}]
"""


def source_of(value: Any) -> Json:
    return {"dims": dims_of(value) if isinstance(value, torch.Tensor) else []}


def describe() -> Json:
    cases = json.loads(Path("cases.json").read_text())
    reference = importlib.import_module("reference")
    for name in ("generate_input", "ref_kernel", "check_implementation"):
        if not hasattr(reference, name):
            raise Refusal(f"reference.py defines no {name}; add one, as GPU MODE's problems have")
    sightings = [without_data(partial(sight, reference, case)) for case in cases]
    data = [leaves(each.data) for each in sightings]
    answers = [leaves(each.answer) for each in sightings]
    if len({(*given, None, *answer) for given, answer in zip(data, answers, strict=True)}) > 1:
        raise Refusal("its cases differ in how many tensors they have; keep those of one kind")

    buffers = buffers_for(sightings)
    inputs = [at for at in data[0] if at not in buffers.values()]
    known = names_in_reference()
    names = [name_of(at, known, "data") for at in inputs] + [
        name_of(buffers[at], known, "out") if at in buffers else name_of(at, [], "out")
        for at in answers[0]
    ]
    axes = Axes(cases)
    named = iter(distinct([axis["name"] for axis in axes.axes] + names)[len(axes.axes) :])
    return {
        "inputs": [axes.argument(next(named), [d[at] for d in data], data[0][at]) for at in inputs],
        # The checkers ignore dtypes, and a reference may be more precise than its buffer.
        "outputs": [
            axes.argument(
                next(named),
                [a[at] for a in answers],
                data[0][buffers[at]] if at in buffers else own,
            )
            for at, own in answers[0].items()
        ],
        "axes": axes.axes,
        "workloads": [
            {
                "inputs": [source_of(given[at]) for at in inputs],
                "outputs": list(map(dims_of, answer.values())),
                "tolerance": each.tolerance,
            }
            for each, given, answer in zip(sightings, data, answers, strict=True)
        ],
        "glue": glue_for(sightings[0], inputs, buffers),
    }
