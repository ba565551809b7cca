"""A kernel as a module that keeps its weights prepared."""

from typing import Any

import torch

from cultivar_export.gradients import needs_gradient
from cultivar_export.operators import Operator, is_traced
from cultivar_export.tested import Inputs
from cultivar_export.weights import count_changes


class PreparedLayer(torch.nn.Module):  # type: ignore[misc]
    """It is made from the task's constant inputs, and called with the others.

    It shares the tensors that it is given. It prepares them again when the shapes are new, and
    after any change that PyTorch counts. After a change through `.data`, call `refresh`.
    """

    _operator: Operator

    def __init__(self, *weights: Any) -> None:
        super().__init__()
        tested = self._operator.tested
        names = [tested.inputs[i].name for i in tested.constants]
        if len(weights) != len(names):
            raise TypeError(f"a layer of {tested.name} is made from the tensors {names}")
        self._places: list[tuple[int, str]] = []
        for i, name, weight in zip(tested.constants, names, weights, strict=True):
            while hasattr(self, name):
                name += "_"
            count_changes(weight)
            if isinstance(weight, torch.nn.Parameter):
                self.register_parameter(name, weight)
            else:
                self.register_buffer(name, weight)
            self._places.append((i, name))
        self._number, self._prepared = self._operator.add_layer()

    def forward(self, *others: Any) -> Any:
        operator = self._operator
        inputs, weights = self._with_weights(others)
        if (
            torch.compiler.is_compiling()
            or is_traced()
            or needs_gradient(inputs)
            or torch._C._is_any_autocast_enabled()
        ):
            return operator.of_layer(self._number, *inputs)
        reason, outputs = self._prepared.call(inputs, weights, others)
        if reason:
            outputs = operator.refer(reason, operator.tested.plan(inputs), inputs)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def prepare(self, *others: Any) -> None:
        """Does now what the first call with such inputs would. Their values are not read."""
        if not is_traced():
            self._prepared.call(*self._with_weights(others), others, runs=False)

    def refresh(self) -> None:
        """Has the next call prepare the weights again."""
        self._prepared.version = None

    def _with_weights(self, others: Inputs) -> tuple[list[Any], list[Any]]:
        inputs, weights = list(others), []
        parameters, buffers = self._parameters, self._buffers
        for i, name in self._places:
            weight = parameters.get(name)
            if weight is None:  # A module's own `getattr` takes a microsecond.
                weight = buffers[name] if name in buffers else getattr(self, name)
            inputs.insert(i, weight)
            weights.append(weight)
        return inputs, weights

    def _apply(self, *arguments: Any, **options: Any) -> Any:
        self.refresh()  # Or the old weights' memory would be held until the next call.
        return super()._apply(*arguments, **options)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_prepared": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._number, self._prepared = self._operator.add_layer()
