"""Every way to plant one fault in a kernel, by rules that know nothing of what it computes.

The rules read one line at a time. They rely on the kernels' form: clang-format's spacing, one
statement a line, and `+=` outside a loop's head for sums of floats alone. No rule changes a loop's
step or takes its counter out of its condition, so every mutant's loops end.
"""

import difflib
import itertools
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass

# A kind, and the line with that fault in it.
Faults = Iterator[tuple[str, str]]

NAME = r"(?<![\w.])[A-Za-z_]\w*"
LOOP = re.compile(r"(\s*for \()(.*?);(.*?);(.*)")
INTEGER = re.compile(r"\b(?:int|int32_t|int64_t) (\w+)\b(?!\[)")
# The statement declares an integer or a pointer, so all its arithmetic is on indices.
ADDRESSING = re.compile(r"\s*(const )?(int|int64_t|\w+\*) \w+ = ")
COMPARISONS = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}


@dataclass(frozen=True)
class Mutant:
    kind: str
    source: str

    def diff(self, original: str) -> str:
        lines = difflib.unified_diff(original.splitlines(), self.source.splitlines(), n=0)
        return "\n".join(line.rstrip() for line in list(lines)[2:])


def put(line: str, span: tuple[int, int], text: str) -> str:
    return line[: span[0]] + text + line[span[1] :]


def end_of_operand(line: str, start: int, through: str = "") -> int:
    """Where the operand at `start` ends, taking in any of the operators in `through`."""
    depth = 0
    for at in range(start, len(line)):
        depth += (line[at] in "([") - (line[at] in ")]")
        goes_on = line[at] == " " and (line[at - 1] in through or line[at + 1] in through)
        if depth < 0 or (depth == 0 and line[at] in " ,;" and not goes_on):
            return at
    return len(line)


def is_index(line: str, at: int) -> bool:
    return line.count("[", 0, at) > line.count("]", 0, at) or bool(ADDRESSING.match(line))


def comparisons(line: str) -> Faults:
    for found in re.finditer(r" (<=|>=|<|>) ", line):
        yield "bounds", put(line, found.span(1), COMPARISONS[found[1]])
        if found[1] == "<":
            end = end_of_operand(line, found.end())
            yield "bounds", put(line, (end, end), " - 1")


def loops(line: str) -> Faults:
    if not (loop := LOOP.match(line)):
        return
    if loop[2]:
        yield "bounds", put(line, (loop.end(2), loop.end(2)), " + 1")
    if bound := re.search(r" < ([a-z]\w*)$", loop[3]):
        span = loop.start(3) + bound.start(1), loop.end(3)
        if not re.fullmatch(r"k[A-Z]\w*", bound[1]):
            yield "tails", put(line, span, f"{bound[1]} / 2 * 2")
            yield "tails", put(line, span, f"{bound[1]} / 8 * 8")
            for most in 64, 1024:
                yield "bounds", put(line, span, f"lesser({bound[1]}, {most})")


def tails(line: str) -> Faults:
    for found in re.finditer(r"\((\w+) \+ (\w+) - 1\) / \2", line):
        yield "tails", put(line, found.span(), f"{found[1]} / {found[2]}")
    for found in re.finditer(r"lesser\((.*), (.*)\)", line):
        yield from (("tails", put(line, found.span(), side)) for side in found.groups())


def conditions(line: str) -> Faults:
    """A guard or a mask is ignored."""
    for found in re.finditer(r"= (.*) \?|if \((.*?)\) ", line):
        span = found.span(found.lastindex or 0)
        whole = line[span[0] : span[1]]
        kind = "tails" if " < " in whole else "masks and guards"
        yield kind, put(line, span, "true")
        if " && " in whole:
            yield from ((kind, put(line, span, side)) for side in whole.split(" && "))


def indices(line: str, integers: set[str]) -> Faults:
    for at in (found.start() for found in re.finditer(r"\]", line)):
        yield from (("indices", put(line, (at, at), shift)) for shift in (" + 1", " - 1"))
    for found in re.finditer(r"(?<=\[)\w+(?=\])", line):
        yield "indices", put(line, found.span(), "0")
    used = [found for found in re.finditer(NAME, line) if found[0] in integers]
    used = [found for found in used if found.start() > line.find(" = ") or "[" in line]
    declared = set(INTEGER.findall(line))
    for found, other in itertools.permutations(used, 2):
        if is_index(line, found.start()) and not {found[0], other[0]} & declared:
            yield "indices", put(line, found.span(), other[0])


def arithmetic(line: str) -> Faults:
    for found in re.finditer(r" ([-+*/]) ", line):
        is_sum, on_index = found[1] in "+-", is_index(line, found.start())
        if is_sum:
            other = "-" if found[1] == "+" else "+"
            yield "indices" if on_index else "signs", put(line, found.span(1), other)
        end = end_of_operand(line, found.end(), "*/" if is_sum else "")
        yield "indices" if on_index else "dropped terms", put(line, (found.start(), end), "")
    for found in re.finditer(r"(?<=\()-", line):
        yield "signs", put(line, found.span(), "")
    for found in re.finditer(r"higher\(", line):
        span = found.start(), end_of_operand(line, found.start())
        inner = line[found.end() : span[1] - 1].split(", ")
        yield from (("dropped terms", put(line, span, side)) for side in inner)
    if " = kLowest" in line:
        yield "signs", line.replace("kLowest", "0")


def sums(line: str) -> Faults:
    if not (found := re.fullmatch(r"(\s*)(\S+) \+= (.*);", line)):
        return
    indent, total, term = found.groups()
    yield "signs", f"{indent}{total} -= {term};"
    yield "dropped terms", f"{indent}{total} = {term};"
    yield "dropped terms", indent
    for narrow in "to_bf16", "to_f16":
        yield "narrower sums", f"{indent}{total} = widen({narrow}({total} + {term}));"


def faults_in(line: str, integers: set[str]) -> Faults:
    if "__syncthreads" in line:
        yield "missing barriers", ""
    if "<<<" in line or "__shared__" in line or line.endswith("= {};"):
        return
    yield from comparisons(line)
    yield from loops(line)
    if not LOOP.match(line):
        for rule in tails, conditions, arithmetic, sums:
            yield from rule(line)
        yield from indices(line, integers)


def mutants_of(source: str, seed: int) -> list[Mutant]:
    """All of them, with the kinds taking turns, so that the first few are a fair mixture."""
    lines = source.split("\n")
    integers = set(INTEGER.findall(source))
    kinds: dict[str, str] = {}
    in_body = False
    for number, line in enumerate(lines):
        for kind, changed in faults_in(line, integers) if in_body else ():
            if changed != line:
                kinds.setdefault("\n".join([*lines[:number], changed, *lines[number + 1 :]]), kind)
        in_body = line != "}" and (in_body or line.endswith(") {"))

    shuffled = [Mutant(kind, text) for text, kind in kinds.items()]
    chance = random.Random(f"{seed} {source}")
    chance.shuffle(shuffled)
    order = sorted(set(kinds.values()))
    chance.shuffle(order)
    hands = [[mutant for mutant in shuffled if mutant.kind == kind] for kind in order]
    return [mutant for turn in itertools.zip_longest(*hands) for mutant in turn if mutant]
