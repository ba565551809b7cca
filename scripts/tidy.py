#!/usr/bin/env python3
"""Runs clang-tidy on every unit of a finished build, except those that passed as they are now.

A unit's key covers its command, the checks and every file that Ninja saw it read, so one that is
passed over would give the same answer again.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CHECKS = ROOT / ".clang-tidy"
PRELUDE = ROOT / "scripts/tidy_prelude.h"
TIDY = [
    "clang-tidy-19",
    "--quiet",
    f"--config-file={CHECKS}",
    "--extra-arg=-w",
    f"--extra-arg=-include{PRELUDE}",
]
INCLUDED = re.compile(r'^#include "(.*)"', re.MULTILINE)
# Clang cannot read GCC's precompiled headers, and without them a missing include shows.
PRECOMPILED = re.compile(r" -include \S+/cmake_pch\.hxx")


@dataclass(frozen=True)
class Unit:
    """The files that one command compiles."""

    sources: list[Path]
    flags: list[str]
    mark: Path  # It exists once the unit has passed.


@cache
def digest(path: Path) -> str:
    # Without the checkout's own path, so that every clone shares the cache.
    return hashlib.sha256(path.read_bytes().replace(bytes(ROOT), b"")).hexdigest()


def files_read(build: Path) -> dict[Path, list[Path]]:
    """For each compiled file, everything that it included, itself first."""
    listing = subprocess.check_output(["ninja", "-C", build, "-t", "deps"], text=True)
    lists = (block.splitlines()[1:] for block in listing.split("\n\n"))
    paths = [[Path(os.path.normpath(build / line.strip())) for line in each] for each in lists]
    return {each[0]: each for each in paths if each}


def units_of(build: Path, passed: Path) -> list[Unit]:
    version = subprocess.check_output([TIDY[0], "--version"], text=True)
    checks = [version, *TIDY, digest(CHECKS), digest(PRELUDE)]
    inputs = files_read(build)
    units = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        path = Path(entry["file"])
        is_unity = path.parent.name == "Unity"
        sources = list(map(Path, INCLUDED.findall(path.read_text()))) if is_unity else [path]
        if sources[0].suffix != ".cpp" or build in sources[0].parents:
            continue
        if path not in inputs:
            sys.exit(f"{path} has not been compiled; finish the build in {build}")
        key = "\n".join([*checks, entry["command"], *map(digest, inputs[path])])
        mark = passed / hashlib.sha256(key.replace(str(ROOT), "").encode()).hexdigest()
        command = shlex.split(PRECOMPILED.sub("", entry["command"]))
        units.append(Unit(sources, command[1 : command.index("-o")], mark))
    return units


def findings_in(unit: Unit) -> str:
    """Empty if it passes. Its files are pasted, since some checks look only at the main file."""
    lines = [
        (f"{source}:{number}", line)
        for source in unit.sources
        for number, line in enumerate(source.read_text().split("\n"), 1)
    ]
    with tempfile.NamedTemporaryFile("w", suffix=".cpp") as pasted:
        pasted.write("\n".join(line for _, line in lines))
        pasted.flush()
        command = [*TIDY, pasted.name, "--", *unit.flags]
        ran = subprocess.run(command, capture_output=True, text=True, check=False)
    if ran.returncode == 0:
        unit.mark.touch()
        return ""
    said = ran.stdout or ran.stderr or f"{unit.sources[0]}: clang-tidy ended with {ran.returncode}"
    return re.sub(rf"{re.escape(pasted.name)}:(\d+)", lambda at: lines[int(at[1]) - 1][0], said)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("cache", type=Path)
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)

    units = units_of(arguments.build.resolve(), arguments.cache)
    stale = [unit for unit in units if not unit.mark.exists()]
    stale.sort(key=lambda unit: len(unit.sources), reverse=True)
    print(f"clang-tidy: {len(stale)} of {len(units)} units to check", flush=True)
    failed = False
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for findings in filter(None, pool.map(findings_in, stale)):
            print(findings, flush=True)
            failed = True
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
