# The search starts here, and tries the listed values of each marked constant.
import nki
import nki.isa as nisa
import nki.language as nl

WIDTH = 512  # knob: 256 512 1024 2048 4096


@nki.jit
def run(alpha: float, x: nl.ndarray, y: nl.ndarray) -> nl.ndarray:
    rows, n = x.shape
    out = nl.ndarray((rows, n), dtype=x.dtype, buffer=nl.shared_hbm)
    for first in range(0, n, WIDTH):
        width = min(WIDTH, n - first)
        a = nl.ndarray((rows, width), dtype=x.dtype, buffer=nl.sbuf)
        b = nl.ndarray((rows, width), dtype=x.dtype, buffer=nl.sbuf)
        nisa.dma_copy(dst=a, src=x[0:rows, first : first + width])
        nisa.dma_copy(dst=b, src=y[0:rows, first : first + width])
        nisa.scalar_tensor_tensor(
            dst=a, data=a, op0=nl.multiply, operand0=alpha, op1=nl.add, operand1=b
        )
        nisa.dma_copy(dst=out[0:rows, first : first + width], src=a)
    return out
