"""A task that is drafted from the visits to a region: its pattern, its names and its reference."""

import dataclasses
import functools
import hashlib
import inspect
import keyword
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from cultivar.graphs.cutting import shared_modules
from cultivar.graphs.nodes import is_product, name_of, value_of
from cultivar.graphs.patterns import Form, Pattern, inverse, memory_order
from cultivar.graphs.sizes import Formula, Series, axes_of, fit
from cultivar.tasks import generated
from cultivar.tasks.recording import Visit

Point = dict[str, int]  # A value for each axis.


def integers_of(visit: Visit) -> tuple[int, ...]:
    region = visit.region
    sizes = (size for node in region.inputs + region.outputs for size in value_of(node).shape)
    return *region.integers, *sizes


def broadcast_dims(tensor: Any) -> set[int]:
    return {dim for dim, size in enumerate(tensor.shape) if size > 1 and tensor.stride(dim) == 0}


@dataclasses.dataclass
class Draft:
    visit: Visit  # The largest, whose layouts say the most.
    pattern: Pattern
    points: dict[int, Point]  # By example.
    calls: Counter[int]  # Likewise.

    @functools.cached_property
    def name(self) -> str:
        """The module that holds its products, with a hash that sets it apart from its like."""
        modules = shared_modules(list(filter(is_product, self.visit.region.steps)))
        words = re.sub(
            r"(?<=[a-z0-9])(?=[A-Z][a-z]{2})", "_", modules[-1][2] if modules else "region"
        )
        digest = hashlib.sha256(repr((self.pattern.key, integers_of(self.visit))).encode())
        return f"{re.sub('[^a-z0-9]+', '_', words.lower()).strip('_')}_{digest.hexdigest()[:6]}"

    @functools.cached_property
    def input_names(self) -> list[str]:
        """A weight is named by the part of its path that tells it from the others."""
        paths = [each.split("_") for each in self.visit.weights]
        while paths and all(len(each) > 1 and each[0] == paths[0][0] for each in paths):
            paths = [each[1:] for each in paths]
        count = self.visit.region.is_weight.count(False)
        names = [
            "mask" if maker.endswith("mask") else "x" for maker in self.visit.makers[:count]
        ] + ["_".join(each) for each in paths]
        for i, name in enumerate(names):
            is_taken = re.fullmatch(r"[tny]\d*|\d.*|torch|operator|F|slice|float|", name)
            if is_taken or keyword.iskeyword(name):
                name = f"w_{name}"
            while name in names[:i]:
                name = f"{name}{i}"
            names[i] = name
        return names

    @property
    def output_names(self) -> list[str]:
        count = len(self.pattern.outputs)
        return ["y"] if count == 1 else [f"y{i}" for i in range(count)]

    def reference(self) -> str:
        parts = [self.run_source(), self.generator_source()]
        makers = set(self.visit.makers)
        makers |= {"boolean_mask"} if "additive_mask" in makers else set()
        for maker in sorted(makers):
            source = inspect.getsource(getattr(generated, maker))
            parts.append(re.sub(r": (list\[int\]|Any|int)| -> Any", "", source).strip())
        text = "\n\n\n".join(parts)
        imports = [f"import {each}\n" for each in ("math", "operator") if f"{each}." in text]
        return (
            f"{''.join(imports)}import torch\nimport torch.nn.functional as F\n\n\n{text}\n\n\n"
            f"# By this, cultivar.apply finds the region in a model. A kernel has no use for it.\n"
            f"REGION = {self.pattern.to_json()}\n"
        )

    def run_source(self) -> str:
        region, pattern, names = self.visit.region, self.pattern, self.input_names
        axes: dict[str, str] = {}
        views = []
        for name, form in zip(names, pattern.inputs, strict=True):
            for dim, size in enumerate(form.stored_shape()):
                if str(size) in pattern.ranges:
                    axes.setdefault(str(size), f"{size} = {name}.shape[{dim}]")
            view = f".permute({inverse(form.order)})" * form.is_permuted()
            view += f".expand({listed(form.shape)})" * bool(form.broadcast)
            views += [f"{name} = {name}{view}"] * bool(view)
        returned = [
            f"t{region.steps.index(node)}{f'.permute({form.order})' * form.is_permuted()}"
            for node, form in zip(region.outputs, pattern.outputs, strict=True)
        ]
        body = [*axes.values(), *views, *region.lines(names, list(map(str, pattern.integers)))]
        body.append("return " + ", ".join(f"{each}.contiguous()" for each in returned))
        return "\n    ".join([f"def run({', '.join(names)}):", *body])

    def generator_source(self) -> str:
        lines = [f'{axis} = axes["{axis}"]' for axis in self.pattern.ranges] + ["return {"]
        inputs = self.input_names, self.pattern.inputs, self.visit.makers, self.visit.region.inputs
        for name, form, maker, node in zip(*inputs, strict=True):
            more = f", {self.rows_indexed_by(node)}" if maker == "indices" else ""
            made = f"{maker}({listed(form.stored_shape())}, device{more})"
            lines.append(f'    "{name}": {made}.to({value_of(node).dtype}),')
        return "\n    ".join(["def make_inputs(axes, device):", *lines, "}"])

    def rows_indexed_by(self, indices: Any) -> int:
        """The length of the table that a weight of indices, or a view of it, looks up."""
        views = {indices}
        for step in self.visit.region.steps:
            if views.isdisjoint(step.all_input_nodes):
                continue
            if not value_of(step).is_floating_point():
                views.add(step)
            elif name_of(step) in ("getitem", "embedding"):
                table = next(each for each in step.all_input_nodes if each not in views)
                index = step.args[1] if isinstance(step.args[1], tuple) else ()
                dim = next((i for i, each in enumerate(index) if each in list(views)), 0)
                return int(value_of(table).shape[dim])
        return 2


