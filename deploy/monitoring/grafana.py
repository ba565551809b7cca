"""The few kinds of panel that the dashboards use, as Grafana's JSON."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]
Steps = Sequence[tuple[float | None, str]]  # Each colour holds from its value up.

SOURCE = {"type": "prometheus", "uid": "${datasource}"}
COLUMNS = 24
PLAIN: Steps = [(None, "blue")]
LATEST = {"calcs": ["lastNotNull"]}


def thresholds(steps: Steps) -> Json:
    return {"mode": "absolute", "steps": [{"value": at, "color": color} for at, color in steps]}


def override(field: str, properties: Json) -> Json:
    return {
        "matcher": {"id": "byName", "options": field},
        "properties": [{"id": key, "value": value} for key, value in properties.items()],
    }


def panel(
    kind: str,
    title: str,
    description: str,
    queries: Mapping[str, str],
    field: Json,
    options: Json,
    overrides: Sequence[Json] = (),
) -> Json:
    """`queries` are by their legends."""
    is_instant = kind != "timeseries"
    targets = [
        {"refId": chr(ord("A") + index), "expr": query, "legendFormat": legend}
        | {"instant": is_instant, "range": not is_instant}
        | ({"format": "table"} if kind == "table" else {})
        for index, (legend, query) in enumerate(queries.items())
    ]
    return {
        "type": kind,
        "title": title,
        "description": description,
        "datasource": SOURCE,
        "targets": targets,
        "fieldConfig": {"defaults": field, "overrides": list(overrides)},
        "options": options,
    }


def stat(title: str, description: str, unit: str, query: str, steps: Steps = PLAIN) -> Json:
    field = {"unit": unit, "thresholds": thresholds(steps), "color": {"mode": "thresholds"}}
    options = {"colorMode": "background", "graphMode": "none", "reduceOptions": LATEST}
    return panel("stat", title, description, {title: query}, field, options)


def bars(
    title: str, description: str, unit: str, queries: Mapping[str, str], steps: Steps = PLAIN
) -> Json:
    """With thresholds, a full bar is 1. Otherwise it is the largest value."""
    field = {"unit": unit, "min": 0, "thresholds": thresholds(steps)}
    field |= {"color": {"mode": "thresholds"}} | ({"max": 1} if len(steps) > 1 else {})
    options = {"displayMode": "basic", "orientation": "horizontal", "reduceOptions": LATEST}
    return panel("bargauge", title, description, queries, field, options)


def graph(
    title: str,
    description: str,
    unit: str,
    queries: Mapping[str, str],
    *,
    stacked: bool = False,
    logarithmic: bool = False,
    limit: float | None = None,
    colors: Mapping[str, str] | None = None,
) -> Json:
    """`limit` is drawn as a dashed line. `colors` are by the names of series."""
    custom: Json = {"lineInterpolation": "stepAfter", "lineWidth": 2, "showPoints": "never"}
    field: Json = {"unit": unit, "color": {"mode": "palette-classic"}, "custom": custom}
    if logarithmic:
        custom["scaleDistribution"] = {"type": "log", "log": 2}
    else:
        field["min"] = 0
    if stacked:
        custom |= {"stacking": {"mode": "normal"}, "fillOpacity": 60, "lineWidth": 0}
    if limit is not None:
        custom |= {"thresholdsStyle": {"mode": "dashed"}}
        field["thresholds"] = thresholds([(None, "transparent"), (limit, "red")])
    options = {
        "legend": {"displayMode": "list", "placement": "bottom", "showLegend": True},
        "tooltip": {"mode": "multi", "sort": "desc"},
    }
    overrides = [
        override(name, {"color": {"mode": "fixed", "fixedColor": color}})
        for name, color in (colors or {}).items()
    ]
    return panel("timeseries", title, description, queries, field, options, overrides)


@dataclass
class Column:
    title: str
    unit: str
    query: str
    steps: Steps = ((None, "text"),)


def table(title: str, description: str, rows: str, columns: Sequence[Column]) -> Json:
    """Each series of the query `rows` is a row, with a column for each label."""
    queries = {"rows": rows} | {column.title: column.query for column in columns}
    overrides = [
        override(
            f"Value #{chr(ord('B') + index)}",
            {
                "displayName": column.title,
                "unit": column.unit,
                "thresholds": thresholds(column.steps),
                "custom.cellOptions": {"type": "color-text"},
            },
        )
        for index, column in enumerate(columns)
    ]
    field = {"color": {"mode": "thresholds"}, "noValue": "-"}
    built = panel("table", title, description, queries, field, {"showHeader": True}, overrides)
    hidden = {"excludeByName": {"Time": True, "Value #A": True}}
    steps = [{"id": "merge", "options": {}}, {"id": "organize", "options": hidden}]
    return built | {"transformations": steps}


def variable(name: str, query: str, regex: str = "") -> Json:
    return {
        "type": "query",
        "name": name,
        "label": name.capitalize(),
        "datasource": SOURCE,
        "query": query,
        "regex": regex,
        "refresh": 2,  # Whenever the time range changes.
        "sort": 3,  # Numerically.
        "multi": True,
        "includeAll": True,
        "allValue": ".*",
        "current": {"text": "All", "value": "$__all"},
    }


def annotation(name: str, color: str, text: str, query: str) -> Json:
    return {
        "name": name,
        "datasource": SOURCE,
        "enable": True,
        "iconColor": color,
        "expr": query,
        "step": "30s",
        "titleFormat": name,
        "textFormat": text,
    }


def lay_out(rows: Sequence[Sequence[Json]]) -> list[Json]:
    """The panels of a row share its width equally."""
    placed: list[Json] = []
    top = 0
    for row in rows:
        width, height = COLUMNS // len(row), 4 if row[0]["type"] == "stat" else 8
        for index, each in enumerate(row):
            place = {"x": index * width, "y": top, "w": width, "h": height}
            placed.append(each | {"id": len(placed) + 1, "gridPos": place})
        top += height
    return placed


def dashboard(
    name: str,
    description: str,
    variables: Sequence[Json],
    annotations: Sequence[Json],
    rows: Sequence[Sequence[Json]],
) -> str:
    """Its file, with a line for each panel."""
    source = {"type": "datasource", "name": "datasource", "label": "Source", "query": "prometheus"}
    siblings = {"type": "dashboards", "tags": ["cultivar"], "includeVars": True, "keepTime": True}
    head = {
        "uid": f"cultivar-{name}",
        "title": f"Cultivar: {name}",
        "description": description,
        "tags": ["cultivar"],
        "schemaVersion": 41,
        "time": {"from": "now-12h", "to": "now"},
        "refresh": "30s",
        "graphTooltip": 1,  # One crosshair for all panels.
        "links": [siblings],
        "templating": {"list": [source, *variables]},
        "annotations": {"list": list(annotations)},
    }
    fields = "".join(f'  "{key}": {json.dumps(value)},\n' for key, value in head.items())
    panels = ",\n".join(f"    {json.dumps(each)}" for each in lay_out(rows))
    return f'{{\n{fields}  "panels": [\n{panels}\n  ]\n}}\n'
