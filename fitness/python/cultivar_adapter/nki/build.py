"""One kernel's build: the simulator, which is quick to refuse, and then the compiler."""

import ast
import importlib.util
import inspect
import json
import os
import shutil
import signal
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cultivar_adapter.nki.arrays import Json, arguments_for, elements_of, fault_in
from cultivar_adapter.nki.dialects import DIALECTS, Current, Target

SOURCES = Path("sources").absolute()
COMPLAINT = Path("complaint").absolute()
LOG = Path("log").absolute()

#: For all workloads. Most mistakes show in a kernel's first tile, and the device checks the rest.
SECONDS_TO_SIMULATE = 15.0
MOST_LOG_LINES = 12


class Refusal(Exception):
    """Says what is wrong with the kernel."""


def explain(error: BaseException) -> str:
    if isinstance(error, Refusal):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if frame.filename.startswith(str(SOURCES))]
    where = f" (line {own[-1].lineno} of {own[-1].filename}: {own[-1].line})" if own else ""
    return f"{type(error).__name__}: {error}{where}"


def logged_errors() -> str:
    """The compiler is another program, whose exception says little."""
    lines = LOG.read_text(errors="replace").splitlines()
    return "\n".join([line for line in lines if "error" in line.lower()][-MOST_LOG_LINES:])


def apart(step: Callable[[], None], seconds: float = 0) -> str | None:
    """Why the step failed, in a process of its own. Running out of `seconds` is no failure."""
    COMPLAINT.unlink(missing_ok=True)
    if (child := os.fork()) == 0:
        with LOG.open("wb") as log:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
        signal.setitimer(signal.ITIMER_REAL, seconds)
        try:
            step()
            os._exit(0)
        except BaseException as error:
            COMPLAINT.write_text(explain(error), errors="replace")
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if code == 0 or (seconds and code == -signal.SIGALRM):
        return None
    said = COMPLAINT.read_text() if COMPLAINT.exists() else f"its process ended with status {code}"
    return f"{said}\n{logged_errors()}"


def check_dialect(name: str) -> None:
    """Mixing the two fails in ways that do not say so."""
    wanted = DIALECTS[name].package
    other = "neuronxcc" if name == "current" else "nki"
    for file in sorted(SOURCES.rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_bytes(), file.name)):
            modules = [each.name for each in node.names] if isinstance(node, ast.Import) else []
            if isinstance(node, ast.ImportFrom):
                modules = [node.module or ""]
            for module in (each for each in modules if each.split(".")[0] == other):
                raise Refusal(
                    f"{file.name} imports `{module}`, and this task's kernels are in NKI's {name} "
                    f"dialect (`nki_dialect` in cultivar.yaml); use `{wanted}` alone"
                )


class Job:
    """One workload's part of a build."""

    def __init__(self, task: Json, index: int, target: Target, signature: str) -> None:
        self.task = task
        self.index = index
        self.workload: Json = task["workloads"][index]
        self.target = target
        self.signature = signature
        self.folder = Path(f"workload-{index}").absolute()

    def label(self) -> str:
        axes = zip(self.task["axes"], self.workload["axes"], strict=True)
        values = [f"{axis['name']}={value}" for axis, value in axes if "variable" in axis]
        return ", ".join(values) or str(self.workload["id"])

    def dialect(self, step: str) -> Current:
        (self.folder / step).mkdir(parents=True)
        os.chdir(self.folder / step)
        return DIALECTS[self.task["nki_dialect"]](self.target, self.folder / step / "artifacts")

    def entry(self, arguments: list[Any]) -> tuple[Any, list[str]]:
        """The kernel, and its names for the inputs, which its NEFF will use."""
        sys.path.insert(0, str(SOURCES))
        spec = importlib.util.spec_from_file_location("cultivar_kernel", SOURCES / "kernel.py")
        assert spec is not None and spec.loader is not None
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        if hasattr(module, "variant_for"):  # A splice.
            module = module.variant_for(arguments)
        try:
            kernel = module.run
            if inspect.isfunction(kernel) and not hasattr(kernel, "__wrapped__"):
                raise TypeError("it has no @nki.jit")
            bound = inspect.signature(getattr(kernel, "func", kernel)).bind(*arguments)
        except (AttributeError, TypeError) as error:
            wanted = " ".join(self.signature.split())
            raise Refusal(
                f"kernel.py must have `{wanted}`, and return the outputs: {error}"
            ) from None
        return kernel, list(bound.arguments)

    def simulate(self) -> None:
        dialect = self.dialect("simulation")
        arguments = arguments_for(self.task, self.workload, drawn=True)
        kernel, _ = self.entry(arguments)
        try:
            returned = dialect.simulate(kernel, arguments)
        except (NotImplementedError, MemoryError):
            return  # The simulator's own limits.
        if fault := fault_in(returned, self.task, self.workload):
            raise Refusal(fault)

    def compile(self) -> None:
        dialect = self.dialect("compilation")
        arguments = arguments_for(self.task, self.workload, drawn=False)
        kernel, parameters = self.entry(arguments)
        try:
            dialect.compile(kernel, arguments)
        except Exception:
            if dialect.neff() is None:
                raise
        if (neff := dialect.neff()) is None:
            raise Refusal("no NEFF came of it; `run` itself must be the @nki.jit function")
        shutil.copyfile(neff, self.folder.with_name(f"{self.index}.neff"))
        (self.folder / "parameters").write_text(" ".join(parameters))


def complaint_about(jobs: list[Job], dialect: str, simulates: bool) -> str | None:
    try:
        check_dialect(dialect)
    except (Refusal, SyntaxError, ValueError) as error:
        return explain(error)
    deadline = time.monotonic() + (SECONDS_TO_SIMULATE if simulates else 0)
    for job in jobs:
        left = deadline - time.monotonic()
        if left > 0 and (failure := apart(job.simulate, left)):
            return f"in NKI's simulator, on {job.label()}: {failure}"
    for job in jobs:
        if failure := apart(job.compile):
            return f"in NKI's compiler, on {job.label()}: {failure}"
    return None


def build(target: Target, signature: str, simulates: bool) -> int:
    task = json.loads(Path("task.json").read_text())
    jobs = [Job(task, i, target, signature) for i in range(len(task["workloads"]))]
    smallest_first = sorted(jobs, key=lambda job: elements_of(job.workload))
    if complaint := complaint_about(smallest_first, task["nki_dialect"], simulates):
        COMPLAINT.write_text(complaint.replace(f"{SOURCES}/", ""))
        return 1
    Path("built").write_text("\n".join((job.folder / "parameters").read_text() for job in jobs))
    return 0
