"""One program for each row, which it reads twice: for its moments, then to normalise it."""

import torch
import triton
import triton.language as tl

BLOCK = 1024  # knob: 256 512 1024 2048 4096
WARPS = 4  # knob: 1 2 4 8 16
STAGES = 1  # knob: 1 2 3
# require: BLOCK >= 64 * WARPS


@triton.jit
def normalise(
    x: tl.tensor,
    gamma: tl.tensor,
    beta: tl.tensor,
    y: tl.tensor,
    cols: int,
    block: tl.constexpr,
    stages: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64) * cols
    sums = tl.zeros([block], tl.float32)
    squares = tl.zeros([block], tl.float32)
    for start in tl.range(0, cols, block, num_stages=stages):
        i = start + tl.arange(0, block)
        values = tl.load(x + row + i, i < cols, 0.0).to(tl.float32)
        sums += values
        squares += values * values
    mean = tl.sum(sums) / cols
    scale = tl.rsqrt(tl.maximum(tl.sum(squares) / cols - mean * mean, 0.0) + 1e-5)

    for start in tl.range(0, cols, block, num_stages=stages):
        i = start + tl.arange(0, block)
        centred = tl.load(x + row + i, i < cols).to(tl.float32) - mean
        result = centred * scale * tl.load(gamma + i, i < cols) + tl.load(beta + i, i < cols)
        tl.store(y + row + i, result, i < cols)


def run(x: torch.Tensor, gamma: torch.Tensor, beta: torch.Tensor, y: torch.Tensor) -> None:
    rows, cols = x.shape
    normalise[(rows,)](x, gamma, beta, y, cols, BLOCK, STAGES, num_warps=WARPS)
