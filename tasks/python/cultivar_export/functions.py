"""Guards a Python kernel where it stands, in the file that defines it."""

import inspect
from collections.abc import Callable
from typing import Any

import torch

from cultivar_export.gradients import AUTOCAST, needs_gradient
from cultivar_export.loading import PythonCode
from cultivar_export.sites import Code, new_outputs, outermost
from cultivar_export.tested import Inputs, Plan, Tested, signature


def overlap(one: Any, other: Any) -> bool:
    def end(tensor: Any) -> Any:
        steps = zip(tensor.shape, tensor.stride(), strict=True)
        last = sum((size - 1) * stride for size, stride in steps)
        return tensor.data_ptr() + (last + 1) * tensor.element_size()

    meet = one.data_ptr() < end(other) and other.data_ptr() < end(one)
    return bool(meet and one.numel() and other.numel())


def unfit_outputs(tested: Tested, plan: Plan, inputs: Inputs, outputs: Inputs) -> str:
    for given, (shape, dtype), (name, *_) in zip(
        outputs, plan.outputs, tested.outputs, strict=True
    ):
        is_like = torch.is_tensor(given) and (given.shape, given.dtype) == (shape, dtype)
        if not is_like or given.device != plan.device or not given.is_contiguous():
            return f"{name} is not a contiguous {dtype}{list(shape)} on {plan.device}"
        if given.data_ptr() % tested.alignment:
            return f"{name} is not aligned to {tested.alignment} bytes"
    read = [inputs[i] for i in tested.tensors if i not in tested.overwrites]
    for i, given in enumerate(outputs):
        if any(overlap(given, other) for other in [*read, *outputs[:i]]):
            return f"{tested.outputs[i].name} overlaps another tensor"
    return ""


def unfit_mode(tested: Tested, inputs: Inputs) -> str:
    if torch.is_autocast_enabled(tested.device):
        return AUTOCAST
    return "a gradient is needed" if needs_gradient(inputs) else ""


class FunctionGuard:
    """Has the `run` and `prepare` of a kernel. `other` is a kernel too, or else the reference.

    `run` relies on `prepare` only for the very tensors that it was last given. Where the caller
    moves them between calls, `constants_move` says so.
    """

    def __init__(
        self,
        code: Code,
        other: PythonCode | None,
        is_reference: bool,
        constants_move: Callable[[], bool],
    ) -> None:
        self.code, self.tested, self.other = code, code.tested, other
        self.is_reference, self.constants_move = is_reference, constants_move
        self.prepared: tuple[Any, object] = None, None

    def key_of(self, inputs: Inputs) -> Any:
        moves = self.constants_move()
        places = [] if moves else [inputs[i].data_ptr() for i in self.tested.constants]
        scalars = [inputs[i] for i in self.tested.scalars]
        return signature([inputs[i] for i in self.tested.tensors]), scalars, places

    def call(self, arguments: Inputs, runs: bool) -> tuple[str, Inputs, Inputs]:
        """Returns why it could not, the inputs and the outputs."""
        tested, count = self.tested, len(self.tested.inputs)
        inputs, outputs = arguments[:count], arguments[count:]
        plan = tested.plan(inputs)
        if not outputs and not plan.untested:  # The user's own `run` may take only its inputs.
            outputs = new_outputs(plan)
        reason = plan.untested or unfit_outputs(tested, plan, inputs, outputs)
        if reason := reason or (unfit_mode(tested, inputs) if runs else ""):
            return reason, inputs, outputs
        if not runs:
            self.prepared = self.key_of(inputs), object()
        key, state = self.prepared
        filled = list(outputs)
        state = state if self.code.prepares and key == self.key_of(inputs) else None
        reason = self.code.site.call(plan, inputs, filled, state, runs)
        for place, value in zip(outputs, filled, strict=True):
            if value is not place:
                place.copy_(value)
        return reason, inputs, outputs

    def prepare(self, *arguments: Any) -> None:
        self.prepared = None, None
        self.call(arguments, runs=False)

    def run(self, *arguments: Any) -> Any:
        reason, inputs, outputs = self.call(arguments, runs=True)
        if reason:
            if self.other is None:
                raise self.tested.error(reason)
            if not self.is_reference:
                return self.run_replaced(reason, self.other, arguments)
            self.tested.warn(reason)
            answer = self.other.answer(self.tested, inputs)
            if len(arguments) == len(inputs):
                return answer[0] if len(answer) == 1 else tuple(answer)
            for place, value in zip(outputs, answer, strict=True):
                place.copy_(torch.as_tensor(value).reshape(place.shape))
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def run_replaced(self, reason: str, other: PythonCode, arguments: Inputs) -> Any:
        self.tested.warn(reason, "the earlier code")
        with other.lock:
            if self.tested.constants and hasattr(other.module, "prepare"):
                other.module.prepare(*arguments)
            return other.module.run(*arguments)


def guard_functions(guard: FunctionGuard, run: Any, prepare: Any) -> tuple[Any, Any]:
    inside = guard.code.inside
    names = list(inspect.signature(run).parameters)

    def by_position(function: Any) -> Any:
        return lambda *given, **named: function(
            *given, *(named[n] for n in names[len(given) :] if n in named)
        )

    return outermost(by_position(guard.run), run, inside), outermost(
        by_position(guard.prepare), prepare, inside
    )


def unfit_data(tested: Tested, plan: Plan, inputs: Inputs, buffers: Inputs) -> str:
    """A buffer may be flat, or missing."""
    if plan.unlike or any(inputs[i].data_ptr() % tested.alignment for i in tested.tensors):
        return "an input is not laid out or aligned as it was in the tests"
    outputs = []
    for each, (shape, dtype) in zip(buffers, plan.outputs, strict=True):
        if each is None:
            each = torch.empty(shape, dtype=dtype, device=plan.device)
        is_flat = each.is_contiguous() and each.shape == (torch.Size(shape).numel(),)
        outputs.append(each.view(shape) if is_flat else each)
    return unfit_outputs(tested, plan, inputs, outputs)


def guard_submission(code: Code, own: Any, other: PythonCode, unpack: Any) -> Any:
    """For GPU MODE's `custom_kernel`. `unpack` finds the inputs and buffers in its data."""
    tested = code.tested

    def guarded(data: Any) -> Any:
        inputs, buffers = unpack(data)
        plan = tested.plan(inputs)
        reason = plan.untested or unfit_mode(tested, inputs)
        reason = reason or unfit_data(tested, plan, inputs, buffers)
        if not reason:
            reason, result = code.site.in_turn(plan, lambda _: own(data))
        if not reason:
            return result
        tested.warn(reason, "the earlier code")
        with other.lock:
            return other.module.custom_kernel(data)

    return outermost(guarded, own, code.inside)
