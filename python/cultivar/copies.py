"""Copies that keep a tensor's strides, since compiled code holds only for the strides it saw."""

from typing import Any

import torch


def copy_of(tensor: Any) -> Any:
    """`clone` would pack a slice or a broadcast."""
    if tensor.layout != torch.strided or tensor.is_nested:
        return tensor.detach().clone()
    copy = tensor.new_empty_strided(tensor.shape, tensor.stride())
    refill(copy, tensor.detach())
    return copy


def refill(copy: Any, tensor: Any) -> None:
    if copy.layout == torch.strided and not copy.is_nested and 0 in copy.stride():
        once = tuple(slice(1 if stride == 0 else None) for stride in copy.stride())
        copy, tensor = copy[once], tensor[once]
    copy.copy_(tensor)
