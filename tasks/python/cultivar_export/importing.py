"""Imports a kernel of several modules."""

import _thread
import contextlib
import importlib
import sys
import types
from collections.abc import Iterable
from pathlib import Path

IMPORTING = _thread.RLock()


def import_apart(folder: Path, name: str, paths: Iterable[str]) -> types.ModuleType:
    """A new copy. Its modules and the caller's may share names, so neither sees the other's."""
    paths = [*paths, *(path.removeprefix("solution/") for path in paths)]
    own = {path.split("/")[0].removesuffix(".py") for path in paths if path.endswith(".py")}

    def take_out(roots: set[str]) -> dict[str, types.ModuleType]:
        names = [each for each in list(sys.modules) if each.split(".")[0] in roots]
        return {each: sys.modules.pop(each) for each in names}

    with IMPORTING, contextlib.ExitStack() as afterwards:
        sys.modules.pop(name, None)
        afterwards.callback(sys.modules.update, take_out(own))
        afterwards.callback(take_out, own - {name})
        afterwards.callback(sys.path.__setitem__, slice(None), list(sys.path))
        sys.path.insert(0, str(folder))
        importlib.invalidate_caches()
        return importlib.import_module(name)
