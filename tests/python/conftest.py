import importlib.util

import pytest


def pytest_collection(session):
    if not importlib.util.find_spec("torch"):
        pytest.exit("skipped: scripts/test.sh installs PyTorch", returncode=77)
