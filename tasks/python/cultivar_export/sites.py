"""Calls to a kernel, one at a time on each copy of it, since it may keep scratch memory."""

import _thread
import contextlib
import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from cultivar_export.loading import Entries, NativeEntry
from cultivar_export.tested import Inputs, Plan, Tested


def laid_out(tensor: Any, strides: Any) -> Any:
    """A copy, which PyTorch's allocator aligns."""
    if tensor.element_size() == 1 and tensor.dtype != torch.uint8:  # FP4 has no copy.
        return laid_out(tensor.view(torch.uint8), strides).view(tensor.dtype)
    room = torch.empty_strided(tensor.shape, strides, dtype=tensor.dtype, device=tensor.device)
    span = (room.untyped_storage().nbytes() // room.element_size(),)
    if tensor.stride() == room.stride():  # Its elements may overlap, as a broadcast's do.
        room.as_strided(span, (1,)).copy_(tensor.detach().as_strided(span, (1,)))
        return room
    once = tuple(slice(1 if stride == 0 else None) for stride in strides)
    room[once].copy_(tensor.detach()[once])
    return room


def new_outputs(plan: Plan) -> list[Any]:
    outputs = []
    for shape, dtype in plan.outputs:
        outputs.append(torch.empty(size=shape, dtype=dtype, device=plan.device))
    return outputs


class Copy:
    """One copy of a kernel's code, on one device."""

    def __init__(self, tested: Tested, entries: Entries) -> None:
        self.tested = tested
        self.run, self.prepare = entries
        self.prepared: Any = None  # What for.
        self.constants: dict[int, Any] = {}  # Those that had to be laid out anew.
        self.stream: Any = None  # That of the latest call.
        self.handle = 0
        self.is_captured = False

    def call(self, plan: Plan, given: Inputs, outputs: list[Any], state: Any, runs: bool) -> None:
        """`state` changes whenever `prepare` is due, and is None if it always is."""
        tested, inputs = self.tested, list(given)
        is_stale = state is None or state != self.prepared
        if is_stale:
            self.prepared, self.constants = None, {}
        for i in tested.overwrites:
            inputs[i] = outputs[tested.overwrites[i]].copy_(inputs[i].detach())
        alignment, unlike = tested.alignment, plan.unlike
        for i in tested.tensors:
            if inputs[i].data_ptr() % alignment or (i in unlike and i not in tested.overwrites):
                inputs[i] = self.fitted(plan, i, inputs[i])
        if is_stale:
            if self.prepare:
                self.prepare(plan, inputs, outputs, self.handle)
            self.prepared = state
        if runs:
            self.run(plan, inputs, outputs, self.handle)

    def fitted(self, plan: Plan, i: int, tensor: Any) -> Any:
        if i in self.constants:
            return self.constants[i]
        assert plan.strides is not None
        copy = laid_out(tensor, plan.strides[i])
        if self.prepare and self.tested.inputs[i].constant:
            self.constants[i] = copy
        return copy


class Code:
    """A kernel's code. One that cannot be copied has state in something that is loaded once."""

    def __init__(
        self, tested: Tested, load: Callable[[], Entries], can_copy: bool, follows_stream: bool
    ) -> None:
        self.tested = tested
        self.load = load
        self.can_copy = can_copy
        self.follows_stream = follows_stream
        self.unused = [load()]
        self.is_native = isinstance(self.unused[0][0], NativeEntry)
        self.prepares = self.unused[0][1] is not None
        self.captured: list[Copy] = []  # A CUDA graph may use their memory at any time.
        self.inside = _thread._local()
        self.site = Site(self)
        self.free_sites: list[Site] = []

    def copy(self) -> Copy:
        with contextlib.suppress(IndexError):
            return Copy(self.tested, self.unused.pop())
        return Copy(self.tested, self.load())

    def lend_site(self) -> "Site":
        """For weights that are to stay prepared. Put it in `free_sites` when they are gone."""
        with contextlib.suppress(IndexError):
            return self.free_sites.pop()
        return Site(self) if self.prepares and self.can_copy else self.site


def outermost(guarded: Any, own: Any, inside: Any) -> Any:
    """Has `guarded` take the place of `own`, but for the calls that guarded code itself makes."""

    @functools.wraps(own or guarded)
    def call(*arguments: Any, **options: Any) -> Any:
        if torch.compiler.is_compiling():
            return torch.compiler.disable(call)(*arguments, **options)
        if vars(inside):
            return own(*arguments, **options)
        with contextlib.ExitStack() as afterwards:
            afterwards.callback(vars(inside).clear)
            inside.is_inside = True
            return guarded(*arguments, **options)

    return call


def is_capturing(stream: Any) -> bool:
    if stream.cuda_stream == 0:
        return False
    with torch.cuda.stream(stream):
        return bool(torch.cuda.is_current_stream_capturing())


class Site:
    """One user of a kernel, with a copy of it for each device."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self.lock = _thread.allocate_lock()
        self.copies: dict[int | None, Copy] = {}

    def call(
        self, plan: Plan, inputs: Inputs, outputs: list[Any], state: Any, runs: bool = True
    ) -> str:
        """Fills `outputs`, or puts others in that list. Says why not, if it cannot."""
        if plan.gpu is None:
            with self.lock:
                (self.copies.get(None) or self.add(None)).call(plan, inputs, outputs, state, runs)
            return ""

        def work(copy: Copy) -> Any:
            # A graph's replay may have prepared other weights in it.
            is_shared = copy.is_captured and not self.code.can_copy
            copy.call(plan, inputs, outputs, None if is_shared else state, runs)
            return outputs

        return self.in_turn(plan, work, state)[0]

    def add(self, gpu: int | None) -> Copy:
        copy = self.copies[gpu] = self.code.copy()
        return copy

    def in_turn(
        self, plan: Plan, work: Callable[[Copy], Any], state: Any = None
    ) -> tuple[str, Any]:
        """Does `work` after all earlier work. Returns why not, and else what it returned."""
        with self.lock:
            if plan.gpu is None:
                return "", work(self.copies.get(None) or self.add(None))
            if torch._C._cuda_getDevice() == plan.gpu:
                return self.on_gpu(plan.gpu, work, state)
            with torch.cuda.device(plan.gpu):
                return self.on_gpu(plan.gpu, work, state)

    def on_gpu(self, gpu: int, work: Callable[[Copy], Any], state: Any) -> tuple[str, Any]:
        code, copy = self.code, self.copies.get(gpu)
        handle = torch._C._cuda_getCurrentRawStream(gpu)
        captures = handle != 0 and torch.cuda.is_current_stream_capturing()
        if copy is None and self.copies and not code.can_copy:
            return "the kernel's state is on another GPU", None
        if captures and not code.follows_stream:
            return "a CUDA graph cannot hold a kernel that may use the default stream", None
        if copy and copy.is_captured and code.can_copy and not captures:
            code.captured.append(copy)
            copy = None
        copy = copy or self.add(gpu)
        if captures and copy.prepare and code.can_copy and state not in (None, copy.prepared):
            return "its weights were not prepared for this shape just before the capture", None
        copy.is_captured |= captures
        if code.follows_stream or handle == 0:
            self.follow(copy, handle, captures)
            return "", work(copy)

        callers, default = torch.cuda.current_stream(), torch.cuda.default_stream()
        default.wait_stream(callers)
        with torch.cuda.stream(default):
            result = work(copy)
        callers.wait_stream(default)
        for each in tree_leaves(result):
            if isinstance(each, torch.Tensor) and each.is_cuda:
                each.record_stream(callers)
        return "", result

    @staticmethod
    def follow(copy: Copy, handle: int, captures: bool) -> None:
        """Makes the current stream wait for the copy's latest call."""
        if copy.stream is not None and copy.handle == handle:
            return
        stream = torch.cuda.current_stream()
        # Nothing inside a capture can wait for what is outside it, nor the other way round.
        if copy.stream is not None and is_capturing(copy.stream) == captures:
            stream.wait_stream(copy.stream)
        copy.stream, copy.handle = stream, handle
