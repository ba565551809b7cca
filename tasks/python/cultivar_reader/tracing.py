"""Runs a problem's code on tensors that have no data, and sees how each was made."""

import contextlib
import logging
from collections.abc import Callable, Iterator
from typing import Any, TypeVar
from unittest import mock

import torch
import torch._dynamo  # Any dispatch mode imports it, and here that is done once for all problems.
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

Json = dict[str, Any]
Found = TypeVar("Found")

BLANK: Json = {"kind": "blank"}
DTYPES = (
    "float64 float32 float16 bfloat16 float8_e4m3fn float8_e5m2 float4_e2m1fn_x2 "
    "float8_e4m3fnuz float8_e5m2fnuz float8_e8m0fnu complex64 complex128 "
    "int64 int32 int16 int8 uint64 uint32 uint16 uint8 bool"
)


class Refusal(Exception):
    """Says the cause and the remedy."""


class OnCpu(TorchFunctionMode):  # type: ignore[misc]
    """Gives the CPU to code that asks for a GPU."""

    def __torch_function__(self, call: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        def moved(value: Any) -> Any:
            is_gpu = isinstance(value, (str, torch.device)) and str(value).startswith("cuda")
            return "cpu" if is_gpu else value

        if call is torch.Tensor.cuda:
            return args[0]
        return call(*map(moved, args), **tree_map(moved, kwargs or {}))


class CpuGenerator(torch.Generator):  # type: ignore[misc]
    def __new__(cls, device: Any = None) -> Any:
        return super().__new__(cls, "cpu")

    def __init__(self, device: Any = None) -> None:
        pass


def arguments_by_name(op: Any, args: Any, kwargs: Json) -> Json:
    given = {each.name: each.default_value for each in op._schema.arguments}
    return given | dict(zip(given, args, strict=False)) | kwargs


def distribution_of(name: str, given: Json) -> Json | None:
    """Of what an operator makes, or fills a whole tensor with. None if the judge cannot draw it."""
    name = name.removesuffix("_like").removeprefix("new_").rstrip("_")
    level = given.get("value", given.get("fill_value"))
    if name in ("empty", "empty_strided"):
        return BLANK
    if name in ("rand", "uniform"):
        return {"kind": "uniform", "low": given.get("from", 0), "high": given.get("to", 1)}
    if name == "randint":
        return {"kind": "integers", "low": given.get("low", 0), "high": given["high"]}
    if name in ("zeros", "zero", "ones"):
        return {"kind": "ones" if name == "ones" else "zeros"}
    if not all(isinstance(each, (int, float)) for each in (level or 0, given.get("mean", 0))):
        return None
    if name in ("fill", "full") and level in (0, 1):
        return {"kind": "ones" if level else "zeros"}
    if name == "randn" or (name == "normal" and (given.get("mean"), given.get("std")) == (0, 1)):
        return {"kind": "normal"}
    return None


def key_of(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def is_whole(tensor: torch.Tensor) -> bool:
    return bool(tensor.is_contiguous() and tensor.nbytes == tensor.untyped_storage().nbytes())


class Origins(TorchDispatchMode):  # type: ignore[misc]
    """Knows the tensors that were drawn in one plain step, and that nothing was computed from."""

    def __init__(self) -> None:
        super().__init__()
        self.known: dict[int, tuple[Json, torch.Tensor]] = {}

    def of(self, tensor: torch.Tensor) -> Json | None:
        distribution, first = self.known.get(key_of(tensor), (None, tensor))
        return distribution if is_whole(tensor) and first.dtype == tensor.dtype else None

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        made = op(*args, **(kwargs or {}))
        if op.namespace != "aten" or op.is_view:
            return made
        distribution = distribution_of(
            op.overloadpacket.__name__, arguments_by_name(op, args, kwargs or {})
        )
        if distribution is not None and is_whole(made):
            self.known[key_of(made)] = distribution, made
            return made
        for each in tree_leaves((args, kwargs)):
            if isinstance(each, torch.Tensor):
                self.known.pop(key_of(each), None)
        return made


def converted(model: torch.nn.Module, convert: Any, recurse: bool = True) -> torch.nn.Module:
    """For `Module.to`, whose own way of swapping weights fails on those that have no data."""
    modules = model.modules() if recurse else [model]
    held = [own for each in modules for own in (each._parameters, each._buffers)]
    old = {id(each): each for own in held for each in own.values() if each is not None}
    new = {key: convert(each) for key, each in old.items()}
    for own in held:
        own.update({name: new.get(id(each)) for name, each in own.items()})
    return model


@contextlib.contextmanager
def no_data() -> Iterator[None]:
    fake = FakeTensorMode(allow_non_fake_inputs=True, shape_env=ShapeEnv(), static_shapes=True)
    with fake, mock.patch.object(torch.nn.Module, "_apply", converted):
        yield


def without_data(look: Callable[[], Found], *others: Callable[[], Found]) -> Found:
    """For code that needs its tensors' values, tries each of `others`, and then real tensors."""
    torch.Generator = CpuGenerator
    torch.set_grad_enabled(False)
    torch.distributions.Distribution.set_default_validate_args(False)
    logging.disable(logging.CRITICAL)
    for attempt in (look, *others):
        try:
            with no_data() if attempt is look else contextlib.nullcontext(), OnCpu():
                return attempt()
        except Refusal:
            raise
        except Exception:
            pass
    with OnCpu():
        return look()


def dims_of(tensor: torch.Tensor) -> list[int]:
    return [int(size) for size in tensor.shape]


def dtype_of(name: str, value: Any) -> str:
    if not isinstance(value, torch.Tensor):
        with contextlib.suppress(KeyError):
            return {bool: "bool", int: "int64", float: "float32"}[type(value)]
        raise Refusal(
            f"'{name}' is {type(value).__name__}; pass only tensors, real numbers, strings and "
            "None, in any tuples, lists and dicts"
        )
    dtype = str(value.dtype).removeprefix("torch.")
    if dtype not in DTYPES.split():
        raise Refusal(f"'{name}' is {dtype}, which the judge cannot compare; use a common dtype")
    return dtype.removesuffix("fn_x2")


def distinct(names: list[str]) -> list[str]:
    """Each name that has come before gets a number."""
    found: list[str] = []
    for name in names:
        choices = (name if n == 1 else f"{name}_{n}" for n in range(1, len(names) + 2))
        found.append(next(choice for choice in choices if choice not in found))
    return found
