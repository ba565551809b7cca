"""Guards a KernelBench `ModelNew`."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import torch

from cultivar_export.gradients import AUTOCAST, needs_gradient, with_backward
from cultivar_export.loading import PythonCode
from cultivar_export.nesting import Nesting
from cultivar_export.sites import Code, laid_out, outermost
from cultivar_export.tested import Inputs, Tested
from cultivar_export.weights import Prepared


def tensors_in(model: Any) -> dict[str, Any]:
    """By path. Some models keep a tensor as a plain attribute."""
    return {
        f"{path}.{name}".lstrip("."): value
        for path, module in model.named_modules()
        for name, value in (module._parameters | module._buffers | vars(module)).items()
        if isinstance(value, torch.Tensor)
    }


def seeded(make: Callable[[], Any]) -> Any:
    with torch.random.fork_rng(devices=[]), torch.inference_mode(False), torch.device("cpu"):
        torch.default_generator.manual_seed(0)
        return make()


def arguments_of(kind: Any, arguments: Inputs, options: dict[str, Any]) -> str:
    bound = inspect.signature(kind).bind(*arguments, **options)
    bound.apply_defaults()
    return repr([*bound.arguments.values()])


class Weights:
    """Reads a model's weights by path, faster than `getattr` does."""

    def __init__(self, model: Any, paths: list[str]) -> None:
        self.links = [
            (module._modules, name, child)
            for module in model.modules()
            for name, child in module._modules.items()
        ]
        self.root = model._modules
        self.places = []
        for path in paths:
            route, _, name = path.rpartition(".")
            owner = model.get_submodule(route)
            held = owner._buffers if name in owner._buffers else owner._parameters
            self.places.append((held, owner, name))

    def fits(self, model: Any) -> bool:
        links = self.links
        return model._modules is self.root and all(d.get(key) is each for d, key, each in links)

    def read(self) -> list[Any]:
        return [own[name] if name in own else getattr(of, name) for own, of, name in self.places]


class ModelGuard:
    """`other` has a model named `other_name`, which runs in the place of one of class `base`."""

    def __init__(
        self,
        code: Code,
        base: Any,
        problem: Callable[[], Any],
        reads_mode: bool,
        other: PythonCode | None,
        other_name: str,
        nesting: Nesting | None = None,
    ) -> None:
        self.nesting = nesting or Nesting()
        self.code, self.tested, self.base, self.problem = code, code.tested, base, problem
        self.reads_mode, self.other, self.other_name = reads_mode, other, other_name
        self.stand_ins: dict[str, Any] = {}

    def admit(self, model: Any, arguments: Inputs, options: dict[str, Any]) -> None:
        """Call it as a model is made."""
        made = arguments_of(self.base, arguments, options)
        is_tested = made == arguments_of(self.base, seeded(self.problem()[1]), {})
        model._cultivar_made = made, is_tested, arguments, options

    def call(self, model: Any, given: Inputs, run: Callable[[Any, Inputs], Any]) -> Any:
        """`run` returns why it could not, and else the output."""
        made, is_tested, *_ = model._cultivar_made
        nesting, nested, given = self.nesting, given, self.nesting.flattened(given)
        if not is_tested:
            reason = f"no model that was made from {made} was tested"
        elif given is None:
            reason = "no arguments of this structure, or with these strings, were tested"
        elif self.reads_mode and not model.training:
            reason = "it was tested only in training mode"
        elif self.other and torch.is_autocast_enabled(self.tested.device):
            reason = AUTOCAST
        else:
            reason, output = run(model, given)
        if reason:
            return self.refer(reason, model, nested, tensors_in(model))
        if not torch.is_grad_enabled() and not needs_gradient(given):
            return output
        # The harness times with gradients on, so the kernel is under way before this is done.
        weights = tensors_in(model)
        inputs = [*given, *weights.values()]
        if not needs_gradient(inputs):
            return output

        def again(values: Inputs) -> Any:
            own = dict(zip(weights, values[len(given) :], strict=True))
            arguments = nesting.arguments(values[: len(given)])
            return nesting.outputs(self.refer("a gradient is needed", model, arguments, own))

        outputs = [each.detach() for each in nesting.outputs(output)]
        return nesting.answer(with_backward(self.tested.name, outputs, inputs, again))

    def refer(self, reason: str, model: Any, given: Inputs, weights: dict[str, Any]) -> Any:
        if self.other is None:
            raise self.tested.error(reason)
        made, _, arguments, options = model._cultivar_made
        with self.other.lock:
            if made not in self.stand_ins:
                self.stand_ins[made] = self.stand_in(arguments, options)
            stand_in = self.stand_ins[made]
            if stand_in is None:
                raise self.tested.error(reason)
            self.tested.warn(reason, f"the original {self.other_name}")
            own = {path: weights[path] for path in tensors_in(stand_in)}
            return torch.func.functional_call(stand_in.train(model.training), own, tuple(given))

    def stand_in(self, arguments: Inputs, options: dict[str, Any]) -> Any:
        """The other model, if it keeps the same weights under the same names."""
        assert self.other is not None
        kind = getattr(self.other.module, self.other_name)
        other = seeded(lambda: kind(*arguments, **options))
        own = tensors_in(seeded(lambda: self.base(*arguments, **options)))
        is_alike = all(
            path in own and own[path].dtype == each.dtype and torch.equal(own[path], each)
            for path, each in tensors_in(other).items()
        )
        return other if is_alike else None


