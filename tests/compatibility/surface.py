#!/usr/bin/env python3
"""Lists all that other programs can depend on, a line for each thing.

surface.py build/bin/cultivar > released.txt
"""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Only programs of one version speak these to each other.
PRIVATE = {"judge.capnp", "wire.capnp"}


def output_of(*command):
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout


def commands(cultivar, *words):
    """Each command, flag and fixed choice, as the shells are told of them."""

    def after(*more):
        lines = output_of(cultivar, "--complete", *words, *more).splitlines()
        return [line.partition("\t")[0] for line in lines]

    name = " ".join(["cultivar", *words])
    yield name
    for flag in after("-"):
        yield f"{name} {flag}"
        # Keys are fields of the settings, and a flag with no value is followed by anything.
        if flag != "--set" and (choices := after(flag, "")) != after(""):
            yield from (f"{name} {flag} {choice}" for choice in choices)
    for word in after(""):
        if after(word, "-") == after("-"):
            yield f"{name} {word}"
        else:
            yield from commands(cultivar, *words, word)


def fields():
    """Settings, JSON and the store are all made of these."""
    schemas = [path for path in sorted(ROOT.glob("protocol/*.capnp")) if path.name not in PRIVATE]
    text = output_of("capnp", "compile", "-I.", "-ocapnp", *(p.relative_to(ROOT) for p in schemas))
    scopes = []
    for line in text.splitlines():
        line = re.sub(r'import "[^"]*"\.|^\s+|\s+#.*', "", line)
        if line.endswith("{"):
            scopes.append(re.sub(r"^(struct|enum) ", "", line).split()[0])
        elif line == "}":
            scopes.pop()
        elif scopes:
            yield ".".join([*scopes, line.rstrip(";")])


def documented_metrics():
    """The labels of each, but for those that its whole section has."""
    text = (ROOT / "docs/metrics.md").read_text().partition("## The metrics")[2]
    return {
        f"cultivar_{name}": set(re.findall(r"`(\w+)`", labels))
        for names, labels in re.findall(r"^\| (`.*?) \|(.*?)\|", text, re.MULTILINE)
        for name in re.findall(r"`(\w+)`", names)
    }


def surface(cultivar):
    metrics = [
        f"{name}{{{','.join(sorted(labels))}}}" for name, labels in documented_metrics().items()
    ]
    return sorted({*commands(cultivar), *fields(), *metrics})


if __name__ == "__main__":
    print(*surface(Path(sys.argv[1]).resolve()), sep="\n")
