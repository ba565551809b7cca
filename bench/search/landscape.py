"""A Kernel Tuner cache file, read as a landscape on which searches can be replayed."""

import gzip
import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Setting = tuple[Any, ...]

# Old caches record a failure as this time.
FAILED_TIME = 1e20


@dataclass(frozen=True)
class Landscape:
    values: dict[str, list[Any]]
    # Every setting that the restrictions allow, with None for one that failed.
    times: dict[Setting, float | None]
    # A search is done when it has measured a time no longer than this.
    goal: float

    def reaches_goal(self, setting: Setting) -> bool:
        time = self.times[setting]
        return time is not None and time <= self.goal


def parse_cache(text: str) -> dict[str, Any]:
    try:
        cache: dict[str, Any] = json.loads(text)
    except json.JSONDecodeError:
        # Kernel Tuner closes the last two braces only when it finishes.
        cache = json.loads(text.rstrip().removesuffix(",") + "}}")
    return cache


def hashable(value: Any) -> Any:
    return tuple(map(hashable, value)) if isinstance(value, list) else value


def time_of(entry: dict[str, Any]) -> float | None:
    time = entry.get("time")
    if "__error__" in entry or not isinstance(time, int | float):
        return None
    return float(time) if math.isfinite(time) and 0 < time < FAILED_TIME else None


def read_landscape(path: Path, within: float) -> Landscape:
    """Exits, naming the file, unless it is a cache with at least one measured time."""
    try:
        data = path.read_bytes()
        cache = parse_cache((gzip.decompress(data) if path.suffix == ".gz" else data).decode())
        names = cache["tune_params_keys"]
        times = {
            tuple(hashable(entry[name]) for name in names): time_of(entry)
            for entry in cache["cache"].values()
            if "InvalidConfig" not in (entry.get("time"), entry.get("__error__"))
        }
        listed = [map(hashable, cache["tune_params"][name]) for name in names]
    except (OSError, EOFError, ValueError, KeyError, TypeError) as error:
        raise SystemExit(f"cannot read {path} as a Kernel Tuner cache: {error!r}") from error
    measured = [time for time in times.values() if time is not None]
    if not measured:
        raise SystemExit(f"{path} has no setting with a measured time")
    values = {
        name: list(dict.fromkeys([*listed[knob], *(setting[knob] for setting in times)]))
        for knob, name in enumerate(names)
    }
    return Landscape(values, times, min(measured) * (1 + within))