def listed(shape: list[Formula]) -> str:
    return f"[{', '.join(map(str, shape))}]"


def draft_of(visits: dict[int, Visit], calls: Counter[int]) -> Draft | None:
    """None if some integer is no simple formula of the inputs' sizes."""
    regions = [each.region for each in visits.values()]
    largest = max(visits.values(), key=lambda each: sum(integers_of(each)))
    count = len(largest.region.inputs)
    values = [[value_of(node) for node in each.inputs + each.outputs] for each in regions]
    tensors = list(zip(*values, strict=True))
    shapes: list[list[Series]] = [list(zip(*(x.shape for x in t), strict=True)) for t in tensors]
    layouts = []
    nodes = largest.region.inputs + largest.region.outputs
    for i, node in enumerate(nodes):
        is_weight = i < count and largest.region.is_weight[i]
        repeated = [
            dim
            for dim in sorted(broadcast_dims(value_of(node)))
            if all(each.shape[dim] == 1 or dim in broadcast_dims(each) for each in tensors[i])
        ]
        order = memory_order(value_of(node))
        layouts.append((sorted(order), []) if is_weight else (order, repeated * (i < count)))
    told = [
        [series for dim, series in enumerate(shape) if dim not in repeated]
        for shape, (_, repeated) in zip(shapes[:count], layouts, strict=False)
    ]
    axes = axes_of(told)
    integers = list(zip(*(each.integers for each in regions), strict=True))
    formulas = {}
    for series in {*integers, *(series for shape in shapes for series in shape)}:
        if (formula := fit(series, axes)) is None:
            return None
        formulas[series] = formula
    forms = [
        Form([formulas[series] for series in shape], *layout)
        for shape, layout in zip(shapes, layouts, strict=True)
    ]
    pattern = Pattern(
        key=largest.region.key,
        first=name_of(largest.region.steps[0]),
        length=len(largest.region.steps),
        integers=[formulas[series] for series in integers],
        inputs=forms[:count],
        outputs=forms[count:],
        ranges={name: [1, 2 * max(series)] for name, series in axes.items()},
    )
    points = {x: {name: own[i] for name, own in axes.items()} for i, x in enumerate(visits)}
    return Draft(largest, pattern, points, calls)


def drafts_of(sites: list[dict[int, Visit]], can_run: Callable[[Draft], bool]) -> Iterator[Draft]:
    """Sites that are alike in every example share a draft.

    Where that cannot run at other sizes, each size that the examples have gets its own.
    """
    alike: dict[Any, list[dict[int, Visit]]] = defaultdict(list)
    for site in sites:
        alike[tuple((i, x.region.key, integers_of(x)) for i, x in site.items())].append(site)
    singles: dict[Any, tuple[dict[int, Visit], Counter[int]]] = {}
    for visits, *others in alike.values():
        calls = Counter(dict.fromkeys(visits, 1 + len(others)))
        draft = draft_of(visits, calls)
        if draft and draft.pattern.ranges and can_run(draft):
            yield draft
            continue
        for i, visit in visits.items():
            same, counts = singles.setdefault(
                (visit.region.key, integers_of(visit)), ({}, Counter())
            )
            same[i] = visit
            counts[i] += calls[i]
    for same, counts in singles.values():
        if (draft := draft_of(same, counts)) and can_run(draft):
            yield draft
