"""Replays a compiled graph as a CUDA graph.

Inductor's own CUDA graphs cannot hold a winner. They warm up inside their memory pool, where a
kernel may not keep what it prepares, and they would not notice that the weights have changed.
"""

import contextlib
import dataclasses
import gc
import threading
import warnings
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

from cultivar.copies import copy_of, refill

MOST_RECORDINGS = 32


@dataclasses.dataclass
class Recording:
    graph: Any
    versions: list[int]  # Of the weights.
    storages: weakref.WeakValueDictionary[int, Any]  # Likewise, less those that have been freed.
    inputs: dict[int, Any]  # The copies that it reads, by their place among the arguments.
    outputs: Sequence[Any]
    is_own: list[bool]  # For each output, whether the next replay overwrites it.

    def is_of(self, weights: list[Any]) -> bool:
        """A new weight may have both the address and the version of one that was freed."""
        return self.has_weights() and self.versions == [each._version for each in weights]

    def has_weights(self) -> bool:
        return len(self.storages) == len(self.versions)


def address_of(tensor: Any) -> int:
    return int(tensor.untyped_storage().data_ptr())


def version_of(value: Any) -> int:
    return value._version if torch.is_tensor(value) and not value.is_inference() else 0


def warn_unrecorded(reason: object) -> None:
    warnings.warn(f"cultivar: the model runs without a CUDA graph: {reason}", stacklevel=1)


@contextlib.contextmanager
def capturing(graph: Any, pool: Any) -> Iterator[None]:
    # cuBLAS must take its workspace from this graph's memory, and not keep it for another graph.
    torch.cuda.synchronize()
    torch._C._cuda_clearCublasWorkspaces()
    was_collecting = gc.isenabled()
    gc.disable()  # Freeing another CUDA graph would spoil the capture.
    try:
        # The outer context puts the stream back, which a capture that fails does not.
        with (
            torch.cuda.stream(torch.cuda.current_stream()),
            torch.cuda.graph(graph, pool, capture_error_mode="thread_local"),
        ):
            yield
    finally:
        if was_collecting:
            gc.enable()
        torch._C._cuda_clearCublasWorkspaces()


class Replayed:
    """The first call with some sizes runs as usual and is then recorded. Later ones replay it.

    It uses the arguments that are weights, `written` or `static` where they lie, and copies the
    others. Each is given by its place.
    """

    def __init__(
        self, compiled: Callable[..., Any], weights: list[int], written: set[int], static: set[int]
    ) -> None:
        self.compiled, self.weights, self.written = compiled, weights, written
        self.in_place = {*weights, *written, *static}
        self.recordings: dict[Any, Recording] = {}
        self.can_record = True
        self.lock = threading.Lock()
        self.stream: Any = None  # That of the latest replay.

    def key_of(self, arguments: Sequence[Any]) -> tuple[Any, ...]:
        """Dynamo's guards hold all else constant, and a symbolic size is an argument."""
        addresses = [arguments[i].data_ptr() for i in self.in_place]
        sizes = [each for each in arguments if type(each) is int]
        return *addresses, *sizes, torch.is_inference_mode_enabled()

    def __call__(self, *arguments: Any) -> Any:
        if torch.cuda.is_current_stream_capturing():
            return self.compiled(*arguments)
        with self.lock:
            recording = self.recordings.get(self.key_of(arguments))
            if recording and recording.is_of([arguments[i] for i in self.weights]):
                return self.replay(recording, arguments)
            if recording or not all(each.has_weights() for each in self.recordings.values()):
                torch.cuda.synchronize()
                self.recordings.clear()
            before = list(map(version_of, arguments))
            outputs = self.compiled(*arguments)
            for i, each in enumerate(arguments):
                if version_of(each) != before[i]:
                    self.written.add(i)
                    self.in_place.add(i)
            if self.can_record:
                self.try_to_record(arguments)
            return outputs

    def try_to_record(self, arguments: Sequence[Any]) -> None:
        if len(self.recordings) >= MOST_RECORDINGS:
            warn_unrecorded(
                f"it has {MOST_RECORDINGS} already, one for each size and each tensor that it "
                "writes to; pad to fewer sizes, and reuse one cache"
            )
            return
        try:
            self.recordings[self.key_of(arguments)] = self.record(arguments)
        except RuntimeError as error:
            self.can_record = False
            warn_unrecorded(error)

    def record(self, arguments: Sequence[Any]) -> Recording:
        """Nothing runs meanwhile, so a cache is not written twice."""
        tensors = {i: each for i, each in enumerate(arguments) if torch.is_tensor(each)}
        inputs = {i: copy_of(each) for i, each in tensors.items() if i not in self.in_place}
        # Recordings can share their memory, since each replay's outputs are copied out at once.
        pool = next((each.graph.pool() for each in self.recordings.values()), None)
        graph = torch.cuda.CUDAGraph()
        with capturing(graph, pool):
            outputs = self.compiled(*(inputs.get(i, each) for i, each in enumerate(arguments)))
        callers = {address_of(arguments[i]) for i in self.in_place}
        is_own = [torch.is_tensor(each) and address_of(each) not in callers for each in outputs]
        versions = [arguments[i]._version for i in self.weights]
        storages = {i: arguments[i].untyped_storage() for i in self.weights}
        return Recording(
            graph, versions, weakref.WeakValueDictionary(storages), inputs, outputs, is_own
        )

    def replay(self, recording: Recording, arguments: Sequence[Any]) -> list[Any]:
        stream = torch.cuda.current_stream()
        if self.stream not in (None, stream):
            stream.wait_stream(self.stream)
        self.stream = stream
        for i, each in recording.inputs.items():
            refill(each, arguments[i])
        recording.graph.replay()
        torch.autograd.graph.increment_version([arguments[i] for i in self.written])
        outputs = zip(recording.outputs, recording.is_own, strict=True)
        return [each.clone() if is_own else each for each, is_own in outputs]
