"""The functions that make a task's inputs. A reference carries the text of those that it needs.

None takes anything from the model's own values, since a reference goes into prompts.
"""

import math
from typing import Any

import torch


def normal(shape: list[int], device: Any) -> Any:
    return torch.randn(shape, device=device)


def small(shape: list[int], device: Any) -> Any:
    return torch.randn(shape, device=device) / 4


def matrix(shape: list[int], device: Any) -> Any:
    return torch.randn(shape, device=device) / math.sqrt(math.prod(shape[1:]))


def positive(shape: list[int], device: Any) -> Any:
    return torch.rand(shape, device=device) + 0.5


def indices(shape: list[int], device: Any, rows: int) -> Any:
    return torch.randint(rows, shape, device=device)


def boolean_mask(shape: list[int], device: Any) -> Any:
    mask = torch.rand(shape, device=device) < 0.7
    if shape:  # Each row has both values, so that none is shut out.
        column = int(torch.randint(shape[-1], ()))
        mask[..., column - 1] = False
        mask[..., column] = True
    return mask


def additive_mask(shape: list[int], device: Any) -> Any:
    return torch.where(boolean_mask(shape, device), 0.0, -10000.0)
