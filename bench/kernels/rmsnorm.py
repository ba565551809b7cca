"""For SOL-ExecBench's rmsnorm: one program for each row of 4096."""

import torch
import triton
import triton.language as tl

WARPS = 8  # knob: 2 4 8 16
REGISTERS = 128  # knob: 96 104 112 120 128 136 144 152 160 168 176 184 192 200 208 216
LOAD_POLICY = 0  # knob: 0 1 2
STORE_POLICY = 0  # knob: 0 1 2
# require: WARPS * REGISTERS <= 2048


@triton.jit
def normalise(
    x: tl.tensor, weight: tl.tensor, y: tl.tensor, load: tl.constexpr, store: tl.constexpr
) -> None:
    column = tl.arange(0, 4096)
    i = tl.program_id(0).to(tl.int64) * 4096 + column
    values = tl.load(x + i, eviction_policy=load).to(tl.float32)
    scale = tl.rsqrt(tl.sum(values * values) / 4096 + 1e-5)
    tl.store(y + i, values * scale * tl.load(weight + column), eviction_policy=store)


def run(x: torch.Tensor, weight: torch.Tensor, y: torch.Tensor) -> None:
    policies = ("", "evict_first", "evict_last")
    normalise[(len(x),)](
        x,
        weight,
        y,
        policies[LOAD_POLICY],
        policies[STORE_POLICY],
        num_warps=WARPS,
        maxnreg=REGISTERS,
    )
