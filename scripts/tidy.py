#!/usr/bin/env python3
"""Runs clang-tidy on every C++ file of a finished build, except those that passed as they are now.

A file's key covers its command, the checks and every file that Ninja saw it read, so one that is
passed over would give the same answer again.

Most of clang-tidy's time goes on the system's headers, so files are checked many at once. One that
draws a complaint there is checked again alone, and only what is found then is reported.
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
from functools import cache
from pathlib import Path

from tidy_units import Source, Unit, source_at, text_of, units_of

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
COMPLAINT = re.compile(r"^(/.*?):(\d+):\d+: error: ", re.MULTILINE)


@cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def files_read(build: Path) -> dict[Path, list[Path]]:
    """For each compiled source, everything that it included, itself first."""
    listing = subprocess.check_output(["ninja", "-C", build, "-t", "deps"], text=True)
    lists = (block.splitlines()[1:] for block in listing.split("\n\n"))
    paths = [[Path(os.path.normpath(build / line.strip())) for line in each] for each in lists]
    return {each[0]: each for each in paths if each}


def stale_sources(build: Path, passed: Path, under: list[Path]) -> dict[Source, Path]:
    """Each source that has yet to pass, and the file that will say that it has."""
    version = subprocess.check_output([TIDY[0], "--version"], text=True)
    checks = [version, *TIDY, digest(CHECKS), digest(PRELUDE)]
    inputs = files_read(build)
    stale = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        path = Path(entry["file"])
        wanted = any(path.is_relative_to(each) for each in under)
        if path.suffix != ".cpp" or build in path.parents or not wanted:
            continue
        if path not in inputs:
            sys.exit(f"{path} has not been compiled; finish the build in {build}")
        # Without the checkout's own path, so that every clone shares the cache.
        key = "\n".join([*checks, entry["command"], *map(digest, inputs[path])])
        mark = passed / hashlib.sha256(key.replace(str(ROOT), "").encode()).hexdigest()
        if not mark.exists():
            command = shlex.split(entry["command"])
            ours = (each for each in inputs[path][1:] if ROOT in each.parents)
            stale[Source(path, tuple(command[1 : command.index("-o")]), frozenset(ours))] = mark
    return stale


def complaints_about(path: Path, flags: tuple[str, ...]) -> str:
    """Empty if the file passes."""
    command = [*TIDY, str(path), "--", *flags]
    ran = subprocess.run(command, capture_output=True, text=True, check=False)
    if ran.returncode == 0:
        return ""
    return ran.stdout or ran.stderr or f"{path}: clang-tidy ended with {ran.returncode}"


def suspects_in(unit: Unit) -> Unit:
    """Empty if they pass together. For a complaint about a header, the first to read it."""
    with tempfile.TemporaryDirectory() as folder:
        joined = Path(folder, "unit.cpp")
        joined.write_text(text_of(unit))
        complaints = complaints_about(joined, unit[0].flags)
    if not complaints:
        return []
    blamed = set()
    for name, line in COMPLAINT.findall(complaints):
        path = Path(os.path.normpath(name))
        if path == joined:
            blamed.add(source_at(unit, int(line)))
        else:
            blamed.update([source for source in unit if path in source.headers][:1])
    return [source for source in unit if source in blamed] or unit


def findings_in(unit: Unit, marks: dict[Source, Path]) -> str:
    """Empty if every source passes. Marks those that do."""
    if len(unit) == 1:
        if findings := complaints_about(unit[0].path, unit[0].flags):
            return findings
    elif suspects := suspects_in(unit):
        findings = "".join(findings_in([source], marks) for source in suspects)
        if not findings:
            names = ", ".join(str(source.path.relative_to(ROOT)) for source in suspects)
            print(f"clang-tidy: slowed by {names}, which can only be checked apart", flush=True)
        # An error may have hidden findings in the others. A header's would only come up again.
        others = [source for source in unit if source not in suspects]
        in_header = any(name.endswith(".h") for name, _ in COMPLAINT.findall(findings))
        return findings + (findings_in(others, marks) if others and not in_header else "")
    for source in unit:
        marks[source].touch()
    return ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("paths", type=Path, nargs="*", help="only these files and folders")
    arguments = parser.parse_args()
    for path in arguments.paths:
        if not path.exists():
            parser.error(f"there is no {path}")
    arguments.cache.mkdir(parents=True, exist_ok=True)

    under = [path.resolve() for path in arguments.paths] or [ROOT]
    marks = stale_sources(arguments.build.resolve(), arguments.cache, under)
    units = units_of(list(marks))
    print(f"clang-tidy: {len(marks)} files to check, as {len(units)} units", flush=True)
    failed = False
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for findings in filter(None, pool.map(lambda unit: findings_in(unit, marks), units)):
            print(findings, flush=True)
            failed = True
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
