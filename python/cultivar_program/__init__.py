"""Starts the program that the wheel carries. It is apart from `cultivar`, which imports PyTorch."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    program = Path(__file__).parent / "bundle/bin/cultivar"
    # So that tasks run on this environment's PyTorch, even if it has not been activated.
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(program, ["cultivar", *sys.argv[1:]])
