"""A GPU MODE problem: generate_input, ref_kernel and check_implementation, over its cases."""

import ast
import contextlib
import importlib
import inspect
import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from cultivar_reader.chance import Chance
from cultivar_reader.nesting import (
    Place,
    items_of,
    leaves,
    name_of,
    reach,
    rebuilt,
    tensors_returned,
)
from cultivar_reader.tracing import (
    BLANK,
    Json,
    Origins,
    Refusal,
    dims_of,
    distinct,
    dtype_of,
    without_data,
)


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
    with Chance() as chance:
        answer = reference.ref_kernel(data)
    for each in tensors_returned("ref_kernel", answer):
        chance.refuse_any_in(each)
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


def buffers_for(sightings: list[Sighting]) -> dict[Place, Place]:
    """For each output that has one, its buffer: of its shape, or flat and of its size."""

    def fits(each: Sighting, output: Place, buffer: Place) -> bool:
        wanted, given = leaves(each.answer).get(output), leaves(each.data).get(buffer)
        if wanted is None or given is None:
            return wanted is given
        return buffer in each.buffers and given.shape in (wanted.shape, (wanted.numel(),))

    found: dict[Place, Place] = {}
    for output in dict.fromkeys(at for each in sightings for at in leaves(each.answer)):
        for buffer in dict.fromkeys(at for each in sightings for at in each.buffers):
            if buffer not in found.values() and all(fits(s, output, buffer) for s in sightings):
                found.setdefault(output, buffer)
    return found


class Item(int):
    """One of a case's list. Where another case's list is shorter, that has 0."""


def spread(case: Json) -> Json:
    """With a key for each item of a list."""
    flat: Json = {}
    for key, value in case.items():
        is_list = isinstance(value, list)
        flat |= {f"{key}_{i}": Item(n) for i, n in enumerate(value)} if is_list else {key: value}
    return flat


def padded(cases: list[dict[Place, Any]]) -> list[dict[Place, Any]]:
    """Gives each case all that any has. A tensor that it lacks is empty, and a number is 0."""
    full: list[dict[Place, Any]] = [{} for _ in cases]
    for at in dict.fromkeys(at for case in sorted(cases, key=len, reverse=True) for at in case):
        present = [case[at] for case in cases if at in case]
        for case, own in zip(cases, full, strict=True):
            own[at] = case[at] if at in case else absent_like(present)
    return full


def absent_like(present: list[Any]) -> Any:
    if not isinstance(present[0], torch.Tensor):
        return (
            False if isinstance(present[0], bool) else 0.0 if isinstance(present[0], float) else 0
        )
    sizes = zip(*(dims_of(each) for each in present if torch.is_tensor(each)), strict=False)
    dims = [each[0] if len(set(each)) == 1 else 0 for each in sizes]
    if not dims:
        raise Refusal("a tensor with no axes is missing from some cases; give it one axis")
    return torch.empty(dims if 0 in dims else [0, *dims[1:]], dtype=present[0].dtype, device="meta")


class Axes:
    """The keys of the cases, and then whatever other sizes vary."""

    def __init__(self, cases: list[Json]) -> None:
        self.axes: list[Json] = []
        self.used: list[str] = []
        cases = list(map(spread, cases))
        listed = {key for case in cases for key, value in case.items() if isinstance(value, Item)}
        for key in dict.fromkeys(key for case in cases for key in case if key != "seed"):
            values = [case.get(key, 0 if key in listed else "its default") for case in cases]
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


def function_of(header: str, ways: list[tuple[str, str]]) -> str:
    """Returns, for each case's condition, that case's expression."""
    *others, (_, last) = chosen = list(dict(ways).items())
    if len(set(ways)) > len(chosen):
        raise Refusal("its cases differ in more than how many tensors they have; keep one kind")
    branches = (
        f"    if {test}:\n        return {value}\n" for test, value in others if value != last
    )
    return f"def {header}:\n{''.join(branches)}    return {last}\n"


