"""A kernel as a PyTorch operator."""

import ctypes
import itertools
import weakref
from collections.abc import Callable
from typing import Any

import torch

from cultivar_export.gradients import AUTOCAST, has_gradient, needs_gradient, with_backward
from cultivar_export.loading import PythonCode
from cultivar_export.sites import Code, new_outputs
from cultivar_export.tested import Inputs, Plan
from cultivar_export.weights import Holder, Prepared, strongly

MEMCMP = ctypes.CDLL(None).memcmp
MEMCMP.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t]

# In place of a layer's number: each set of weights that comes gets a layer of its own.
BY_WEIGHTS = -1


def is_traced() -> bool:
    return bool(torch._C._len_torch_dispatch_stack() or torch._C._get_tracing_state())


def has_same_bytes(kept: Any, given: Any) -> bool:
    is_like = kept.nbytes == given.nbytes and given.is_contiguous()
    return bool(is_like and MEMCMP(kept.data_ptr(), given.data_ptr(), kept.nbytes) == 0)


class Operator:
    """Registers `op`, and the two operators that it and a layer are traced into.

    Their names hold a hash of the export, since PyTorch keeps compiled code by name.
    """

    def __init__(
        self, code: Code, reference: PythonCode | Code, name: str, parameters: str, returns: str
    ) -> None:
        self.code, self.reference, self.tested = code, reference, code.tested
        self.layers: weakref.WeakValueDictionary[int, Prepared] = weakref.WeakValueDictionary()
        self.by_weights: dict[tuple[int, ...], tuple[int, Prepared]] = {}
        self.numbers = itertools.count(1)
        self.snapshot: tuple[object, list[Any]] = None, []
        while hasattr(torch.ops.cultivar, name):
            name += "_"
        self.name, self.parameters = name, parameters
        self.library = torch.library.Library("cultivar", "FRAGMENT")
        numbered = f"(int _layer{', ' if parameters else ''}{parameters}) -> {returns}"
        # A graph that Inductor records would not see weights that are prepared later.
        unsafe = getattr(torch.Tag, "cudagraph_unsafe", None)
        tags = [unsafe] if unsafe and (code.prepares or not code.follows_stream) else []
        self.library.define(f"{name}_opaque{numbered}", tags=tags)
        self.library.impl(f"{name}_opaque", self.run_opaque, "CompositeExplicitAutograd")
        torch.library.register_fake(f"cultivar::{name}_opaque", self.shapes, lib=self.library)
        self.library.define(f"{name}_layer{numbered}")
        self.library.impl(f"{name}_layer", self.dispatch, "CompositeImplicitAutograd")
        self.library.define(f"{name}({parameters}) -> {returns}")
        self.library.impl(name, lambda *all: self.dispatch(0, *all), "CompositeImplicitAutograd")
        self.opaque = getattr(torch.ops.cultivar, f"{name}_opaque").default
        self.of_layer = getattr(torch.ops.cultivar, f"{name}_layer").default
        self.op = getattr(torch.ops.cultivar, name)

    def add_query(self, answer: Callable[..., Any]) -> Any:
        """An operator of the same inputs, which returns one tensor and is gone once compiled."""
        self.library.define(f"{self.name}_query({self.parameters}) -> Tensor")
        self.library.impl(f"{self.name}_query", answer, "CompositeImplicitAutograd")
        return getattr(torch.ops.cultivar, f"{self.name}_query").default

    def add_layer(self, hold: Holder = strongly) -> tuple[int, Prepared]:
        number, prepared = next(self.numbers), Prepared(self.code, hold)
        self.layers[number] = prepared
        return number, prepared

    def layer_of(self, weights: Inputs) -> int:
        """No module owns this layer, so it ends when one of its weights does."""
        key = tuple(map(id, weights))
        if key not in self.by_weights:
            self.by_weights[key] = self.add_layer(
                lambda weight: weakref.ref(weight, lambda _: self.by_weights.pop(key, None))
            )
        return self.by_weights[key][0]

    def dispatch(self, layer: int, *inputs: Any) -> Any:
        """It runs above autograd and autocast, so the reference gets both as usual."""
        tested, in_python = self.tested, isinstance(self.reference, PythonCode)
        gradient = needs_gradient(inputs)
        if in_python and torch.is_autocast_enabled(tested.device):
            outputs = self.refer(AUTOCAST, None, inputs)
        elif in_python and gradient:
            outputs = self.refer("a gradient is needed", tested.fit(inputs)[0], inputs)
        elif not is_traced():
            outputs = self.run(layer, inputs)
        elif reason := tested.fit(inputs)[0].untested:
            outputs = self.refer(reason, None, inputs)
        else:
            with torch.no_grad():
                returned = self.opaque(layer, *inputs)
            outputs = [returned] if len(tested.outputs) == 1 else list(returned)
        # A reference may itself turn gradients off.
        if gradient and not any(map(has_gradient, outputs)):
            outputs = with_backward(tested.name, outputs, inputs)
        return self.packed(outputs)

    @staticmethod
    def packed(outputs: list[Any]) -> Any:
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def shapes(self, layer: int, *inputs: Any) -> Any:
        return self.packed(new_outputs(self.tested.fit(inputs)[0]))

    def run_opaque(self, layer: int, *inputs: Any) -> Any:
        return self.packed(self.run(layer, inputs))

    def run(self, layer: int, inputs: Inputs) -> list[Any]:
        reason, outputs = self.attempt(layer, inputs)
        return self.refer(reason, self.tested.plan(inputs), inputs) if reason else outputs

    def attempt(self, layer: int, inputs: Inputs) -> tuple[str, list[Any]]:
        """Returns why the kernel may not take the call, and else its outputs."""
        tested = self.tested
        if layer == BY_WEIGHTS:
            layer = self.layer_of([inputs[i] for i in tested.constants])
        if layer and (prepared := self.layers.get(layer)):
            weights = [inputs[i] for i in tested.constants]
            others = [each for i, each in enumerate(inputs) if not tested.inputs[i].constant]
            reason, outputs = prepared.call(inputs, weights, others)
        else:
            plan = tested.plan(inputs)
            outputs = [] if plan.untested else new_outputs(plan)
            reason = plan.untested or self.code.site.call(
                plan, inputs, outputs, self.state_of(plan, inputs)
            )
        return reason, outputs

    def state_of(self, plan: Plan, inputs: Inputs) -> Any:
        """Only their bytes show that weights are unchanged, and a GPU's are too far away."""
        if not self.code.prepares or plan.gpu is not None or plan.unlike:
            return None
        weights = [inputs[i] for i in self.tested.constants]
        version, kept = self.snapshot
        if not kept or not all(map(has_same_bytes, kept, weights)):
            version = object()
            self.snapshot = version, [each.detach().clone() for each in weights]
        return version, plan, [inputs[i] for i in self.tested.scalars]

    def refer(self, reason: str, plan: Plan | None, inputs: Inputs) -> list[Any]:
        """With a plan that has outputs, the reference's are made like the kernel's."""
        tested = self.tested
        if isinstance(self.reference, Code):
            if plan is None or plan.strides is None:
                raise tested.error(reason)
            tested.warn(reason)
            outputs = new_outputs(plan)
            if obstacle := self.reference.site.call(plan, inputs, outputs, None):
                raise tested.error(obstacle)
            return outputs
        tested.warn(reason)
        outputs = self.reference.answer(tested, inputs)
        device = inputs[tested.tensors[0]].device if tested.tensors else None
        outputs = [
            each if torch.is_tensor(each) else torch.tensor(each, device=device) for each in outputs
        ]
        for i, (shape, dtype) in enumerate(plan.outputs if plan else []):
            # An operator's output may not be a view of its input.
            outputs[i] = (
                outputs[i]
                .reshape(shape)
                .to(dtype, copy=True, memory_format=torch.contiguous_format)
            )
        return outputs
