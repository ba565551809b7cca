#!/usr/bin/env python3
"""Runs clang-tidy on every C++ file of a finished build, except those that passed as they are now.

A file's key covers its command, the checks and every file that Ninja saw it read, so one that is
passed over would give the same answer again.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PRELUDE = ROOT / "scripts/tidy_prelude.h"
TIDY = [
    "clang-tidy-19",
    "--quiet",
    "--extra-arg=-w",
    f"--extra-arg=-include{PRELUDE}",
]


@cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def files_read(build: Path) -> dict[Path, list[Path]]:
    """For each compiled source, everything that it included, itself first."""
    listing = subprocess.check_output(["ninja", "-C", build, "-t", "deps"], text=True)
    lists = (block.splitlines()[1:] for block in listing.split("\n\n"))
    paths = [[Path(os.path.normpath(build / line.strip())) for line in each] for each in lists]
    return {each[0]: each for each in paths if each}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("cache", type=Path)
    arguments = parser.parse_args()
    build, passed = arguments.build.resolve(), arguments.cache
    passed.mkdir(parents=True, exist_ok=True)

    version = subprocess.check_output([TIDY[0], "--version"], text=True)
    checks = [version, *TIDY, digest(ROOT / ".clang-tidy"), digest(PRELUDE)]
    inputs = files_read(build)
    stale = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        if source.suffix == ".cpp" and build not in source.parents:
            # Without the checkout's own path, so that every clone shares the cache.
            key = "\n".join([*checks, entry["command"], *map(digest, inputs[source])])
            mark = passed / hashlib.sha256(key.replace(str(ROOT), "").encode()).hexdigest()
            if not mark.exists():
                stale[source] = mark

    def tidy(source: Path) -> bool:
        command = [*TIDY, "-p", str(build), str(source)]
        ran = subprocess.run(command, capture_output=True, text=True, check=False)
        if ran.returncode == 0:
            stale[source].touch()
        else:
            print(ran.stdout or ran.stderr, flush=True)
        return ran.returncode == 0

    print(f"clang-tidy: {len(stale)} files to check", flush=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(tidy, stale))) else 1


if __name__ == "__main__":
    sys.exit(main())
