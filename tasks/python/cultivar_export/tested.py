"""What a kernel was tested on, and whether a call is among that."""

import contextlib
import dataclasses
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

Inputs = Sequence[Any]
Axes = list[Any]
Strides = dict[int, Any]

MOST_PLANS = 4096


class Argument(NamedTuple):
    name: str
    dtype: Any = None  # None for a scalar.
    constant: bool = False


class Plan:
    """What follows from the shapes, dtypes, strides and devices of a call's inputs."""

    def __init__(self) -> None:
        self.untested = ""  # Why the kernel may not be called, if it may not.
        self.device: Any = None
        self.gpu: int | None = None
        self.axes: list[int] = []  # The variable ones.
        self.outputs: list[tuple[Any, Any]] = []  # Empty if the inputs do not fit the task.
        self.strides: Strides | None = None  # For each tensor, as the task lays it out.
        self.unlike: set[int] = set()  # The tensors that are laid out otherwise.


def whole(size: Any) -> Any:
    if isinstance(size, (int, torch.SymInt)):
        return size
    if size != int(size):
        raise ValueError(f"a size is {size}")
    return int(size)


def row_major(shape: Sequence[int]) -> list[int]:
    strides = [1] * len(shape)
    for dim in reversed(range(len(shape) - 1)):
        strides[dim] = strides[dim + 1] * max(shape[dim + 1], 1)
    return strides


def has_strides(tensor: Any, strides: Sequence[int]) -> bool:
    found = zip(tensor.shape, tensor.stride(), strides, strict=True)
    return tensor.numel() == 0 or all(size == 1 or own == wanted for size, own, wanted in found)


def may_overlap(shape: Sequence[int], strides: Sequence[int]) -> bool:
    span = 1
    for stride, size in sorted(zip(strides, shape, strict=True)):
        if size > 1 and stride < span:
            return True
        span += (size - 1) * stride
    return False


def signature(inputs: Inputs) -> tuple[Any, ...]:
    """All that a plan depends on."""
    key: tuple[Any, ...] = ()
    for each in inputs:
        if isinstance(each, torch.Tensor):
            key += (type(each), each.shape, each.stride(), each.dtype, each.device)
        else:
            key += (each if isinstance(each, int) else type(each),)
    return key


