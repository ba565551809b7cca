"""How each of NKI's two dialects simulates and compiles.

NKI reads its environment when it is imported, so each of these steps needs a process of its own.
"""

import importlib
import importlib.metadata
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

#: A failure that has one of these came after compiling, from the lack of a device.
RUNTIME_MARKS = ("nrt_init", "NrtError", "libnrt", "NRT_")


@dataclass(frozen=True)
class Target:
    chip: str
    cores: int
    flags: list[str]


class Current:
    package = "nki"
    distributions: tuple[str, ...] = ("nki", "neuronx-cc")
    simulator = "simulate"

    def __init__(self, target: Target, artifacts: Path) -> None:
        self.target = target
        self.artifacts = artifacts
        # With no chip in sight, the simulator would take the newest, whose limits are looser.
        os.environ["NEURON_PLATFORM_TARGET_OVERRIDE"] = target.chip
        os.environ["NEURON_LOGICAL_NC_CONFIG"] = str(target.cores)
        os.environ["NEURON_CC_FLAGS"] = " ".join(target.flags)
        os.environ["NKI_ARTIFACTS_DIR"] = str(artifacts)

    @property
    def nki(self) -> Any:
        return importlib.import_module(self.package)

    def launchable(self, kernel: Any) -> Any:
        return kernel[self.target.cores] if self.target.cores > 1 else kernel

    def simulate(self, kernel: Any, arguments: list[Any]) -> Any:
        return self.nki.simulate(self.launchable(kernel))(*arguments)

    def compile(self, kernel: Any, arguments: list[Any]) -> None:
        """Leaves a NEFF among the artifacts. It may then raise, on trying to run that."""
        try:
            self.launchable(kernel)(*arguments)
        except Exception as error:
            if self.neff() or not wants_device(error):
                raise
            # This release opens the device first. Its frameworks compile through this class.
            compiler = importlib.import_module("nki.framework.compiled").CompileKernel
            compiler(
                func=kernel.func,
                lnc=self.target.cores,
                artifacts_dir=str(self.artifacts / "alone"),
                _enable_simulation=True,
            )(*arguments)

    def neff(self) -> Path | None:
        return min(self.artifacts.rglob("*.neff"), default=None)


class Legacy(Current):
    package = "neuronxcc.nki"
    distributions = ("neuronx-cc",)
    simulator = "simulate_kernel"

    def __init__(self, target: Target, artifacts: Path) -> None:
        super().__init__(target, artifacts)
        os.environ["NEURON_CC_FLAGS"] = "--auto-cast=none"

    def simulate(self, kernel: Any, arguments: list[Any]) -> Any:
        return self.nki.simulate_kernel(kernel, *arguments)

    def compile(self, kernel: Any, arguments: list[Any]) -> None:
        self.artifacts.mkdir()
        self.nki.baremetal(
            kernel,
            save_neff_name=str(self.artifacts / "kernel.neff"),
            additional_compile_opt=" ".join([*self.target.flags, "--logical-nc-config=1"]),
        )(*arguments)


DIALECTS = {"current": Current, "legacy": Legacy}


def wants_device(error: BaseException) -> bool:
    return any(mark in f"{type(error).__name__}: {error}" for mark in RUNTIME_MARKS)


def version_of(distribution: str) -> str:
    try:
        return f"{distribution} {importlib.metadata.version(distribution)}"
    except importlib.metadata.PackageNotFoundError:
        return f"{distribution} of no known version"


def probe() -> None:
    """A package of the right name proves nothing, since PyPI's are empty."""
    for name, dialect in DIALECTS.items():
        try:
            getattr(importlib.import_module(dialect.package), dialect.simulator)
            print(f"has {name}: {', '.join(map(version_of, dialect.distributions))}")
        except Exception as error:
            print(f"{dialect.package}: {error}.")
