"""A model with its winners in place."""

import os
import warnings
import weakref
from collections.abc import Callable
from typing import Any

import torch

from cultivar.accuracy import Expected
from cultivar.backend import Backend
from cultivar.calls import Call, check_model, compile_apart, tensors_in
from cultivar.winners import Winner, read_verdicts, read_winners


class Compiled:
    """The model under Inductor, with some winners."""

    def __init__(self, model: Any, winners: list[Winner], mode: str, dynamic: bool | None) -> None:
        self.winners = winners
        self.backend = Backend(model, winners, mode)
        weakref.finalize(self, self.backend.free_recordings).atexit = False
        self.call: Callable[..., Any] = compile_apart(model, backend=self.backend, dynamic=dynamic)


class Applied(torch.nn.Module):  # type: ignore[misc]
    """It is called like its model, and has that model's weights, children and other attributes."""

    def __init__(
        self,
        model: Any,
        compile_with: Callable[[list[Winner]], Compiled],
        winners: list[Winner],
        unchecked: set[str],
    ) -> None:
        super().__init__()
        # The very dicts, so that `state_dict`, `load_state_dict` and `to` act on the model.
        for name in ("_parameters", "_buffers", "_modules", "_non_persistent_buffers_set"):
            self.__dict__[name] = vars(model)[name]
        self.__dict__.update(_model=model, _parts=list(model.modules()))
        del self.training  # So that the model's own is read.
        self._compile_with, self._compiled = compile_with, compile_with(winners)
        self._unchecked = unchecked
        self._checked_calls: set[Any] = set()

    @property
    def replaced(self) -> dict[str, int]:
        """By winner, how many regions it has replaced in the graphs that are compiled so far."""
        return dict(self._compiled.backend.replaced)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        model = self._model
        if any(each.training for each in self._parts):
            if not torch.is_grad_enabled():
                warnings.warn(
                    "cultivar: a module is in training mode, so the model runs as before; to use "
                    "its winners, call eval()",
                    stacklevel=4,
                )
            return model(*args, **kwargs)
        if torch._C._is_any_autocast_enabled():
            return model(*args, **kwargs)
        if torch.is_grad_enabled() and any(
            each.requires_grad for each in [*model.parameters(), *tensors_in((args, kwargs))]
        ):
            warnings.warn(
                "cultivar: a gradient may be needed, so the model runs as before; to use its "
                "winners, call it under torch.no_grad()",
                stacklevel=4,
            )
            return model(*args, **kwargs)
        with torch.no_grad():
            if self._unchecked:
                self._check(args, kwargs)
            return self._compiled.call(*args, **kwargs)

    def _check(self, args: Any, kwargs: Any) -> None:
        """Until each winner has been used, new shapes or options may be the first to reach one."""
        shapes = [(each.shape, each.dtype) for each in tensors_in((args, kwargs))]
        given = [*enumerate(args), *kwargs.items()]
        options = [(place, x if isinstance(x, (bool, str)) else type(x)) for place, x in given]
        if (kind := (*shapes, *options)) in self._checked_calls:
            return
        expected = Expected(Call(self._model, args, kwargs))
        while expected.excess(self._compiled.call) > 1:
            suspects = self._unchecked & self.replaced.keys()
            if not suspects:
                break
            warnings.warn(
                f"cultivar: the model's outputs are wrong with {', '.join(sorted(suspects))}, so "
                "it runs without them; cultivar.verify finds which are to blame",
                stacklevel=5,
            )
            self._unchecked -= suspects
            rest = [each for each in self._compiled.winners if each.name not in suspects]
            self._compiled = self._compile_with(rest)
        self._unchecked -= self.replaced.keys()
        self._checked_calls.add(kind)

    def train(self, mode: bool = True) -> "Applied":
        self._model.train(mode)
        return self

    def state_dict(self, *args: Any, **kwargs: Any) -> Any:
        return self._model.state_dict(*args, **kwargs)

    def load_state_dict(self, *args: Any, **kwargs: Any) -> Any:
        return self._model.load_state_dict(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("_model"), name)

    def __reduce_ex__(self, _: Any) -> Any:
        raise TypeError("an applied model cannot be copied or pickled; do that to the original")


def apply(
    model: torch.nn.Module,
    folder: str | os.PathLike[str],
    *,
    mode: str = "default",
    dynamic: bool | None = None,
) -> Applied:
    """The model with the folder's winners, less those that `verify` dropped.

    The model itself stays as it is. `mode` and `dynamic` are those of `torch.compile`, which
    compiles all that no winner replaces.
    """
    check_model(model)
    winners, verdicts = read_winners(folder), read_verdicts(folder, model)
    return Applied(
        model,
        lambda chosen: Compiled(model, chosen, mode, dynamic),
        [each for each in winners if not verdicts.get(each.digest)],
        {each.name for each in winners if each.digest not in verdicts},
    )
