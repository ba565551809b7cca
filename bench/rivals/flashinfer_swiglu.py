"""packed-swiglu by FlashInfer."""

import flashinfer
from torch import Tensor


def run(x: Tensor, y: Tensor) -> None:
    flashinfer.silu_and_mul(x, out=y)
