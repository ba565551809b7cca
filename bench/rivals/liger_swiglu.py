"""packed-swiglu by Liger Kernel's form for packed rows, which needs no copy of either half."""

from liger_kernel.ops.swiglu import swiglu_fused_gate_up_forward
from torch import Tensor


def run(x: Tensor, y: Tensor) -> Tensor:
    _, product = swiglu_fused_gate_up_forward(x)
    return product
