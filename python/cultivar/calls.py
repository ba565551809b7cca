"""Example calls of a model, which can be made again though the model changes its arguments."""

import contextlib
import copy
import itertools
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import torch

from cultivar.copies import copy_of, refill

# The positional arguments, the keyword arguments, or the only argument.
Example: TypeAlias = tuple[Any, ...] | Mapping[str, Any] | torch.Tensor

NUMBERS = itertools.count()


def tensors_in(value: Any, seen: set[int] | None = None) -> list[Any]:
    """Also those in the attributes of an object, such as a cache."""
    seen = set() if seen is None else seen
    if isinstance(value, torch.Tensor):
        return [value]
    if id(value) in seen or callable(value) or isinstance(value, types.ModuleType):
        return []
    seen.add(id(value))
    if not isinstance(value, (tuple, list)):
        value = (value if isinstance(value, Mapping) else getattr(value, "__dict__", {})).values()
    return [tensor for each in value for tensor in tensors_in(each, seen)]


class Call:
    """It works on copies, which keep their addresses from one time to the next."""

    def __init__(self, model: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self.model, self.given = model, (tuple(args), dict(kwargs))
        self.tensors = {id(each): each for each in tensors_in(self.given)}
        self.copies = {key: copy_of(each) for key, each in self.tensors.items()}
        for key, each in self.tensors.items():
            vars(self.copies[key]).update(vars(each))  # Such as the mark of a static address.

    @contextlib.contextmanager
    def arguments(self) -> Iterator[tuple[tuple[Any, ...], dict[str, Any]]]:
        """As they were given. The model's buffers are put back afterwards."""
        with torch.no_grad():
            for key, each in self.tensors.items():
                refill(self.copies[key], each)
            buffers = [(each, each._version, each.clone()) for each in self.model.buffers()]
            try:
                yield copy.deepcopy(self.given, dict(self.copies))
            finally:
                for buffer, version, saved in buffers:
                    if buffer._version != version:
                        buffer.copy_(saved)

    def results(self, function: Callable[..., Any]) -> list[Any]:
        """Copies of what the function returns, and then of its arguments as it leaves them."""
        with self.arguments() as (args, kwargs):
            returned = function(*args, **kwargs)
            return [each.clone() for each in tensors_in((returned, args, kwargs))]


def calls_of(model: Any, examples: Sequence[Example]) -> list[Call]:
    check_model(model)
    if any(each.training for each in model.modules()):
        raise ValueError("the model is in training mode, which no kernel serves; call model.eval()")
    # A tuple of tensors is more likely one call's arguments than several calls.
    kinds = (tuple, Mapping, torch.Tensor) if isinstance(examples, list) else (tuple, Mapping)
    is_list = isinstance(examples, (list, tuple)) and len(examples) > 0
    if not is_list or not all(isinstance(each, kinds) for each in examples):
        raise TypeError(
            "the examples must be a list with a tuple or a dict of arguments for each call, such "
            "as [(x,)] or [{'input_ids': ids}]"
        )
    return [
        Call(model, (), each)
        if isinstance(each, Mapping)
        else Call(model, each if isinstance(each, tuple) else (each,), {})
        for each in examples
    ]


def check_model(model: Any) -> None:
    if not isinstance(model, torch.nn.Module):
        raise TypeError(f"the model is a {type(model).__name__}; give a torch.nn.Module")
    if hasattr(model, "_orig_mod"):
        raise TypeError("the model has been through torch.compile; give the original")
    if "_compile_with" in vars(model):
        raise TypeError("the model has been through cultivar.apply; give the original")
    if any(each.is_inference() for each in itertools.chain(model.parameters(), model.buffers())):
        raise ValueError(
            "the model was made in inference mode, where PyTorch does not track changes to its "
            "weights; load it outside torch.inference_mode()"
        )


def compile_apart(model: Any, **options: Any) -> Callable[..., Any]:
    """Like `torch.compile`, with a cache and a limit on recompiling that nothing else shares."""

    def call(*args: Any, **kwargs: Any) -> Any:
        return model(*args, **kwargs)

    call.__code__ = call.__code__.replace(co_name=f"call_{next(NUMBERS)}")
    compiled: Callable[..., Any] = torch.compile(call, **options)
    return compiled
