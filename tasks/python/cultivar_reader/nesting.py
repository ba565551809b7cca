"""Values inside tuples, lists and dicts, and Python that takes those apart and rebuilds them."""

from collections.abc import Mapping
from typing import Any

import torch

from cultivar_reader.tracing import Refusal

# Where a value lies among nested tuples, lists and dicts.
Place = tuple[Any, ...]


def leaves(value: Any, place: Place = ()) -> dict[Place, Any]:
    """Less strings and None, which no kernel is given: `rebuilt` writes those out."""
    if value is None or isinstance(value, str):
        return {}
    if not isinstance(value, (tuple, list, dict)):
        return {place: value}
    if isinstance(value, dict) and not all(type(key) in (str, int) for key in value):
        raise Refusal("a dict has a key that is no string or integer; use only those")
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {at: leaf for key, item in items for at, leaf in leaves(item, (*place, key)).items()}


def tensors_returned(function: str, answer: Any) -> list[torch.Tensor]:
    found = list(leaves(answer).values())
    for each in found or [answer]:
        if not isinstance(each, torch.Tensor):
            raise Refusal(
                f"{function} returns {type(each).__name__}; return tensors, in any tuples, lists "
                "and dicts"
            )
    return found


def rebuilt(value: Any, spelled: Mapping[Place, str], place: Place = ()) -> str:
    """An expression with the structure of `value`."""
    if value is None or isinstance(value, str):
        return repr(value)
    if isinstance(value, dict):
        items = (f"{key!r}: {rebuilt(item, spelled, (*place, key))}" for key, item in value.items())
        return f"{{{', '.join(items)}}}"
    if not isinstance(value, (tuple, list)):
        return spelled[place]
    inside = ", ".join(rebuilt(item, spelled, (*place, i)) for i, item in enumerate(value))
    return f"[{inside}]" if isinstance(value, list) else f"({inside},)" if value else "()"


def items_of(name: str, places: list[Place]) -> dict[Place, str]:
    """Spells each place as an item of the list `name`."""
    return {at: f"{name}[{i}]" for i, at in enumerate(places)}


def reach(name: str, place: Place) -> str:
    return name + "".join(f"[{key!r}]" for key in place)


def name_of(place: Place, known: list[str], otherwise: str) -> str:
    """`known` names the outermost items."""
    if place and isinstance(place[0], int) and place[0] < len(known):
        return "_".join([known[place[0]], *map(str, place[1:])])
    return "_".join([otherwise, *map(str, place)])
