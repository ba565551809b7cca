"""What one node of Dynamo's graph is, and how to write it as Python."""

import contextlib
import functools
import inspect
import math
import operator
import re
from collections.abc import Callable
from typing import Any

import torch
from torch.fx import Node
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._pytree import tree_leaves

INFIX = {
    operator.add: "+",
    operator.sub: "-",
    operator.mul: "*",
    operator.truediv: "/",
    operator.matmul: "@",
    operator.and_: "&",
    operator.or_: "|",
}
PRODUCT = re.compile(
    r"linear|matmul|b?mm|addmm|baddbmm|einsum|conv(_transpose)?\dd|scaled_dot_product_attention"
)
AUGMENTED = re.compile(r"i(add|sub|mul|truediv|floordiv|mod|pow|and|or|xor|matmul)|setitem")


class UnwritableError(Exception):
    """A node that a task's reference cannot hold."""


def value_of(argument: Any) -> Any:
    """A tensor without data, or a size, for a node. Anything else is its own value."""
    return argument.meta.get("example_value") if isinstance(argument, Node) else argument


def is_size(argument: Any) -> bool:
    return type(value_of(argument)) in (int, torch.SymInt, torch.Size)


def is_step(node: Node) -> bool:
    """Whether it does anything but name an input or work out a size."""
    is_condition = type(value_of(node)) in (bool, torch.SymBool)
    return node.op.startswith("call_") and not is_size(node) and not is_condition


def name_of(node: Node) -> str:
    return node.target if isinstance(node.target, str) else getattr(node.target, "__name__", "")


def is_product(node: Node) -> bool:
    return bool(PRODUCT.fullmatch(name_of(node)))


def tensors_of(node: Any) -> list[Any]:
    return [each for each in tree_leaves(value_of(node)) if isinstance(each, torch.Tensor)]


def memory_of(node: Any) -> set[Any]:
    dense = (each for each in tensors_of(node) if each.layout == torch.strided)
    return {StorageWeakRef(each.untyped_storage()) for each in dense}


def written_by(node: Node) -> set[Any]:
    """The memory that the node changes in place."""
    name, arguments = name_of(node), dict(node.kwargs)
    if not node.op.startswith("call_"):
        return set()
    if getattr(getattr(node.target, "_schema", None), "is_mutable", False):
        return set().union(*map(memory_of, node.all_input_nodes))
    if inspect.isfunction(node.target):
        with contextlib.suppress(TypeError):
            arguments = inspect.signature(node.target).bind(*node.args, **node.kwargs).arguments
    if "out" in arguments:
        return memory_of(arguments["out"])
    is_in_place = name.endswith("_") and not name.endswith("__") and node.target not in INFIX
    if is_in_place or AUGMENTED.fullmatch(name.strip("_")) or arguments.get("inplace"):
        return set().union(*map(memory_of, node.all_input_nodes[:1]))
    return set()


@functools.cache
def function_names() -> dict[int, str]:
    """By their ids. A function that has several names gets the last."""
    spaces = {
        "torch._C._nn": torch._C._nn,
        "operator": operator,
        "torch.linalg": torch.linalg,
        "torch.special": torch.special,
        "torch": torch,
        "F": torch.nn.functional,
    }
    return {
        id(function): f"{prefix}.{name}"
        for prefix, space in spaces.items()
        for name, function in sorted(vars(space).items())
        if inspect.isroutine(function) and not name.startswith("_")
    }


def spell(argument: Any, tensor: Callable[[Node], str], size: Callable[[Any], str]) -> str:
    def items(values: Any) -> str:
        return ", ".join(spell(each, tensor, size) for each in values)

    value = value_of(argument)
    if type(value) in (int, torch.SymInt):
        return size(value)
    if isinstance(argument, Node) and not is_size(argument):
        if not tensors_of(argument):
            raise UnwritableError
        return tensor(argument)
    if isinstance(value, tuple):
        return f"({items(value)}{',' * (len(value) == 1)})"
    if isinstance(value, list):
        return f"[{items(value)}]"
    if isinstance(value, slice):
        return f"slice({items((value.start, value.stop, value.step))})"
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    if isinstance(value, torch.device):
        return repr(value.type)
    plain = (bool, float, str, torch.dtype, torch.memory_format, torch.layout)
    if value is None or value is ... or isinstance(value, plain):
        return repr(value)
    raise UnwritableError


def spell_call(node: Node, tensor: Callable[[Node], str], size: Callable[[Any], str]) -> str:
    """The callbacks write each tensor and each integer, from left to right."""

    def subscript(index: Any) -> str:
        if not isinstance(index, slice):
            return "..." if index is ... else spell(index, tensor, size)
        ends = (index.start, index.stop, index.step)
        parts = ["" if each is None else spell(each, tensor, size) for each in ends]
        return ":".join(parts if parts[2] else parts[:2])

    if node.target is operator.getitem:
        whole, index = spell(node.args[0], tensor, size), node.args[1]
        parts = index if isinstance(index, tuple) and len(index) > 1 else [index]
        return f"{whole}[{', '.join(map(subscript, parts))}]"
    words = [spell(each, tensor, size) for each in node.args]
    words += [f"{key}={spell(each, tensor, size)}" for key, each in node.kwargs.items()]
    if node.op == "call_method":
        return f"{words[0]}.{node.target}({', '.join(words[1:])})"
    if node.target is getattr and str(node.args[1]).isidentifier():
        return f"{words[0]}.{node.args[1]}"
    if node.target in INFIX:
        return f" {INFIX[node.target]} ".join(words)
    if id(node.target) not in function_names():
        raise UnwritableError
    return f"{function_names()[id(node.target)]}({', '.join(words)})"
