"""For GPU MODE's vectoradd_v2."""

import torch
import triton
import triton.language as tl

BLOCK = 1024  # knob: 1024 2048 4096
WARPS = 4  # knob: 4 8


@triton.jit
def add(a: tl.tensor, b: tl.tensor, out: tl.tensor, count: int, block: tl.constexpr) -> None:
    at = tl.program_id(0) * block + tl.arange(0, block)
    inside = at < count
    tl.store(out + at, tl.load(a + at, inside) + tl.load(b + at, inside), inside)


def run(a: torch.Tensor, b: torch.Tensor, output: torch.Tensor) -> None:
    add[(triton.cdiv(a.numel(), BLOCK),)](a, b, output, a.numel(), BLOCK, num_warps=WARPS)
