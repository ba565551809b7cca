"""A layer's usual call: like its last, but for the addresses of what is not a weight."""

from typing import Any

import torch

from cultivar_export.loading import NativeEntry
from cultivar_export.sites import Copy, Site
from cultivar_export.tested import Inputs, Plan


class Repeat:
    """It holds the native arguments of a call that has been made, and so has little to work out."""

    def __init__(
        self, site: Site, copy: Copy, plan: Plan, inputs: Inputs, outputs: list[Any]
    ) -> None:
        assert isinstance(copy.run, NativeEntry)
        self.lock, self.copy, self.entry, self.plan = site.lock, copy, copy.run, plan
        # A kernel with nothing to prepare has one copy for all its layers.
        self.state, self.handle = copy.prepared if copy.prepare else None, copy.handle
        self.values = copy.run.values(plan, inputs, outputs, copy.handle)
        tested = copy.tested
        others = [i for i in range(len(inputs)) if i not in tested.constants]
        self.tensors = [(i, others.index(i)) for i in others if i in tested.tensors]
        self.scalars = [(i, others.index(i)) for i in tested.scalars]
        self.outputs = [(i, *form) for i, form in enumerate(plan.outputs, len(inputs))]
        self.alignment = tested.alignment

    def call(self, others: Inputs) -> list[Any]:
        """The outputs, or none if the call is not a repeat after all."""
        values, copy, plan = self.values.copy(), self.copy, self.plan
        for i, j in self.tensors:
            values[i] = address = others[j].data_ptr()
            if address % self.alignment:
                return []
        for i, j in self.scalars:
            if self.state is not None and values[i] != others[j]:
                return []
            values[i] = others[j]
        outputs = []
        for i, shape, dtype in self.outputs:
            outputs.append(output := torch.empty(size=shape, dtype=dtype, device=plan.device))
            values[i] = output.data_ptr()
        with self.lock:
            if self.state is not None and copy.prepared != self.state:
                return []
            if plan.gpu is not None and not self.is_on_same_stream(plan.gpu):
                return []
            if error := self.entry.function(*values):
                raise self.entry.failure(error)
        return outputs

    def is_on_same_stream(self, gpu: int) -> bool:
        handle = torch._C._cuda_getCurrentRawStream(gpu)
        return (
            handle == self.handle == self.copy.handle
            and torch._C._cuda_getDevice() == gpu
            and not self.copy.is_captured
            and (handle == 0 or not torch.cuda.is_current_stream_capturing())
        )


def repeat_of(
    site: Site, plan: Plan, inputs: Inputs, outputs: list[Any], state: Any
) -> Repeat | None:
    """None unless the call that was just made gave a native kernel the tensors as they are."""
    tested = site.code.tested
    if not site.code.is_native or plan.unlike or tested.overwrites:
        return None
    if any(inputs[i].data_ptr() % tested.alignment for i in tested.constants):
        return None
    with site.lock:
        copy = site.copies[plan.gpu]
        return Repeat(site, copy, plan, inputs, outputs) if copy.prepared == state else None
