"""A program that uses a `ModelNew` for 7_Norm_Linear.py. It is loaded as KernelBench loads it."""

import copy
import runpy
import sys
from pathlib import Path

import torch
from marks import DEVICE

Model = runpy.run_path("tests/problems/level1/7_Norm_Linear.py")["Model"]
exec(Path(sys.argv[1]).read_text(), exported := {})


def check(new, old, rows=32, is_kernel=True):
    inputs = (
        torch.rand(rows, new.gain.numel(), device=DEVICE),
        torch.arange(new.gain.numel(), device=DEVICE),
        0.5,
    )
    difference = new(*inputs) - old(*inputs)
    assert (difference - int(is_kernel)).abs().max() < 0.01, difference


def pair(width):
    new, old = exported["ModelNew"](width).to(DEVICE), Model(width).to(DEVICE)
    new.load_state_dict(old.state_dict())
    return new, old


for is_inference in False, True:
    with torch.inference_mode(is_inference):
        (new, old), (second, other) = pair(16), pair(16)
        check(new, old)
        check(second, other)
        check(new, old, rows=9, is_kernel=False)
        check(*pair(8), is_kernel=False)
        check(twin := copy.deepcopy(new), old)
        new.load_state_dict(other.state_dict())
        check(new, other)
        check(twin, old)
        twin.linear = other.linear
        old.linear = other.linear
        check(twin, old)
        check(*(each.eval() for each in pair(16)), is_kernel=False)

new, old = pair(16)
x, columns = torch.rand(32, 16, device=DEVICE), torch.arange(16, device=DEVICE)
for model in new, old:
    model(x, columns, 0.5)[0].sum().backward()
assert torch.allclose(new.linear.weight.grad, old.linear.weight.grad, atol=1e-3)
