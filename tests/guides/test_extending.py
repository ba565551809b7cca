"""Holds the guides that extend Cultivar to the code, by applying and compiling their diffs."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
GUIDES = ROOT / "docs/guides"
OPERATOR, FORMAT, TARGET = "add-an-operator.md", "add-a-format.md", "add-a-target.md"
DIFF = re.compile(r"^```diff\n(.*?)^```$", re.MULTILINE | re.DOTALL)
# A path with one of these is made by the reader, or by a command.
PLACEHOLDER = re.compile(r"\b(NAME|TASK)\b")


def diff_in(page):
    [diff] = DIFF.findall((GUIDES / page).read_text())
    return diff


def touched_by(diff):
    return [Path(name) for name in re.findall(r"^\+\+\+ b/(\S+)", diff, re.MULTILINE)]


def paths_cited_in(page):
    """Its links, and whatever it sets as code that has a slash. Its diff is tested by applying."""
    prose = DIFF.sub("", (GUIDES / page).read_text())
    links = re.findall(r"\]\(([^):#]+)(?:#[^)]*)?\)", prose)
    spans = [span for span in re.findall(r"`([^`]+)`", prose) if re.fullmatch(r"\S+/\S*", span)]
    return [GUIDES / link for link in links] + [
        ROOT / span for span in spans if not PLACEHOLDER.search(span)
    ]


def run(folder, *command, given=None):
    ended = subprocess.run(command, cwd=folder, input=given, capture_output=True, text=True)
    assert ended.returncode == 0, f"{command[0]} failed:\n{ended.stdout}{ended.stderr}"


@pytest.mark.parametrize("page", [OPERATOR, FORMAT])
def test_diff_applies_and_compiles(page, tmp_path):
    diff = diff_in(page)
    touched = touched_by(diff)
    for folder in {path.parent for path in touched}:
        shutil.copytree(ROOT / folder, tmp_path / folder, dirs_exist_ok=True)
    # Inside some other repository, git would skip every file and still succeed.
    run(tmp_path, "git", "init", "--quiet")
    run(tmp_path, "git", "apply", given=diff)

    generated = Path(shutil.which("cultivar")).resolve().parents[1] / "generated"
    if schemas := [path for path in touched if path.suffix == ".capnp"]:
        # Generated headers include their neighbours, so the new ones must lie among the others.
        generated = shutil.copytree(generated, tmp_path / "generated")
        run(tmp_path, "capnp", "compile", "-I.", "-oc++:generated", *schemas)

    sources = [path for path in touched if path.suffix == ".cpp"]
    assert sources, "nothing would be compiled"
    includes = ["-I.", f"-I{ROOT}", "-isystem", generated]
    run(tmp_path, "g++", "-std=c++20", "-fsyntax-only", *includes, *sources)


def test_operator_takes_at_most_three_source_files():
    assert 0 < len(touched_by(diff_in(OPERATOR))) <= 3


@pytest.mark.parametrize("page", [OPERATOR, FORMAT, TARGET])
def test_cited_paths_exist(page):
    diffs = DIFF.findall((GUIDES / page).read_text())
    created = {ROOT / path for diff in diffs for path in touched_by(diff)}
    cited = paths_cited_in(page)
    assert cited
    assert [path for path in cited if path not in created and not path.exists()] == []
