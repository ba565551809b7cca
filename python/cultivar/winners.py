"""The folder that `cultivar export --format model` writes, and what `verify` notes in it."""

import dataclasses
import functools
import hashlib
import importlib.util
import json
import os
import sys
from pathlib import Path
from typing import Any

import torch

from cultivar.graphs.patterns import Pattern

VERDICTS = "verified.json"


@dataclasses.dataclass(eq=False)
class Winner:
    name: str
    pattern: Pattern
    file: Path
    digest: str  # Of its code, so that a verdict does not outlive the kernel that it is about.

    @functools.cached_property
    def module(self) -> Any:
        """Its `torch` export. Importing that builds a native kernel."""
        name = f"cultivar_winner_{self.digest}"
        if name not in sys.modules:
            spec = importlib.util.spec_from_file_location(name, self.file)
            assert spec and spec.loader
            module = sys.modules[name] = importlib.util.module_from_spec(spec)
            try:
                with torch.inference_mode(False):
                    spec.loader.exec_module(module)
            except BaseException:
                del sys.modules[name]
                raise
        return sys.modules[name]


def read_winners(folder: str | os.PathLike[str]) -> list[Winner]:
    """The most specific come first."""
    remedy = f"write it with: cultivar export --format model --output {folder}"
    if not Path(folder).is_dir():
        raise FileNotFoundError(f"there is no folder {folder}; {remedy}")
    winners = []
    for each in sorted(Path(folder).iterdir()):
        if not each.is_dir() or each.name.startswith((".", "__")):
            continue
        try:
            (file,) = each.glob("cultivar_*.py")
            text = (each / "region.json").read_text()
            pattern = Pattern.from_json(text)
        except (OSError, ValueError, TypeError, KeyError) as error:
            raise ValueError(f"{each} is not a model's winner ({error}); {remedy}") from error
        digest = hashlib.sha256(file.read_bytes() + text.encode()).hexdigest()[:16]
        winners.append(Winner(each.name, pattern, file, digest))
    return sorted(winners, key=lambda each: (len(each.pattern.ranges), -each.pattern.length))


def fingerprint(model: Any) -> str:
    """A verdict holds for one architecture, on one kind of device, under one PyTorch."""
    weights = [(name, x.shape, x.dtype, x.device.type) for name, x in model.named_parameters()]
    text = repr((type(model).__name__, weights, torch.__version__))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def read_all_verdicts(folder: str | os.PathLike[str]) -> dict[str, dict[str, str]]:
    file = Path(folder, VERDICTS)
    try:
        return {key: dict(each) for key, each in json.loads(file.read_text()).items()}
    except FileNotFoundError:
        return {}
    except (ValueError, TypeError, AttributeError) as error:
        raise ValueError(f"{file} is damaged ({error}); remove it, and verify again") from error


def read_verdicts(folder: str | os.PathLike[str], model: Any) -> dict[str, str]:
    """By a winner's digest, why it was dropped. The reason is empty for one that was kept."""
    return read_all_verdicts(folder).get(fingerprint(model), {})


def write_verdicts(folder: str | os.PathLike[str], model: Any, reasons: dict[str, str]) -> None:
    verdicts = read_all_verdicts(folder)
    verdicts.setdefault(fingerprint(model), {}).update(reasons)
    draft = Path(folder, f".{VERDICTS}.{os.getpid()}")
    draft.write_text(json.dumps(verdicts, indent=2) + "\n")
    draft.replace(Path(folder, VERDICTS))
