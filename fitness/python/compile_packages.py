"""Makes bytecode of the packages that a runner imports, on every core.

compile_packages.py MARK      makes the file MARK when it is done
"""

import compileall
import importlib.util
import os
import re
import sys
from pathlib import Path

PACKAGES = ("torch", "sympy", "triton", "mpmath", "numpy")

if __name__ == "__main__":
    for name in PACKAGES:
        spec = importlib.util.find_spec(name)
        for folder in (spec and spec.submodule_search_locations) or ():
            tests = re.compile(re.escape(folder) + r".*/(tests|testing/_internal)/")
            compileall.compile_dir(folder, rx=tests, quiet=2, workers=len(os.sched_getaffinity(0)))
    Path(sys.argv[1]).touch()
