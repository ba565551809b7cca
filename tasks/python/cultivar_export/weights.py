"""Knowing when a kernel's weights have to be prepared again."""

import contextlib
import weakref
from typing import Any

import torch

from cultivar_export.sites import Code, new_outputs
from cultivar_export.tested import MOST_PLANS, Inputs, Plan, signature


def count_changes(tensor: Any) -> None:
    """PyTorch counts no changes to a tensor made in inference mode, so make it a usual one."""
    if not tensor.is_inference():
        return
    with contextlib.suppress(RuntimeError), torch.inference_mode(False):
        usual = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
        usual.set_(tensor.untyped_storage(), tensor.storage_offset(), tensor.shape, tensor.stride())
        if isinstance(tensor, torch.nn.Parameter):
            usual = torch.nn.Parameter(usual, tensor.requires_grad)
        vars(usual).update(vars(tensor))
        torch.utils.swap_tensors(tensor, usual)


def stamp_of(weights: Inputs) -> list[Any]:
    """It equals no other if a weight's changes are not counted."""
    return [
        (id(each), each.data_ptr(), object() if each.is_inference() else each._version)
        for each in weights
    ]


class Version:
    """A layer's weights, from one change to the next."""

    def __init__(self, weights: Inputs) -> None:
        for each in weights:
            count_changes(each)
        self.stamp = stamp_of(weights)
        # While these are held, no others can have their ids or addresses.
        self.held = [(each, each.data) for each in weights]
        self.plans: dict[Any, tuple[Plan, object]] = {}


class Prepared:
    """A kernel that keeps one layer's weights prepared. A copy of it starts afresh."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self.site = code.lend_site()
        self.version: Version | None = None
        weakref.finalize(self, code.free_sites.append, self.site)

    def call(
        self, inputs: Inputs, weights: Inputs, others: Inputs, runs: bool = True
    ) -> tuple[str, list[Any]]:
        """`inputs` are the weights and the others. Returns why not, and else the outputs."""
        tested, version = self.code.tested, self.version
        if version is None or version.stamp != stamp_of(weights):
            version = self.version = Version(weights)
        key = signature(others)
        known = version.plans.get(key)
        if known is None:
            if len(version.plans) > MOST_PLANS:
                version.plans.clear()
            known = version.plans[key] = tested.plan(inputs), object()
        plan, state = known
        if plan.untested:
            return plan.untested, []
        if tested.scalars:
            state = state, [inputs[i] for i in tested.scalars]
        outputs = new_outputs(plan)
        return self.site.call(plan, inputs, outputs, state, runs), outputs
