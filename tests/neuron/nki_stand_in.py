"""A stand-in for NKI: a few float32 instructions on tensors of two axes.

Simulating runs them in NumPy. Compiling lists them for libnrt.c. As with the real thing, only the
compiler knows how much fits in SBUF, and a kernel that is compiled is then run, which fails.
"""

import inspect
import os
from pathlib import Path

import numpy as np

COPY, ADD, MULTIPLY, RSQRT, SUM, FILL, HANG = range(7)
INPUT, OUTPUT, SCRATCH = range(3)
PARTITION_BYTES = {"trn1": 192 << 10, "trn2": 224 << 10, "trn3": 256 << 10}

buffers = []
instructions = []


class NrtError(RuntimeError):
    pass


class Tensor:
    def __init__(self, values, buffer, number=None):
        self.values, self.buffer, self.shape, self.dtype = (
            values,
            buffer,
            values.shape,
            values.dtype,
        )
        self.number = len(buffers) if number is None else number
        if number is None:
            buffers.append(self)

    def __getitem__(self, index):
        for part, size in zip(index, self.shape, strict=True):
            if (part.stop or 0) > size:
                raise IndexError(f"out-of-bound access: {part.stop} on an axis of {size}")
        return Tensor(self.values[index], self.buffer, self.number)

    def __setitem__(self, _, value):
        emit(COPY, self, value)

    def view(self, shape):
        offset = self.values.ctypes.data - buffers[self.number].values.ctypes.data
        steps = np.broadcast_to(self.values, shape).strides
        return self.number, offset // 4, steps[0] // 4, steps[1] // 4


def ndarray(shape, dtype, buffer="sbuf"):
    if buffer != "shared_hbm" and (len(shape) < 2 or shape[0] > 128):
        raise ValueError(f"a tile of shape {shape} does not fit the partition dimension of 128")
    return Tensor(np.full(shape, np.nan, dtype), buffer)


def operand(value):
    if isinstance(value, Tensor):
        return value
    constant = Tensor(np.full((1, 1), value, np.float32), "sbuf")
    instructions.append((FILL, 1, 1, float(value), *constant.view((1, 1)) * 3))
    return constant


def emit(code, to, a, b=None):
    a = operand(a)
    b = a if b is None else operand(b)
    shape = a.shape if code == SUM else to.shape
    instructions.append((code, *shape, 0, *to.view(shape), *a.view(shape), *b.view(shape)))
    x, y = a.values, b.values
    with np.errstate(all="ignore"):
        to.values[...] = {
            COPY: lambda: x,
            ADD: lambda: x + y,
            MULTIPLY: lambda: x * y,
            RSQRT: lambda: 1 / np.sqrt(x),
            SUM: lambda: x.sum(axis=1, keepdims=True),
            HANG: lambda: x,
        }[code]()
    return to


def like(tile):
    return ndarray(tile.shape, tile.dtype)


def trace(function, arguments):
    """The tensors that it returns, and each input's name by its buffer."""
    buffers.clear()
    instructions.clear()
    given = inspect.signature(function).bind(*arguments).arguments
    for name, value in given.items():
        if isinstance(value, np.ndarray):
            given[name] = Tensor(value.copy(), "hbm")
    returned = function(**given)
    names = {each.number: name for name, each in given.items() if isinstance(each, Tensor)}
    return returned, names


def simulate(function, arguments):
    returned, _ = trace(function, arguments)
    if isinstance(returned, tuple):
        return tuple(each.values for each in returned)
    return returned and returned.values


def compile_to(neff, function, arguments, cores, flags):
    returned, inputs = trace(function, arguments)
    room = PARTITION_BYTES[os.environ["NEURON_PLATFORM_TARGET_OVERRIDE"]]
    unknown = [flag for flag in flags.split() if not flag.startswith("--")]
    if unknown or any(each.buffer == "sbuf" and each.values[0].nbytes > room for each in buffers):
        print(f"[ERROR] {'unknown flag ' + unknown[0] if unknown else 'SBUF is full'}", flush=True)
        raise RuntimeError("neuronx-cc failed with status 70")
    outputs = [each.number for each in (returned if isinstance(returned, tuple) else [returned])]
    lines = [("NEFF", cores, len(buffers), len(instructions))]
    for i, each in enumerate(buffers):
        role = (inputs[i], INPUT) if i in inputs else ("tile", SCRATCH)
        role = (f"output_{outputs.index(i)}", OUTPUT) if i in outputs else role
        lines.append((*role, each.values.nbytes))
    Path(neff).parent.mkdir(parents=True, exist_ok=True)
    Path(neff).write_text("\n".join(" ".join(map(str, line)) for line in lines + instructions))


def fail_to_run():
    raise NrtError("NRT Error NRT_FAILURE(1): Failed to initialize NRT runtime")
