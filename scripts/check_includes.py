#!/usr/bin/env python3
"""Holds every #include to the table in docs/architecture.md, and each folder to a size."""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ROW = re.compile(r"^\| `(\w+)/` \|.*\|(.*)\|$", re.MULTILINE)
INCLUDE = re.compile(r'^#include "(\w+)/', re.MULTILINE)
MOST_SOURCES = 16


def allowed_folders() -> dict[str, set[str]]:
    rows = ROW.findall((ROOT / "docs/architecture.md").read_text())
    folders = {folder for folder, _ in rows}
    allowed = {}
    for folder, uses in rows:
        named = folders if uses.strip() == "all" else set(re.findall(r"\w+", uses))
        common = {"support"} if folder == "support" else {"support", "protocol"}
        allowed[folder] = named | common | {folder}
    return allowed


def crowded_folders() -> list[str]:
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    sources = subprocess.check_output([*listing, "*.cpp", "*.cu", "*.py"], cwd=ROOT, text=True)
    counts = Counter(Path(name).parent for name in sources.splitlines())
    return [
        f"{folder}/ has {count} source files, and may have {MOST_SOURCES}; split it by concept"
        for folder, count in counts.items()
        if count > MOST_SOURCES
    ]


def main() -> int:
    allowed = allowed_folders()
    libraries = {path.parent.name for path in ROOT.glob("*/CMakeLists.txt")} - {"tests"}
    problems = [f"{folder}/ is not in the table" for folder in libraries - allowed.keys()]
    for folder, may_use in allowed.items():
        for path in sorted((ROOT / folder).rglob("*")):
            if path.suffix in (".h", ".cpp", ".cu"):
                for used in set(INCLUDE.findall(path.read_text())) - may_use:
                    problems.append(f"{path.relative_to(ROOT)} may not include from {used}/")
    problems += crowded_folders()
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