def flat_list(name: str, value: Any, full: dict[Place, Any]) -> str:
    """An expression for each of `full`, from the `value` that has this name."""
    own = leaves(value)

    def spelled(at: Place) -> str:
        if at in own or not torch.is_tensor(full[at]):
            return reach(name, at) if at in own else repr(full[at])
        beside = next(reach(name, place) for place in own if torch.is_tensor(own[place]))
        return f"torch.empty({dims_of(full[at])}, dtype={full[at].dtype}, device={beside}.device)"

    return f"[{', '.join(map(spelled, full))}]"


def holds_as_many(name: str, cases: list[dict[Place, Any]], case: dict[Place, Any]) -> str:
    """A condition on the flat list `name`: as many of its tensors have elements as in this case."""

    def has_elements(value: Any) -> bool:
        return bool(torch.is_tensor(value) and value.numel() > 0)

    varying = {i: at for i, at in enumerate(case) if len({has_elements(c[at]) for c in cases}) > 1}
    count = sum(has_elements(case[at]) for at in varying.values())
    return f"sum({name}[i].numel() > 0 for i in {list(varying)}) == {count}"


def glue_for(
    sightings: list[Sighting],
    inputs: list[dict[Place, Any]],
    outputs: list[dict[Place, Any]],
    buffers: dict[Place, Place],
) -> str:
    """`inputs` and `outputs` are each case's, padded."""
    headers = "_data(inputs, outputs)", "_inputs_and_buffers(data)", "_answer(outputs)"
    ways = []
    for each, given, answer in zip(sightings, inputs, outputs, strict=True):
        data, spelled_outputs = leaves(each.data), items_of("outputs", list(answer))
        spelled, rooms = items_of("inputs", list(given)), dict.fromkeys(answer, "None")
        for output, buffer in buffers.items():
            if buffer in data:
                is_flat = answer[output].ndim != data[buffer].ndim
                spelled[buffer] = spelled_outputs[output] + (".view(-1)" if is_flat else "")
                rooms[output] = reach("data", buffer)
        ways.append(
            [
                (holds_as_many("inputs", inputs, given), rebuilt(each.data, spelled)),
                (
                    f"len(_leaves(data)) == {len(tree_leaves(each.data))}",
                    f"{flat_list('data', each.data, given)}, [{', '.join(rooms.values())}]",
                ),
                (holds_as_many("outputs", outputs, answer), rebuilt(each.answer, spelled_outputs)),
                (
                    f"len(_leaves(answer)) == {len(tree_leaves(each.answer))}",
                    flat_list("answer", each.answer, answer),
                ),
            ]
        )
    columns = map(list, zip(*ways, strict=True))
    glue = "\n\n".join(map(function_of, (*headers, "_outputs(answer)"), columns))
    imports = "import torch\nfrom torch.utils._pytree import tree_leaves as _leaves\n\n\n"
    return imports + glue if "if len(_leaves(" in glue else glue


def source_of(value: Any) -> Json:
    return {"dims": dims_of(value) if isinstance(value, torch.Tensor) else []}


def describe() -> Json:
    cases = json.loads(Path("cases.json").read_text())
    reference = importlib.import_module("reference")
    for name in ("generate_input", "ref_kernel", "check_implementation"):
        if not hasattr(reference, name):
            own = [each for each, _ in inspect.getmembers(reference, inspect.isfunction)]
            raise Refusal(
                f"reference.py defines no {name}, and only the code of its evaluator says how "
                f"{', '.join(own) or 'it'} and a submission are called; add generate_input, "
                "ref_kernel and check_implementation, as other problems have"
            )
    sightings = [without_data(partial(sight, reference, case)) for case in cases]
    data = padded([leaves(each.data) for each in sightings])
    answers = padded([leaves(each.answer) for each in sightings])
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
        "glue": glue_for(sightings, [{at: d[at] for at in inputs} for d in data], answers, buffers),
    }
