"""For KernelBench's level 1 task 12: a diagonal matrix times another scales its rows."""

import torch
import triton
import triton.language as tl

BLOCK = 1024  # knob: 1024 2048 4096
WARPS = 4  # knob: 4 8


@triton.jit
def scale_rows(
    a: tl.tensor, b: tl.tensor, out: tl.tensor, columns: tl.constexpr, block: tl.constexpr
) -> None:
    first = tl.program_id(0) * block
    at = first + tl.arange(0, block)
    tl.store(out + at, tl.load(a + first // columns) * tl.load(b + at))


def run(a: torch.Tensor, b: torch.Tensor, out: torch.Tensor) -> None:
    scale_rows[(b.numel() // BLOCK,)](a, b, out, b.shape[1], BLOCK, num_warps=WARPS)