def as_declared(tested: Tested, given: Inputs, cast: Callable[[Any, Any], Any]) -> list[Any]:
    """The harness makes every tensor float32."""
    inputs = list(given)
    for i, (each, argument) in enumerate(zip(given, tested.inputs, strict=False)):
        if argument.dtype not in (None, torch.float32) and each.dtype == torch.float32:
            inputs[i] = cast(each, argument.dtype)
    return inputs


def keep_as_buffers(model: Any, paths: list[str]) -> None:
    """So that a plain attribute goes with the model to its device."""
    for path in paths:
        route, _, name = path.rpartition(".")
        owner = model.get_submodule(route)
        if name in vars(owner):
            owner.register_buffer(name, vars(owner).pop(name), persistent=False)


class ModelState(dict[str, Any]):
    """What one model keeps between calls. A copy of it starts afresh."""

    def __reduce__(self) -> Any:
        return dict, ()


def run_kernel(code: Code, paths: list[str], model: Any, given: Inputs) -> tuple[str, Any]:
    """For a model that only holds the weights of a kernel."""
    state = model._cultivar_state
    if not state or not state["weights"].fits(model):
        state = model._cultivar_state = ModelState(
            weights=Weights(model, paths), prepared=Prepared(code)
        )
    weights = state["weights"].read()
    others = as_declared(code.tested, given, torch.Tensor.to)
    reason, outputs = state["prepared"].call(others + weights, weights, others)
    return reason, outputs


def run_forward(code: Code, forward: Any, model: Any, given: Inputs) -> tuple[str, Any]:
    """For a model that has a `forward` of its own. The code's inputs are only its arguments."""
    tested = code.tested
    plan = tested.plan(
        as_declared(tested, given, lambda each, dtype: torch.empty_like(each, dtype=dtype))
    )
    if plan.untested or plan.strides is None:
        return plan.untested, None
    for path, each in model.named_parameters():
        if each.device != plan.device or each.dtype != model._cultivar_dtypes.get(path):
            return f"{path} is {each.dtype} on {each.device}", None
    inputs = list(given)
    for i in tested.tensors:
        if i in plan.unlike or inputs[i].data_ptr() % tested.alignment:
            inputs[i] = laid_out(inputs[i], plan.strides[i])
    return code.site.in_turn(plan, lambda _: forward(model, *inputs))


def guard_model(guard: ModelGuard, paths: list[str] | None, names: list[str]) -> None:
    """Changes the class, whose own code may know it by name.

    `paths` are those of the kernel's weights, or None if the class has a `forward` of its own.
    """
    kind, code = guard.base, guard.code
    own_init, own_forward, own_apply = kind.__init__, kind.forward, kind._apply
    nesting, names = guard.nesting, guard.nesting.names or names

    def flat_forward(model: Any, *inputs: Any) -> Any:
        return own_forward(model, *nesting.arguments(inputs))

    def run(model: Any, given: Inputs) -> tuple[str, Any]:
        if paths is None:
            return run_forward(code, flat_forward, model, given)
        reason, outputs = run_kernel(code, paths, model, given)
        return reason, None if reason else nesting.answer(outputs)

    @functools.wraps(own_init)
    def init(model: Any, *arguments: Any, **options: Any) -> None:
        own_init(model, *arguments, **options)
        guard.admit(model, arguments, options)
        keep_as_buffers(model, paths or [])
        model._cultivar_dtypes = {path: each.dtype for path, each in model.named_parameters()}
        model._cultivar_state = ModelState()

    def forward(model: Any, *given: Any, **named: Any) -> Any:
        rest = [named.pop(name) for name in names[len(given) :] if name in named]
        if named:
            raise TypeError(f"forward takes {names}, and not {list(named)}")
        return guard.call(model, (*given, *rest), run)

    def refresh(model: Any) -> None:
        """Call it after a change to a weight through `.data`, which PyTorch does not count."""
        if state := vars(model).get("_cultivar_state"):
            state["prepared"].version = None

    def apply(model: Any, *arguments: Any, **options: Any) -> Any:
        refresh(model)  # Or the old weights' memory would be held until the next call.
        return own_apply(model, *arguments, **options)

    kind.__init__, kind.forward = init, outermost(forward, own_forward, code.inside)
    if paths is not None:
        kind.refresh, kind._apply = refresh, apply
