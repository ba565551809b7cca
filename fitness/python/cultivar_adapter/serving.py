"""The steps that a C++ runner asks Python for."""

import ctypes
import json
import sys

import torch

from cultivar_adapter.cheat_checks import Cheat
from cultivar_adapter.errors import explain
from cultivar_adapter.kernel import Kernel
from cultivar_adapter.reference import Reference
from cultivar_adapter.tensors import Json

Host = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.c_char_p)
FAILED, CHEATED = 1, 2


class Session:
    """The steps that need no program. All others go to the one that is loaded."""

    def __init__(self, device: torch.device, runner: ctypes.CDLL) -> None:
        runner.cultivar_deliver.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint64]
        self.runner = runner
        self.device = device
        self.program: Kernel | Reference | None = None

    def open(self) -> None:
        if self.device.type == "cuda":
            torch.empty(1, device=self.device)

    def load_kernel(self, descriptor: int) -> None:
        if isinstance(self.program, Kernel):
            self.program.unload()
        self.program = Kernel(descriptor, self.device, self.runner)

    def load_reference(self, request: Json) -> None:
        self.program = Reference(request["load_reference"], self.device)

    def release(self) -> None:
        if self.device.type == "cuda":
            torch.cuda.empty_cache()


def serve(runner: ctypes.CDLL, target: str) -> int:
    if target == "cuda" and torch.version.cuda is None:
        sys.exit(f"this PyTorch ({torch.__version__}) has no CUDA support")
    session = Session(torch.device(target), runner)

    def perform(name: bytes, payload: bytes) -> int:
        try:
            step = getattr(session, name.decode(), None) or getattr(session.program, name.decode())
            for line in (step(json.loads(payload)) if payload else step()) or ():
                runner.cultivar_answer(line.encode())
        except Cheat as cheat:
            runner.cultivar_answer(str(cheat).encode())
            return CHEATED
        except BaseException as error:  # None may unwind into C++, not even SystemExit.
            print(explain(error), file=sys.stderr, flush=True)
            return FAILED
        return 0

    return int(runner.cultivar_serve(Host(perform)))
