"""Finds whether a reference's answer depends on random numbers."""

import traceback
from pathlib import Path
from typing import Any

import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from cultivar_reader.tracing import Refusal, arguments_by_name, is_whole

# These take nothing from their first argument but its form, or its memory.
OVERWRITING = ("copy_", "fill_", "zero_")
SHAPING = ("empty", "zeros", "ones", "full")


def tensors_among(values: Any) -> list[torch.Tensor]:
    return [each for each in tree_leaves(values) if isinstance(each, torch.Tensor)]


def memory_of(tensor: torch.Tensor) -> StorageWeakRef:
    """While this is held, no other tensor's can equal it."""
    return StorageWeakRef(tensor.untyped_storage())


def refusal_of_draw(op: Any, args: Any, kwargs: Any) -> str | None:
    if torch.Tag.nondeterministic_seeded not in op.tags:
        return None
    given = arguments_by_name(op, args, kwargs)
    # Attention and recurrent layers bear the tag whether or not they drop anything.
    if not given.get("dropout_p", given.get("dropout", 1)):
        return None
    name = op.overloadpacket.__name__.strip("_")
    what = "dropout" if "bernoulli" in name or "dropout" in name else f"torch.{name}"
    own = [each for each in traceback.extract_stack() if Path(each.filename).name == "reference.py"]
    return (f"line {own[-1].lineno}: " if own else "") + (
        f"its reference is random ({what}), so no kernel can match it; set the probability to 0, "
        "or make the randomness an input"
    )


class Chance(TorchDispatchMode):  # type: ignore[misc]
    """Follows random numbers from where they are drawn. Some, such as first weights, go nowhere."""

    def __init__(self) -> None:
        super().__init__()
        self.refusals: dict[StorageWeakRef, str] = {}  # Should that memory reach the answer.

    def refusal_for(self, values: Any) -> str | None:
        found = (self.refusals.get(memory_of(each)) for each in tensors_among(values))
        return next(filter(None, found), None) if self.refusals else None

    def refuse_any_in(self, answer: Any) -> None:
        if refusal := self.refusal_for(answer):
            raise Refusal(refusal) from None

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, op.overloadpacket.__name__
        overwrites = name in OVERWRITING and is_whole(args[0])
        is_shaping = name.removesuffix("_like").removeprefix("new_") in SHAPING
        read = args[1:] if overwrites or is_shaping else args
        refusal = refusal_of_draw(op, args, kwargs) or self.refusal_for((read, kwargs))
        # Python may do anything with a value that it is handed.
        if refusal and torch.Tag.data_dependent_output in op.tags:
            raise Refusal(refusal)
        made = op(*args, **kwargs)
        if refusal:
            given = arguments_by_name(op, args, kwargs)
            written = [given[each.name] for each in op._schema.arguments if each.is_write]
            self.refusals |= {memory_of(each): refusal for each in tensors_among((made, written))}
        elif overwrites:
            self.refusals.pop(memory_of(made), None)
        return made
