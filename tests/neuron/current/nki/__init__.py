import dataclasses
import os
from collections.abc import Callable
from pathlib import Path

import nki_stand_in

ARTIFACTS = os.environ.get("NKI_ARTIFACTS_DIR")
#: A test adds this file for a release that opens the device before it compiles.
OPENS_FIRST = Path(__file__).with_name("opens-first").exists()


@dataclasses.dataclass
class Kernel:
    func: Callable
    lnc: int = 1

    def __getitem__(self, lnc):
        return Kernel(self.func, lnc)

    def compile_in(self, folder, arguments):
        flags = os.environ.get("NEURON_CC_FLAGS", "")
        nki_stand_in.compile_to(f"{folder}/kernel.neff", self.func, arguments, self.lnc, flags)

    def __call__(self, *arguments):
        if not OPENS_FIRST:
            self.compile_in(ARTIFACTS, arguments)
        nki_stand_in.fail_to_run()


def jit(function):
    return Kernel(function)


def simulate(kernel):
    return lambda *arguments: nki_stand_in.simulate(kernel.func, arguments)
