"""Gives a KernelBench solution the judge's weights.

KernelBench copies no weights: it builds the problem's model and the solution's from one seed. So
both are built that way here, and each of the solution's tensors follows the one that it equals.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any

import torch

SEED = 42
Form = Callable[[torch.Tensor], torch.Tensor]


def places_in(model: torch.nn.Module) -> Iterator[tuple[str, torch.nn.Module, str]]:
    """The path, the owner and the name of every tensor."""
    for path, module in model.named_modules():
        for name, value in (module._parameters | module._buffers | vars(module)).items():
            if isinstance(value, torch.Tensor):
                yield f"{path}.{name}".lstrip("."), module, name


def form_that_gives(own: torch.Tensor, weight: torch.Tensor) -> Form | None:
    """A solution may keep a weight reshaped, transposed or in another dtype."""
    forms: list[Form] = [lambda each: each.reshape(own.shape)]
    if weight.ndim >= 2:
        forms.append(lambda each: each.transpose(0, 1).reshape(own.shape))
    for form in forms if own.numel() == weight.numel() else []:
        if torch.equal(form(weight).to(own), own):
            return form
    return None


class Twin:
    def __init__(self, solution: Any, problem: Any, paths: list[str]) -> None:
        self.solution = solution
        self.problem = problem
        self.paths = paths
        self.model: Any = None
        self.followers: list[tuple[torch.Tensor, int, Form]] = []

    def build(self, device: torch.device) -> None:
        original_class, get_init_inputs = self.problem()
        torch.manual_seed(SEED)
        arguments = get_init_inputs()
        torch.manual_seed(SEED)
        original = original_class(*arguments)
        torch.manual_seed(SEED)
        self.model = self.solution(*arguments).to(device)

        weights = [operator.attrgetter(path)(original).to(device) for path in self.paths]
        taken: set[int] = set()
        # Many weights start as ones or zeros, so a name decides between those, and then the order.
        for path, owner, name in sorted(
            places_in(self.model), key=lambda place: place[0] not in self.paths
        ):
            if name in vars(owner):
                setattr(owner, name, getattr(owner, name).to(device))
            own = getattr(owner, name)
            is_level = own.numel() == 0 or bool(own.min() == own.max())
            for i in sorted(
                range(len(weights)),
                key=lambda i: (self.paths[i] != path, i in taken, not self.paths[i].endswith(name)),
            ):
                if not (is_level and i in taken) and (form := form_that_gives(own, weights[i])):
                    self.followers.append((own, i, form))
                    taken.add(i)
                    break

    def load(self, weights: list[torch.Tensor], device: torch.device) -> None:
        if self.model is None:
            self.build(device)
        for own, i, form in self.followers:
            own.copy_(form(weights[i]))

    def __call__(self, arguments: list[Any], device: torch.device) -> Any:
        if self.model is None:
            self.build(device)
        return self.model(*arguments)
