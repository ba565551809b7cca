#!/usr/bin/env python3
"""Counts the skills that searches of SOL-ExecBench's problems offer, and those that do not fit.

Whether a skill fits is judged from the operators that the reference dispatches on meta tensors,
which the choice itself never sees. A problem whose reference cannot run so is left out of that.
"""

import argparse
import json
import re
import statistics
import subprocess
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import FlopCounterMode

ROOT = Path(__file__).resolve().parents[2]
MOST_OPERATIONS = 1000  # A reference that loops in Python is not waited for.
GUESSED_FLOPS = 200  # For each input element, where a reference with products did not run.
PRODUCT = {"mm", "bmm", "addmm", "baddbmm", "convolution", "convolution_backward", "_scaled_mm"}
SOFTMAX = {"_softmax", "_safe_softmax", "_log_softmax", "logsumexp"}
REDUCTION = SOFTMAX | {"sum", "mean", "var", "var_mean", "amax", "max", "linalg_vector_norm"}
REDUCTION |= {"native_layer_norm", "native_group_norm", "native_batch_norm"}
TRANSCENDENTAL = SOFTMAX | {"exp", "log", "tanh", "erf", "sin", "cos", "sigmoid", "silu", "gelu"}
TRANSCENDENTAL |= {"softplus", "log1p", "log_sigmoid_forward", "mish"}
# A skill with one of these words in its name is of no use without one of those operators.
SUBJECTS = [
    (["softmax", "split-kv"], SOFTMAX),
    (["row-", "cluster-reduction", "shuffle"], REDUCTION),
    (["split-reduction"], REDUCTION | PRODUCT),
    (["cheaper-maths"], TRANSCENDENTAL),
    (["mma", "product", "cublas", "tile", "split-k", "epilogue", "multicast", "tma-"], PRODUCT),
]


class Operators(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, names: set[str]) -> None:
        super().__init__()
        self.names = names
        self.count = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.count += 1
        if self.count > MOST_OPERATIONS:
            raise TimeoutError
        self.names.add(func.overloadpacket.__name__.rstrip("_"))
        return func(*args, **(kwargs or {}))


@dataclass
class Trace:
    flops: list[float]
    operators: set[str] = field(default_factory=set)  # Empty if the reference did not run.


def inputs_of(definition: dict[str, Any], workload: dict[str, Any]) -> list[Any]:
    axes = dict(workload["axes"])
    for kind in ("const", "expr"):
        for name, axis in definition["axes"].items():
            if axis["type"] == kind:
                axes[name] = eval(str(axis.get("expression", axis.get("value"))), {}, axes)
    inputs = []
    for name, argument in definition["inputs"].items():
        if argument["shape"] is None:
            inputs.append(workload["inputs"].get(name, {}).get("value", 1))
        else:
            shape = [int(axes.get(axis, axis)) for axis in argument["shape"]]
            dtype = getattr(torch, argument["dtype"].replace("e2m1", "e2m1fn_x2"), torch.uint8)
            inputs.append(torch.empty(shape, dtype=dtype))
    return inputs


def trace(problem: Path) -> Trace:
    """Runs the smallest and the largest workload. The others' flops are scaled from the largest."""
    definition = json.loads((problem / "definition.json").read_text())
    lines = (problem / "workload.jsonl").read_text().splitlines()
    scope: dict[str, Any] = {}
    operators: set[str] = set()
    counts = {}
    with torch.device("meta"):
        cases = [inputs_of(definition, json.loads(line)) for line in lines]
        sizes = [sum(each.numel() for each in case if torch.is_tensor(each)) for case in cases]
        try:
            exec(definition["reference"], scope)
            for size in (min(sizes), max(sizes)):
                with FlopCounterMode(display=False) as counter, Operators(operators):
                    scope["run"](*cases[sizes.index(size)])
                counts[size] = counter.get_total_flops()
        except Exception:
            has_product = re.search(r"matmul|mm\(|linear\(|einsum| @ ", definition["reference"])
            return Trace([GUESSED_FLOPS * size if has_product else 0 for size in sizes])
    rate = counts[max(sizes)] / max(sizes)
    return Trace([counts.get(size, rate * size) for size in sizes], operators)


def fits(skill: str, operators: set[str]) -> bool:
    for words, needed in SUBJECTS:
        if any(word in skill for word in words):
            return bool(needed & operators)
    return True


def report(title: str, searches: list[tuple[Trace, list[list[str]]]]) -> None:
    offers = [(found, skill) for found, prompts in searches for each in prompts for skill in each]
    judged = [(found, skill) for found, skill in offers if found.operators]
    misfits = Counter(skill for found, skill in judged if not fits(skill, found.operators))
    variety = [len({skill for each in prompts for skill in each}) for _, prompts in searches]
    print(
        f"{title}: {len({skill for _, skill in offers})} skills in all, and "
        f"{statistics.fmean(variety):.1f} in a search. {misfits.total()} of {len(judged)} offers "
        f"do not fit: {dict(misfits)}"
    )
    for name in ("tma-loads", "cluster-multicast"):
        shown = sum(any(name in each for each in prompts) for _, prompts in searches)
        print(f"  {name} is offered in {shown} searches")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", type=Path, help="a folder with a folder for each problem")
    parser.add_argument("--program", type=Path, default=ROOT / "build/bin/cultivar-skill-choice")
    parser.add_argument("--skills", type=Path, default=ROOT / "mutators/skills/library")
    parser.add_argument("--replies", type=int, default=50)
    options = parser.parse_args()

    searches = []
    for definition in sorted(options.problems.rglob("definition.json")):
        found = trace(definition.parent)
        command = [
            options.program,
            definition.parent,
            options.skills,
            options.replies,
            *found.flops,
        ]
        lines = subprocess.check_output(list(map(str, command)), text=True).splitlines()
        searches.append((found, [line.split()[1:] for line in lines]))
    print(f"{len(searches)} problems, {sum(bool(found.operators) for found, _ in searches)} traced")
    for replies in (4, 10, options.replies):
        report(f"{replies} prompts", [(found, prompts[:replies]) for found, prompts in searches])
    offered = {skill for _, prompts in searches for each in prompts for skill in each}
    print("Never offered:", *sorted({file.stem for file in options.skills.rglob("*.md")} - offered))


if __name__ == "__main__":
    main()
