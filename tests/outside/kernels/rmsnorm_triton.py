import triton
import triton.language as tl


@triton.jit
def normalize_rows(x, weight, y):
    columns = tl.arange(0, 512)
    places = tl.program_id(0) * 512 + columns
    values = tl.load(x + places).to(tl.float32)
    scale = tl.rsqrt(tl.sum(values * values) / 512 + 1e-5)
    tl.store(y + places, values * scale * tl.load(weight + columns).to(tl.float32))


def run(hidden_states, weight, output):
    normalize_rows[(len(output),)](hidden_states, weight, output)
