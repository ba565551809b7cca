"""model-softmax by Liger Kernel."""

from liger_kernel.ops.softmax import LigerSoftmaxFunction
from torch import Tensor


def run(x: Tensor, y: Tensor) -> Tensor:
    return LigerSoftmaxFunction.apply(x)
