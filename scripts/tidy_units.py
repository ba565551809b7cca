"""Gathers C++ files that can be read one after another as a single translation unit.

Declarations are found by their place in the first column, where clang-format puts them. One that
is missed here costs time and nothing else, since files that do not compile together are parted.
"""

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from pathlib import Path

# Past this, little more is saved, and the cores finish further apart.
MOST_FILES = 32

NOT_CODE = re.compile(
    r"""R"(\w*)\(.*?\)\1"|"(?:\\.|[^"\\\n])*"|(?<!\w)'(?:\\.|[^'\\\n])+'|//[^\n]*|/\*.*?\*/""",
    re.DOTALL,
)
TYPE = re.compile(r"^(?:class|struct|union|enum class|enum|concept|#define) (\w+)\b(?!::|;)", re.M)
ALIAS = re.compile(r"^using (\w+)([^=;]*=[^;]*);", re.M)
FUNCTION_OR_VALUE = re.compile(
    r"^(?!namespace|using|template|class|struct|enum|TEST|INSTANTIATE|static_assert)"
    r"(?:\[\[\w+\]\] )?\w(?:[^(){}=;<>\n]|<.*>)*?[ *&](\w+)(?:[({[;]| =)",
    re.M,
)
DIRECTIVE = re.compile(r"^using (?:namespace|enum) .*;", re.M)
BORROWED = re.compile(r"^using [\w:]+::(\w+);", re.M)


@dataclass(frozen=True)
class Source:
    path: Path
    flags: tuple[str, ...]
    headers: frozenset[Path]  # Those that it reads, less the system's.


Unit = list[Source]


@cache
def code_of(path: Path) -> str:
    return NOT_CODE.sub("", path.read_text())


@cache
def declarations_in(path: Path) -> frozenset[tuple[str, str]]:
    """Each name at namespace scope, and a tag that is equal for two that may stand together."""
    code = code_of(path)
    own = str(path)
    # Headers overload each other's functions on purpose.
    overloads = "overload" if path.suffix == ".h" else own
    return frozenset(
        [(name, own) for name in TYPE.findall(code)]
        + [(name, overloads) for name in FUNCTION_OR_VALUE.findall(code)]
        + ALIAS.findall(code)
    )


def clash(source: Source, unit: Unit) -> bool:
    ours = {source.path, *source.headers}
    theirs = {path for other in unit for path in (other.path, *other.headers)}
    tags: dict[str, set[str]] = {}
    for path in ours - theirs:
        for name, tag in declarations_in(path):
            tags.setdefault(name, set()).add(tag)
    return any(
        name in tags and tags[name] != {tag}
        for path in theirs - ours
        for name, tag in declarations_in(path)
    )


def borrows_in_vain(source: Source) -> bool:
    """Whether it has an idle using-declaration, which a later file's use of the name would hide."""
    code = code_of(source.path)
    return any(len(re.findall(rf"\b{name}\b", code)) == 1 for name in BORROWED.findall(code))


def units_of(sources: list[Source]) -> list[Unit]:
    """Every source once, the longest units first."""
    alike: dict[tuple[str, ...], list[Unit]] = {}
    for source in sources:
        apart = [str(source.path)] if borrows_in_vain(source) else []
        directives = DIRECTIVE.findall(code_of(source.path))
        units = alike.setdefault((*source.flags, *directives, *apart), [])
        for unit in units:
            if len(unit) < MOST_FILES and not clash(source, unit):
                unit.append(source)
                break
        else:
            units.append([source])
    return sorted((unit for units in alike.values() for unit in units), key=len, reverse=True)


def text_of(unit: Unit) -> str:
    """Pasted and not included, because some checks look only at the main file."""
    return "".join(source.path.read_text() + "\n" for source in unit)


def source_at(unit: Unit, line: int) -> Source:
    """The source of a line of that text, counted from one."""
    ends = list(accumulate(source.path.read_text().count("\n") + 1 for source in unit))
    return unit[bisect_right(ends[:-1], line - 1)]
