"""A tile of rows stays in SBUF between its sum of squares and its scaling."""

import nki
import nki.isa as nisa
import nki.language as nl

ROWS = 64  # knob: 32 64 128
WIDTH = 512  # knob: 256 512 1024
SCALE_ON_VECTOR = 1  # knob: 0 1


@nki.jit
def run(x: nl.ndarray, eps: float) -> nl.ndarray:
    rows, cols = x.shape
    y = nl.ndarray((rows, cols), dtype=x.dtype, buffer=nl.shared_hbm)
    pieces = (cols + WIDTH - 1) // WIDTH
    for top in range(0, rows, ROWS):
        height = min(ROWS, rows - top)
        tile = nl.ndarray((height, cols), dtype=x.dtype, buffer=nl.sbuf)
        sums = nl.ndarray((height, pieces), dtype=nl.float32, buffer=nl.sbuf)
        for piece in range(pieces):
            left = piece * WIDTH
            right = min(left + WIDTH, cols)
            squares = nl.ndarray((height, right - left), dtype=nl.float32, buffer=nl.sbuf)
            nisa.dma_copy(dst=tile[:, left:right], src=x[top : top + height, left:right])
            nisa.activation(dst=squares, op=nl.square, data=tile[:, left:right])
            nisa.tensor_reduce(dst=sums[:, piece : piece + 1], op=nl.add, data=squares, axis=1)

        scale = nl.ndarray((height, 1), dtype=nl.float32, buffer=nl.sbuf)
        nisa.tensor_reduce(dst=scale, op=nl.add, data=sums, axis=1)
        nisa.tensor_scalar(
            dst=scale, data=scale, op0=nl.multiply, operand0=1.0 / cols, op1=nl.add, operand1=eps
        )
        nisa.activation(dst=scale, op=nl.rsqrt, data=scale)

        for piece in range(pieces):
            left = piece * WIDTH
            right = min(left + WIDTH, cols)
            part = tile[:, left:right]
            scaled = nl.ndarray((height, right - left), dtype=x.dtype, buffer=nl.sbuf)
            if SCALE_ON_VECTOR == 1:
                nisa.tensor_scalar(dst=scaled, data=part, op0=nl.multiply, operand0=scale)
            else:
                nisa.activation(dst=scaled, op=nl.copy, data=part, scale=scale)
            nisa.dma_copy(dst=y[top : top + height, left:right], src=scaled)
    return y
