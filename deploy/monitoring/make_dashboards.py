#!/usr/bin/env python3
"""Writes the dashboards to the folder that is named, or to dashboards/ beside this file."""

import sys
from pathlib import Path

from fleet_dashboard import FLEET
from grafana import annotation, dashboard, variable
from queries import DEVICE, NAME, rises
from searches_dashboard import SEARCHES
from spend_dashboard import SPEND

# A search is chosen by its number, so that no task's name is ever part of a query.
TITLES = (
    f'label_join(cultivar_search_state{{{DEVICE}}}, "title", " ", "search", "task", "device_class")'
)
VARIABLES = [
    variable("device", 'label_values({__name__=~"cultivar_(search_state|workers)"}, device_class)'),
    variable(
        "search",
        f"query_result(count by (title) ({TITLES}))",
        r'/title="(?<text>(?<value>\d+) .*)"/',
    ),
]
ANNOTATIONS = [
    annotation("Champion", "green", NAME, rises("promotions_total")),
    annotation("Draft", "orange", NAME, rises("drafts_total")),
]

DASHBOARDS = {
    "searches": ("Are the kernels getting faster?", SEARCHES),
    "fleet": ("Are the devices busy, and is everything well?", FLEET),
    "spend": ("What do the models cost, and what do they give?", SPEND),
}


def main() -> None:
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "dashboards"
    for name, (question, rows) in DASHBOARDS.items():
        text = dashboard(name, question, VARIABLES, ANNOTATIONS, rows)
        (folder / f"{name}.json").write_text(text)


if __name__ == "__main__":
    main()
