import json
import re
import shutil
import tarfile
from pathlib import Path

import pytest
from host import Host, until
from surface import surface

HERE = Path(__file__).parent


@pytest.fixture(params=sorted(HERE.glob("format-*.tar.gz")), ids=lambda path: path.name)
def stored(request, tmp_path):
    """A host with a release's run folders, and in said.json what that release read from them."""
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path)
    host = Host(tmp_path)
    yield host
    host.stop_all()


def cut_to(found, said):
    """Leaves out the fields that have been added since."""
    if isinstance(found, dict) and isinstance(said, dict):
        return {key: cut_to(found[key], said[key]) for key in said if key in found}
    if isinstance(found, list) and isinstance(said, list) and len(found) == len(said):
        return [cut_to(*pair) for pair in zip(found, said, strict=True)]
    return found


def test_nothing_released_is_gone_or_changed():
    released = set((HERE / "released.txt").read_text().splitlines())
    present = set(surface(shutil.which("cultivar")))
    assert sorted(released - present) == [], "programs depend on these; put them back"
    assert sorted(present - released) == [], "these are new; add them with surface.py"


def test_stored_run_reads_as_it_did(stored):
    for command, said in json.loads((stored.folder / "said.json").read_text()).items():
        assert cut_to(stored.records("cultivar", *command.split()), said) == said, command


def test_stored_run_resumes_and_keeps_its_log(stored):
    before = stored.records("cultivar", "log")
    stored.run("cultivar", "run", "task", "--candidates", "17")
    after = stored.records("cultivar", "log")
    assert after[: len(before)] == before
    assert any("born" in entry for entry in after[len(before) :])


def test_imported_problem_is_still_the_one_that_was_stored(stored):
    if stored.attempt("python3", "-c", "import torch").returncode != 0:
        pytest.skip("python3 has no PyTorch")
    stored.serve("broker", "cultivar", "broker", "--dir=imported", "--listen=tcp://127.0.0.1:0")
    log = stored.folder / "broker.log"
    broker = "--broker=" + until(lambda: re.search(r"tcp://[\d.]+:\d+", log.read_text()))[0]
    # It names no class of device, so it meets the stored search on any host.
    stored.run("cultivar", "submit", "10_Softmax.py", broker, "--target=cpu")
    assert len(stored.records("cultivar", "status", broker, "--json")) == 1


def test_stored_champion_is_reported_and_exported(stored):
    champion = stored.folder / "cultivar-run/best/nap.cpp"
    stored.run("cultivar", "report")
    assert "Sleep less." in (stored.folder / "cultivar-report.html").read_text()
    [evidence] = stored.records("cultivar", "export", "--format", "source", "--json")
    assert champion.read_text() in (stored.folder / evidence["path"]).read_text()
