"""Runs built kernels on stored cases, in a process that they are free to end.

    probe.py TARGET CASES LIBRARY...

It prints `ready`, and then a line for each library that it gets through. That is `strays` if the
kernel wrote outside its output, and otherwise `done`, with the outputs pickled in LIBRARY.outputs.
"""

import ctypes
import pickle
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

SECONDS_FOR_A_LIBRARY = 10
ALIGNMENT = 256


class Host:
    def __init__(self, size: int) -> None:
        self.buffer = ctypes.create_string_buffer(size + ALIGNMENT)
        self.address = -(-ctypes.addressof(self.buffer) // ALIGNMENT) * ALIGNMENT

    def call(self, run: Callable[..., Any], arguments: list[Any], memory: bytes) -> bytes:
        """Returns the memory as the kernel leaves it."""
        ctypes.memmove(self.address, memory, len(memory))
        run(*arguments)
        return ctypes.string_at(self.address, len(memory))


class Gpu:
    def __init__(self, size: int) -> None:
        self.driver = ctypes.CDLL("libcuda.so.1")
        device, context, self.memory = ctypes.c_int(), ctypes.c_void_p(), ctypes.c_uint64()
        self.ask("cuInit", 0)
        self.ask("cuDeviceGet", ctypes.byref(device), 0)
        # The runtime in each library takes this same context.
        self.ask("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
        self.ask("cuCtxSetCurrent", context)
        self.ask("cuMemAlloc_v2", ctypes.byref(self.memory), ctypes.c_size_t(size))
        self.address = self.memory.value

    def ask(self, function: str, *arguments: Any) -> None:
        if code := getattr(self.driver, function)(*arguments):
            raise SystemExit(f"{function} failed with CUDA error {code}")

    def call(self, run: Callable[..., Any], arguments: list[Any], memory: bytes) -> bytes:
        size = ctypes.c_size_t(len(memory))
        self.ask("cuMemcpyHtoD_v2", self.memory, memory, size)
        run(*arguments, ctypes.c_void_p())  # On the default stream.
        self.ask("cuCtxSynchronize")
        after = ctypes.create_string_buffer(len(memory))
        self.ask("cuMemcpyDtoH_v2", after, self.memory, size)
        return after.raw


def outputs_of(library: str, device: Host | Gpu, calls: list[Any]) -> list[bytes] | None:
    run = ctypes.CDLL(library).run
    types: dict[str, Callable[[Any], Any]] = {
        "offset": lambda offset: ctypes.c_void_p(device.address + offset),
        "float": ctypes.c_float,
        "axis": ctypes.c_int64,
    }
    outputs = []
    for memory, arguments, start, end in calls:
        after = device.call(run, [types[kind](value) for kind, value in arguments], memory)
        if after[:start] != memory[:start] or after[end:] != memory[end:]:
            return None
        outputs.append(after[start:end])
    return outputs


def main() -> None:
    target, cases, *libraries = sys.argv[1:]
    calls = pickle.loads(Path(cases).read_bytes())
    size = max(len(call[0]) for call in calls)
    device = Gpu(size) if target == "cuda" else Host(size)
    print("ready", flush=True)
    for library in libraries:
        signal.alarm(SECONDS_FOR_A_LIBRARY)
        if outputs := outputs_of(library, device, calls):
            Path(f"{library}.outputs").write_bytes(pickle.dumps(outputs))
        print("done" if outputs else "strays", flush=True)


if __name__ == "__main__":
    main()
