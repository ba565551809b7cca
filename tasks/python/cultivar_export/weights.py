"""Knowing when a kernel's weights have to be prepared again."""

import contextlib
import warnings
import weakref
from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from cultivar_export.repeats import Repeat, repeat_of
from cultivar_export.sites import Code, new_outputs
from cultivar_export.tested import MOST_PLANS, Inputs, Plan, signature


def count_changes(tensor: Any) -> None:
    """PyTorch counts no changes to a tensor made in inference mode, so make it a usual one.

    That is of no use while another tensor shares its memory, and could change it uncounted.
    """
    if not tensor.is_inference():
        return
    storage = tensor.untyped_storage()
    if torch._C._storage_Use_Count(storage._cdata) > 2:  # The tensor, and `storage`.
        warnings.warn(
            "a weight that was made in inference mode shares its memory with another tensor, so "
            "it is prepared at every call; give the layer a clone, or make it outside that mode",
            stacklevel=2,
        )
        return
    with contextlib.suppress(RuntimeError), torch.inference_mode(False):
        usual = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
        usual.set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())
        if isinstance(tensor, torch.nn.Parameter):
            usual = torch.nn.Parameter(usual, tensor.requires_grad)
        vars(usual).update(vars(tensor))
        torch.utils.swap_tensors(tensor, usual)


# Takes a tensor, and returns what gives it back.
Holder = Callable[[Any], Callable[[], Any]]


def strongly(tensor: Any) -> Callable[[], Any]:
    """PyTorch cannot swap the contents of a tensor that has a weak reference."""
    return lambda: tensor


class Version:
    """A layer's weights, from one change to the next."""

    living: ClassVar[weakref.WeakSet["Version"]] = weakref.WeakSet()

    def __init__(self, weights: Inputs, hold: Holder) -> None:
        for each in weights:
            count_changes(each)
        self.is_counted = not any(each.is_inference() for each in weights)
        self.stamps = [
            (hold(each), each.data_ptr(), each._version) for each in weights if self.is_counted
        ]
        # So that no other gets their addresses.
        self.memory = [each.data for each in weights if self.is_counted]
        self.plans: dict[Any, tuple[Plan, object]] = {}
        self.repeats: dict[Any, Repeat | None] = {}
        Version.living.add(self)

    def is_of(self, weights: Inputs) -> bool:
        for i, (kept, address, count) in enumerate(self.stamps):
            given = weights[i]
            if given is not kept() or given.data_ptr() != address or given._version != count:
                return False
        return self.is_counted


def end_stepped_versions(optimizer: Any, *_: Any) -> None:
    """PyTorch does not count the changes that a fused optimiser makes."""
    fused = (group["params"] for group in optimizer.param_groups if group.get("fused"))
    stepped = {id(each) for group in fused for each in group}
    for version in list(Version.living):
        if any(id(kept()) in stepped for kept, _, _ in version.stamps):
            version.is_counted = False


register_optimizer_step_post_hook(end_stepped_versions)


class Prepared:
    """A kernel that keeps one layer's weights prepared. A copy of it starts afresh."""

    def __init__(self, code: Code, hold: Holder = strongly) -> None:
        self.code, self.hold = code, hold
        self.site = code.lend_site()
        self.version: Version | None = None
        weakref.finalize(self, code.free_sites.append, self.site)

    def call(
        self, inputs: Inputs, weights: Inputs, others: Inputs, runs: bool = True
    ) -> tuple[str, list[Any]]:
        """`inputs` are the weights and the others. Returns why not, and else the outputs."""
        tested, version = self.code.tested, self.version
        if version is None or not version.is_of(weights):
            version = self.version = Version(weights, self.hold)
        key = signature(others)
        repeat = version.repeats.get(key)
        if repeat and runs and (outputs := repeat.call(others)):
            return "", outputs
        known = version.plans.get(key)
        if known is None:
            if len(version.plans) > MOST_PLANS:
                version.plans, version.repeats = {}, {}
            known = version.plans[key] = tested.plan(inputs), object()
        plan, state = known
        if plan.untested:
            return plan.untested, []
        state = state, [inputs[i] for i in tested.scalars]
        outputs = new_outputs(plan)
        reason = self.site.call(plan, inputs, outputs, state, runs)
        if not reason:
            version.repeats[key] = repeat_of(self.site, plan, inputs, outputs, state)
        return reason, outputs
