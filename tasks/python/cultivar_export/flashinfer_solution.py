"""A kernel in the place of one of FlashInfer's functions.

FlashInfer hands a solution only some of a call's arguments, which leave out `eps` for one, and
gives it no way to decline. So the whole call is read from the frame of FlashInfer's wrapper.
"""

import inspect
import sys
import types
from typing import Any

import torch

from cultivar_export.operators import Operator
from cultivar_export.sites import outermost
from cultivar_export.tested import Inputs

# These change how FlashInfer launches, and not what it computes.
LAUNCH_HINTS = {"enable_pdl", "pdl"}


def intercepted_call() -> dict[str, Any] | None:
    """The variables of FlashInfer's wrapper. None if the caller is another, such as a benchmark."""
    frame: types.FrameType | None = sys._getframe(1)
    is_routed = False
    while frame is not None:
        if frame.f_globals.get("__package__") == "flashinfer.trace_apply":
            is_routed = True
            if frame.f_code.co_name == "wrapper":
                found = frame.f_locals
                if {"original", "args", "kwargs", "namespace", "template", "dests"} <= {*found}:
                    return found
        frame = frame.f_back
    if is_routed:
        raise RuntimeError(
            "this FlashInfer calls its solutions in a way that this export does not know, so eps "
            "and other arguments cannot be checked; use FlashInfer 0.7.8, or remove the solution"
        )
    return None


def handed_back(call: dict[str, Any]) -> Any:
    return call["original"](*call["args"], **call["kwargs"])


def form_of(value: Any) -> tuple[Any, ...]:
    return (value.shape, value.dtype, value.device) if torch.is_tensor(value) else ()


def memory_of(tensor: Any) -> int:
    return int(tensor.untyped_storage().data_ptr())


class FlashInferFunction:
    """Which of its parameters are the task's inputs and outputs, and what the rest must be."""

    def __init__(self, call: dict[str, Any], names: list[str], fixed: dict[str, Any]) -> None:
        template = call["template"]
        self.inputs = [getattr(template.inputs.get(name), "param", None) or name for name in names]
        self.outputs = [call["dests"].get(name) for name in template.outputs]
        self.settings = {
            name: fixed.get(name, parameter.default)
            for name, parameter in inspect.signature(call["original"]).parameters.items()
            if name not in {*self.inputs, *self.outputs, *LAUNCH_HINTS}
        }

    def difference(self, arguments: dict[str, Any]) -> str:
        """How the call asks for something else than the task computes, if it does."""
        for name in self.inputs:
            if arguments.get(name) is None:
                return f"the call has no {name}"
        for name, wanted in self.settings.items():
            given = arguments.get(name)
            if torch.is_tensor(given):
                return f"the call has {name}, and the task has not"
            if given != wanted:
                return f"{name} is {given!r}, where the task has {wanted!r}"
        return ""


class FlashInferSolution:
    """`names` are the task's inputs, and `fixed` the arguments that its reference has built in."""

    def __init__(
        self, operator: Operator, names: list[str], fixed: dict[str, Any], obstacle: str
    ) -> None:
        self.operator, self.tested = operator, operator.tested
        self.names, self.fixed, self.obstacle = names, fixed, obstacle
        self.functions: dict[Any, FlashInferFunction] = {}
        # A kernel may itself call the function that it stands in for.
        self.run = outermost(self.guarded, self.nested, operator.code.inside)

    def guarded(self, *inputs: Any, **named: Any) -> Any:
        call = intercepted_call()
        if call is None:
            return self.operator.op(*inputs, *(named[name] for name in self.names[len(inputs) :]))
        reason, outputs = (self.obstacle, []) if self.obstacle else self.attempt(call)
        if not reason:
            return self.operator.packed(outputs)
        self.tested.warn(reason, "FlashInfer's own code")
        return handed_back(call)

    def nested(self, *inputs: Any, **named: Any) -> Any:
        call = intercepted_call()
        assert call is not None
        return handed_back(call)

    def attempt(self, call: dict[str, Any]) -> tuple[str, list[Any]]:
        """Returns why not, and else the outputs. FlashInfer copies those that are not in place."""
        function, arguments = self.functions.get(call["template"]), call["namespace"]
        if function is None:
            function = FlashInferFunction(call, self.names, self.fixed)
            self.functions[call["template"]] = function
        if reason := function.difference(arguments):
            return reason, []
        inputs = [arguments[name] for name in function.inputs]
        plan = self.tested.plan(inputs)
        if plan.untested:
            return plan.untested, []
        outputs = []
        for i, name in enumerate(function.outputs):
            given, (shape, dtype) = arguments.get(name), plan.outputs[i]
            if given is not None and form_of(given) != (shape, dtype, plan.device):
                return f"{name} is not a tensor of {dtype}{list(shape)} on {plan.device}", []
            is_used = given is not None and self.can_fill(given, i, inputs)
            outputs.append(
                given if is_used else torch.empty(shape, dtype=dtype, device=plan.device)
            )
        state = self.operator.state_of(plan, inputs)
        with torch.no_grad():
            return self.operator.code.site.call(plan, inputs, outputs, state), outputs

    def can_fill(self, given: Any, output: int, inputs: Inputs) -> bool:
        """Whether the caller's buffer lies as this output did when the kernel was tested."""
        tested, memory = self.tested, memory_of(given)
        if not given.is_contiguous() or given.data_ptr() % tested.alignment:
            return False
        return all(
            memory_of(inputs[i]) != memory
            or (inputs[i] is given and tested.overwrites.get(i) == output)
            for i in tested.tensors
        )
