"""A kernel as the `forward` that Hugging Face's `kernelize` gives to modules of other classes."""

import weakref
from typing import Any

import torch

from cultivar_export.gradients import AUTOCAST, needs_gradient
from cultivar_export.operators import BY_WEIGHTS, Operator, is_traced
from cultivar_export.weights import Prepared, Version


def attribute_of(module: Any, name: str) -> Any:
    """`gate_proj_weight` may also be `gate_proj.weight`. None if it is neither."""
    if hasattr(module, name):
        return getattr(module, name)
    for prefix, child in module._modules.items():
        if name.startswith(prefix + "_"):
            found = attribute_of(child, name[len(prefix) + 1 :])
            if found is not None:
                return found
    return None


class KernelizedForward:
    """Each module keeps its own weights prepared, and its own class takes the untested calls."""

    def __init__(self, operator: Operator) -> None:
        self.operator = operator
        self.layers: weakref.WeakKeyDictionary[Any, tuple[int, Prepared]] = (
            weakref.WeakKeyDictionary()
        )
        # Dynamo cannot trace the guard, but it can branch on the size of what an operator returns.
        self.if_tested = operator.add_query(
            lambda *inputs: torch.empty(0 if operator.tested.fit(inputs)[0].untested else 1)
        )

    def call(self, layer_class: type, module: Any, *passed: Any) -> Any:
        operator, tested = self.operator, self.operator.tested
        inputs = self.with_attributes(module, list(passed))
        if type(module) is layer_class:  # It was constructed, and so has no other `forward`.
            return operator.op(*inputs)
        if torch.is_autocast_enabled(tested.device):
            reason = AUTOCAST
        elif needs_gradient(inputs):
            reason = "a gradient is needed"
        elif torch.compiler.is_compiling() or is_traced():
            if len(self.if_tested(*inputs)):
                return operator.of_layer(BY_WEIGHTS if operator.code.prepares else 0, *inputs)
            reason = "it was not tested on such a call"
        else:
            if module not in self.layers:
                self.layers[module] = operator.add_layer()
            reason, outputs = operator.attempt(self.layers[module][0], inputs)
            if not reason:
                return operator.packed(outputs)
        if not torch.compiler.is_compiling():
            tested.warn(reason, "the module's own forward")
        return type(module).forward(module, *passed)

    def with_attributes(self, module: Any, inputs: list[Any]) -> list[Any]:
        tested = self.operator.tested
        for i, (name, dtype, constant) in enumerate(tested.inputs):
            if dtype is not None and not constant:
                continue
            inputs.insert(i, attribute_of(module, name))
            if inputs[i] is None:
                raise AttributeError(
                    f"{tested.name} takes '{name}' from its module, and {type(module).__name__} "
                    "has none; set that attribute, or rename the task's input"
                )
        return inputs

    @staticmethod
    def refresh() -> None:
        """Has every layer prepare its weights again, as it must after a change through `.data`."""
        for version in list(Version.living):
            version.is_counted = False
