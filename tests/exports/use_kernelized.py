"""An `hf-kernels` export of the sample task, as the `forward` of another module."""

import gc
import importlib
import os
import sys
import types
import weakref

import torch
from marks import DEVICE, mark_of, numbers

sys.path.insert(0, f"{os.environ['OUT']}/build")
kernel = importlib.import_module(f"torch-{DEVICE}")


class Own(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.w, self.count = torch.nn.Parameter(numbers(4)), 16
        self.forward = types.MethodType(kernel.layers.Layer.forward, self)

    def forward(self, x):
        if x.dim() > 1:
            return x + 1
        return x[::2] * self.w.repeat(len(x))[: len(x) // 2]


first, second, x = Own(), Own(), numbers(32)
with torch.no_grad():
    marks = [mark_of(each(x), x, each.w) for each in (first, second, first)]
    assert marks == [1, 1, 1], "each module keeps its own weights prepared"
    first.w.add_(1)
    assert mark_of(first(x), x, first.w) == 2
    first.w.data.add_(1)
    kernel.refresh()
    assert mark_of(first(x), x, first.w) == 3
    for untested in numbers(70), x.double():
        assert mark_of(first(untested), untested, first.w) == 0
    compiled = torch.compile(first, fullgraph=True, backend="aot_eager")
    assert mark_of(compiled(x), x, first.w) > 0
    assert torch.equal(compiled(x.view(2, 16)), x.view(2, 16) + 1), "it runs its own forward"
    assert mark_of(compiled(longer := numbers(70)), longer, first.w) == 0

first(x).sum().backward()
assert torch.equal(first.w.grad, x[::2].view(4, 4).sum(0))

with torch.no_grad():
    assert mark_of(torch.compile(second, fullgraph=True, backend="eager")(x), x, second.w) > 0
torch.compiler.reset()
weight = weakref.ref(second.w)
del second
gc.collect()
assert weight() is None, "a module's weights go with it, also after a compiled call"

nested = torch.nn.ModuleDict({"up": torch.nn.ReLU(), "up_proj": torch.nn.Linear(1, 1)})
assert kernel._kernel.attribute_of(nested, "up_proj_weight") is nested.up_proj.weight

del first.count
try:
    first(x)
except AttributeError as error:
    assert "takes 'count' from its module, and Own has none" in str(error)
else:
    raise AssertionError("it ran with no count")