@dataclasses.dataclass
class Tested:
    name: str
    device: str
    capability: tuple[int, int] | None
    inputs: list[Argument]
    outputs: list[Argument]
    overwrites: dict[int, int]  # For an input, the output that takes its memory.
    axes: Callable[[Inputs], Axes]  # Those that are derived are left at zero.
    variable: list[int]
    derived: dict[int, Callable[[Axes], Any]]
    dims: Callable[[Axes], list[Axes]]  # Of the inputs, and then the outputs.
    strides: Callable[[Axes], Strides]  # Of the inputs that are not row-major. None if not known.
    follows: dict[int, int]  # For a scalar, the axis that it has always equalled.
    listed: dict[int, list[int]]  # For a scalar that was never varied, its values.
    is_tested: Callable[[Axes], bool]

    def __post_init__(self) -> None:
        self.tensors = [i for i, each in enumerate(self.inputs) if each.dtype]
        self.scalars = [i for i, each in enumerate(self.inputs) if not each.dtype]
        self.constants = [i for i, each in enumerate(self.inputs) if each.constant]
        self.alignment = 256 if self.device == "cuda" else 64
        self.plans: dict[Any, Plan] = {}
        self.has_warned = False

    def plan(self, inputs: Inputs) -> Plan:
        key = signature(inputs)
        plan = self.plans.get(key)
        if plan is None:
            if len(self.plans) > MOST_PLANS:
                self.plans.clear()
            plan, axes = self.fit(inputs)
            if not plan.untested:
                plan.untested = self.lay_out(plan, inputs, axes) or self.refusal(plan, inputs, axes)
            self.plans[key] = plan
        return plan

    def fit(self, inputs: Inputs) -> tuple[Plan, Axes]:
        """The outputs, if the inputs are the task's at any size. The sizes may be symbolic."""
        plan = Plan()
        if len(inputs) != len(self.inputs):
            raise TypeError(f"{self.name} takes {len(self.inputs)} inputs, not {len(inputs)}")
        for i, (name, dtype, _) in enumerate(self.inputs):
            if isinstance(inputs[i], torch.Tensor) != bool(dtype):
                plan.untested = f"{name} must be a {'tensor' if dtype else 'number'}"
                return plan, []
        plan.device = inputs[self.tensors[0]].device if self.tensors else self.current_device()
        axes, dims = self.sizes(inputs)
        for i in self.tensors:
            given, (name, dtype, _) = inputs[i], self.inputs[i]
            is_placed = given.device == plan.device and given.device.type == self.device
            if not dims or list(given.shape) != dims[i] or given.dtype != dtype or not is_placed:
                has_rank = dims and len(dims[i]) == given.dim()
                plan.untested = (
                    f"{name} is {given.dtype}{list(given.shape)} on {given.device}, where the task "
                    f"has {dtype}{dims[i] if has_rank else ' in other shapes'} on {self.device}"
                )
                return plan, axes
        plan.gpu = plan.device.index if self.device == "cuda" else None
        plan.axes = [axes[i] for i in self.variable]
        shapes = zip(dims[len(inputs) :], self.outputs, strict=True)
        plan.outputs = [(tuple(shape), output.dtype) for shape, output in shapes]
        return plan, axes

    def current_device(self) -> Any:
        return torch.empty(0, device=self.device).device

    def sizes(self, inputs: Inputs) -> tuple[Axes, list[Axes]]:
        with contextlib.suppress(LookupError, ArithmeticError, ValueError, TypeError):
            axes = self.axes(inputs)
            for i, formula in self.derived.items():
                axes[i] = whole(formula(axes))
            dims = [[whole(size) for size in shape] for shape in self.dims(axes)]
            if all(size >= 0 for shape in dims for size in shape):
                return axes, dims
        return [], []

    def lay_out(self, plan: Plan, inputs: Inputs, axes: Axes) -> str:
        """Says why not, if the inputs cannot be given the task's strides."""
        strides: Strides = {}
        with contextlib.suppress(ArithmeticError, ValueError, TypeError):
            own = self.strides(axes)
            for i in self.tensors:
                strides[i] = [whole(each) for each in own.get(i, row_major(inputs[i].shape))]
        for i in self.tensors:
            name, given = self.inputs[i].name, inputs[i]
            if type(given) not in (torch.Tensor, torch.nn.Parameter):
                return f"{name} is a {type(given).__name__}, not a plain tensor"
            if i not in strides:
                return f"no strides were tested for {name} at the shape {list(given.shape)}"
            if has_strides(given, strides[i]):
                continue
            if may_overlap(given.shape, strides[i]):
                return f"{name} has the strides {list(given.stride())}, not {strides[i]}"
            plan.unlike.add(i)
        plan.strides = strides
        return ""

    def refusal(self, plan: Plan, inputs: Inputs, axes: Axes) -> str:
        if not self.is_tested(axes):
            shapes = (f"{self.inputs[i].name}{list(inputs[i].shape)}" for i in self.tensors)
            return f"it was not tested at {', '.join(shapes)}"
        for i, axis in self.follows.items():
            if inputs[i] != axes[axis]:
                return f"{self.inputs[i].name} is {inputs[i]}, and was tested only at {axes[axis]}"
        for i, values in self.listed.items():
            if inputs[i] not in values:
                return f"{self.inputs[i].name} is {inputs[i]}, and was tested only at {values}"
        if self.capability and torch.cuda.get_device_capability(plan.device) != self.capability:
            return "it was tested only on a GPU of compute capability {}.{}".format(
                *self.capability
            )
        return ""

    def warn(self, reason: str, other: str = "the reference") -> None:
        if not self.has_warned:
            warnings.warn(
                f"{self.name}: {other} runs in the kernel's place, since {reason}. "
                "This is said only once.",
                stacklevel=2,
            )
            self.has_warned = True

    def error(self, reason: str) -> ValueError:
        return ValueError(
            f"{self.name}: {reason}, and no reference here can take the call; "
            "keep to what evidence.json lists, or widen the task and search again"
        )
