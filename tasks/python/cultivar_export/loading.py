"""Private copies of a kernel's code, each with its own statics or globals."""

import _thread
import ctypes
import functools
import shutil
import tempfile
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from cultivar_export.tested import Inputs, Plan, Tested

# It takes a plan, the inputs, the outputs and a CUDA stream's handle.
Entry = Callable[[Plan, list[Any], list[Any], int], None]
Entries = tuple[Entry, Entry | None]  # `run` and `prepare`


class NativeEntry:
    def __init__(
        self, tested: Tested, function: Any, parameters: list[Any], has_stream: bool
    ) -> None:
        function.argtypes, function.restype = parameters, ctypes.c_char_p
        self.tested, self.function, self.has_stream = tested, function, has_stream

    def values(self, plan: Plan, inputs: Inputs, outputs: list[Any], stream: int) -> list[Any]:
        values = list(inputs)
        for i in self.tested.tensors:
            values[i] = values[i].data_ptr()
        for each in outputs:
            values.append(each.data_ptr())
        values += plan.axes
        if self.has_stream:
            values.append(stream)
        return values

    def failure(self, error: bytes) -> RuntimeError:
        return RuntimeError(f"{self.tested.name}: {error.decode()}")

    def __call__(self, plan: Plan, inputs: list[Any], outputs: list[Any], stream: int) -> None:
        if error := self.function(*self.values(plan, inputs, outputs, stream)):
            raise self.failure(error)


def load_library(tested: Tested, path: str, parameters: list[Any], has_stream: bool) -> Entries:
    # The loader shares a file's statics among all who open it.
    with tempfile.TemporaryDirectory(dir=Path(path).parent) as folder:
        library = ctypes.CDLL(shutil.copy(path, folder))
    run = NativeEntry(tested, library.cultivar_run, parameters, has_stream)
    prepare = NativeEntry(tested, library.cultivar_prepare, parameters, has_stream)
    return run, prepare if library.cultivar_prepares() else None


def by_name(tested: Tested, returned: Any) -> list[Any]:
    if isinstance(returned, dict):
        return [returned[output.name] for output in tested.outputs]
    return list(returned) if isinstance(returned, (tuple, list)) else [returned]


def is_sole_owner(tensor: Any) -> bool:
    """Whether nothing else has its memory. The storage that is asked about counts too."""
    return bool(torch._C._storage_Use_Count(tensor.untyped_storage()._cdata) <= 2)


def python_entries(tested: Tested, run: Any, prepare: Any) -> Entries:
    def call(plan: Plan, inputs: list[Any], outputs: list[Any], stream: int) -> None:
        with torch.no_grad():
            returned = run(*inputs, *outputs)
        kinds = (torch.Tensor, tuple, list, dict, int, float)
        if not isinstance(returned, kinds) or any(returned is each for each in outputs):
            return
        values = [torch.as_tensor(each).data for each in by_name(tested, returned)]
        del returned
        for i, value in enumerate(values):
            # What a kernel returns may be a buffer that its next call writes to.
            is_like = (value.shape, value.dtype) == plan.outputs[i] and value.device == plan.device
            if is_like and value.is_contiguous() and is_sole_owner(value):
                outputs[i] = value
            elif value.data_ptr() != outputs[i].data_ptr():
                outputs[i].copy_(value.reshape(outputs[i].shape))

    def call_prepare(plan: Plan, inputs: list[Any], outputs: list[Any], stream: int) -> None:
        with torch.no_grad():
            prepare(*inputs, *outputs)

    return call, call_prepare if prepare and tested.constants else None


def load_module(tested: Tested, module: types.ModuleType) -> Entries:
    return python_entries(tested, module.run, getattr(module, "prepare", None))


class PythonCode:
    """What runs in the kernel's place. It is imported when first needed, and called in turn."""

    def __init__(self, load: Callable[[], types.ModuleType]) -> None:
        self.load = load
        self.lock = _thread.RLock()

    @functools.cached_property
    def module(self) -> types.ModuleType:
        from torch.utils._python_dispatch import _disable_current_modes

        # Its tensors must be real ones, though the first call may be only traced.
        with _disable_current_modes(), torch.inference_mode(False):
            return self.load()

    def answer(self, tested: Tested, inputs: Inputs) -> list[Any]:
        """Calls it as a task's reference, which may write to an input that an output takes."""
        own = [each.clone() if i in tested.overwrites else each for i, each in enumerate(inputs)]
        with self.lock:
            return by_name(tested, self.module.run(*own))
