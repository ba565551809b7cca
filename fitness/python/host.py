"""The Python side of a runner or a build.

host.py serve TARGET      answers a judge
host.py build TARGET      checks the kernel in this folder, and compiles its Triton
host.py fork-server ...   warms up for one of those, then forks a child for each that is needed
"""

import ctypes
import os
import sys
import tempfile
from pathlib import Path

from cultivar_adapter import dry_run, preload, serving


def use_scratch_folder() -> None:
    """Keeps every temporary file and cache in this process's own folder, which goes with it."""
    # A fork's warden sets these behind Python's back.
    getenv = ctypes.CDLL(None).getenv
    getenv.restype = ctypes.c_char_p
    for name in (b"TMPDIR", b"HOME"):
        os.environb[name] = getenv(name)
    # Bubblewrap hides the fork server's folder, and has a /tmp of its own instead.
    if not Path(os.environ["TMPDIR"]).is_dir():
        os.environ["TMPDIR"] = "/tmp"
    os.environ["TRITON_HOME"] = os.environ["HOME"]
    os.environ.pop("TORCHINDUCTOR_CACHE_DIR", None)
    tempfile.tempdir = None


def main(arguments: list[str]) -> int:
    runner = ctypes.CDLL(str(Path(__file__).with_name("libcultivar-runner.so")))
    if arguments[0] == "fork-server":
        preload.warm_up(role=arguments[1], target=arguments[2])
        sys.dont_write_bytecode = True
        runner.cultivar_run_fork_server.restype = ctypes.c_char_p
        arguments = runner.cultivar_run_fork_server().decode().splitlines()
    elif arguments[1] == "cuda":  # Under a sanitizer or a profiler, which is started early.
        preload.import_triton()
        preload.fill_triton_memos()
    role, target = arguments
    use_scratch_folder()
    return dry_run.build(target) if role == "build" else serving.serve(runner, target)


if __name__ == "__main__":
    code = main(sys.argv[1:])
    sys.stdout.flush()
    os._exit(code)  # None of a candidate's exit handlers run.
