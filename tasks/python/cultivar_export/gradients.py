"""A kernel has no gradient, and that must not go unnoticed."""

from collections.abc import Callable
from typing import Any

import torch
from torch.autograd import forward_ad

from cultivar_export.tested import Inputs

AUTOCAST = "autocast is on"


def needs_gradient(inputs: Inputs) -> bool:
    if torch.is_grad_enabled():
        for each in inputs:
            if getattr(each, "requires_grad", False):
                return True
    return bool(forward_ad._current_level >= 0)


def has_gradient(output: Any) -> bool:
    return bool(output.requires_grad or forward_ad.unpack_dual(output).tangent is not None)


class Backward(torch.autograd.Function):  # type: ignore[misc]
    """Gives outputs the gradient of `reference`, or one that raises if there is none."""

    @staticmethod
    def forward(context: Any, call: tuple[str, list[Any], Any], *tensors: Any) -> Any:
        context.task, outputs, context.reference = call
        if context.reference:
            context.save_for_backward(*tensors)
        return tuple(outputs)

    @staticmethod
    def backward(context: Any, *gradients: Any) -> Any:
        if not context.reference:
            raise RuntimeError(
                f"{context.task} has no gradient; detach its inputs, or train with the model's "
                "own code"
            )
        is_nested = torch.is_grad_enabled()
        with torch.enable_grad():
            tensors = [each.view_as(each) for each in context.saved_tensors]
            needed = [each for each in tensors if each.requires_grad]
            found = iter(
                torch.autograd.grad(
                    context.reference(tensors),
                    needed,
                    gradients,
                    allow_unused=True,
                    create_graph=is_nested,
                )
            )
        return None, *(next(found) if each.requires_grad else None for each in tensors)


def with_backward(
    name: str, outputs: list[Any], inputs: Inputs, reference: Callable[[Inputs], Any] | None = None
) -> list[Any]:
    places = [i for i, each in enumerate(inputs) if isinstance(each, torch.Tensor)]

    def again(tensors: Inputs) -> Any:
        assert reference is not None
        swapped = dict(zip(places, tensors, strict=True))
        return reference([swapped.get(i, each) for i, each in enumerate(inputs)])

    call = name, outputs, again if reference else None
    return list(Backward.apply(call, *(inputs[i] for i in places)))
