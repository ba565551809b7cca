"""Describes problems whose shapes only their own Python knows.

describe.py BENCHMARK FOLDER...

Each folder holds a problem's files, its code as reference.py, and gets a described.json.
"""

import contextlib
import importlib
import json
import os
import signal
import sys
import traceback
from pathlib import Path
from typing import Any

from cultivar_reader.tracing import Refusal

SECONDS_FOR_EACH = 240


def cause_of(error: BaseException) -> str:
    text = f"{type(error).__name__}: {error}".splitlines()[0]
    if isinstance(error, SyntaxError):
        return f"line {error.lineno}: {error.msg}; fix its Python"
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if Path(frame.filename).name == "reference.py"]
    where = f"line {own[-1].lineno}: " if own else ""
    if isinstance(error, Refusal):
        return str(error) if str(error).startswith("line ") else f"{where}{error}"
    if isinstance(error, OSError):
        return (
            f"{where}{text}; it runs with no network, so download what it needs first, and list "
            "that folder in worker.readable"
        )
    if isinstance(error, ImportError):
        return f"{where}{text}; install that for the Python that worker.python names"
    return f"{where}{text}; check that it runs with this PyTorch, and with no GPU"


def describe(reader: Any, folder: Path) -> None:
    os.chdir(folder)
    sys.path.insert(0, str(folder))
    signal.alarm(SECONDS_FOR_EACH)
    try:
        described = json.dumps(reader.describe(), allow_nan=False)
    except BaseException as error:
        described = json.dumps({"refusal": cause_of(error)})
    # The script may be ended at any moment.
    (folder / "describing").write_text(described)
    (folder / "describing").rename(folder / "described.json")


def main(benchmark: str, *folders: str) -> None:
    reader = importlib.import_module(f"cultivar_reader.{benchmark}")
    for started, folder in enumerate(folders):
        if started >= len(os.sched_getaffinity(0)):
            os.wait()
        # A process for each, so that no problem's imports or crash can reach another.
        if os.fork() == 0:
            describe(reader, Path(folder))
            os._exit(0)
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
