"""Calls a `torch` export for the judge, in each of the ways that a program may."""

from typing import Any

import torch

CPU_ALIGNMENT = 64


def barely_aligned(value: Any) -> Any:
    """On the CPU an export takes tensors as PyTorch aligns them, less well than the judge."""
    if not torch.is_tensor(value) or not value.is_cpu or not value.is_contiguous():
        return value
    room = torch.empty(value.nbytes + 2 * CPU_ALIGNMENT, dtype=torch.uint8)
    start = (CPU_ALIGNMENT - room.data_ptr()) % (2 * CPU_ALIGNMENT)
    room = room[start : start + value.nbytes].copy_(value.view(-1).view(torch.uint8))
    return room.view(value.dtype).view(value.shape)


class Caller:
    def __init__(self, export: Any) -> None:
        self.export = export
        self.tested = export.Layer._operator.tested
        self.layer: Any = None
        self.seen: set[Any] = set()

    def others(self, inputs: Any) -> list[Any]:
        return [each for i, each in enumerate(inputs) if i not in self.tested.constants]

    def prepare(self, *arguments: Any) -> None:
        self.layer = None
        if not self.export.Layer._operator.code.prepares:
            return
        inputs = arguments[: len(self.tested.inputs)]
        # The judge moves its tensors between calls.
        weights = [inputs[i] for i in self.tested.constants]
        self.layer = self.export.Layer(*(self.export.laid_out(w, w.stride()) for w in weights))
        self.layer.prepare(*self.others(inputs))

    def run(self, *inputs: Any) -> Any:
        shapes = tuple(inputs[i].shape for i in self.tested.tensors)
        if shapes not in self.seen:
            self.seen.add(shapes)
            return self.export.op(*map(barely_aligned, inputs))
        return self.layer(*self.others(inputs)) if self.layer else self.export.op(*inputs)
