"""Holds a dashboard to Grafana's own models.

Their loader drops keys that it does not know, and takes any value. So what it loaded is written
out again and compared, and each value is held to the type that its model declares.
"""

import enum
import json
import re
import typing

from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.cog.plugins import register_default_plugins
from grafana_foundation_sdk.cog.runtime import panelcfg_config
from grafana_foundation_sdk.models import units
from grafana_foundation_sdk.models.dashboard import Dashboard, DataTransformerConfig

register_default_plugins()
UNITS = {getattr(units, name) for name in units.__annotations__} | {"suffix:x"}


def complaints_about(source):
    loaded = Dashboard.from_json(source)
    for panel in loaded.panels:  # The loader leaves these as it finds them.
        panel.transformations = list(
            map(DataTransformerConfig.from_json, panel.transformations or [])
        )
    written = json.loads(JSONEncoder().encode(loaded))
    return [*losses(source, written, ""), *misfits(loaded), *unknown_names(source["panels"])]


def losses(source, written, path):
    if isinstance(source, dict) and isinstance(written, dict):
        for key, value in source.items():
            yield from losses(value, written.get(key), f"{path}/{key}")
    elif isinstance(source, list) and isinstance(written, list):
        for index, pair in enumerate(zip(source, written, strict=True)):
            yield from losses(*pair, f"{path}/{index}")
    elif source != written:
        yield f"{path} is lost"


def misfits(model):
    if isinstance(model, list):
        for each in model:
            yield from misfits(each)
    elif hasattr(model, "to_json"):
        for name, kind in typing.get_type_hints(type(model)).items():
            value = getattr(model, name, None)
            if value is not None and not fits(value, kind):
                yield f"{type(model).__name__}.{name} cannot be {value!r}"
            yield from misfits(value)


def fits(value, kind):
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is typing.Union:
        return any(fits(value, each) for each in arguments)
    if origin is typing.Literal:
        return value in arguments
    if origin is list:
        return isinstance(value, list) and all(fits(each, arguments[0]) for each in value)
    if isinstance(kind, enum.EnumMeta):
        return value in [member.value for member in kind]
    return isinstance(value, (int, float) if kind is float else origin or kind)


def unknown_names(panels):
    for panel in panels:
        if panelcfg_config(panel["type"]) is None:
            yield f"there is no panel {panel['type']}"
        for unit in re.findall(r'"unit"(?::|, "value":) "(.*?)"', json.dumps(panel)):
            if unit not in UNITS:
                yield f"there is no unit {unit}"
