import json
import math
import re
import sys

import pytest
from night import MONITORING, metrics_named_in
from schema import complaints_about

FILES = {path.stem: path.read_text() for path in sorted(MONITORING.glob("dashboards/*.json"))}
EVERYTHING = {"search": ".*", "device": ".*"}
every_dashboard = pytest.mark.parametrize("name", FILES)


def filled(query, choices):
    return re.sub(r"\$(\w+)", lambda name: (choices | {"__interval": "1s"})[name[1]], query)


def options_of(night, variable):
    """The values that Grafana would offer."""
    function, argument = re.fullmatch(
        r"(\w+)\((.*)\)", filled(variable["query"], EVERYTHING)
    ).groups()
    if function == "label_values":
        selector, _, label = argument.rpartition(", ")
        return night.ask(f"label/{label}/values", {"match[]": selector})
    assert function == "query_result"
    pattern = variable["regex"].strip("/").replace("(?<", "(?P<")
    rows = [each["metric"].items() for each in night.now(argument)]
    lines = [", ".join(f'{label}="{value}"' for label, value in row) for row in rows]
    return [re.search(pattern, line)["value"] for line in lines]


def has_data(night, query, is_instant):
    if is_instant:
        samples = [series["value"] for series in night.now(query)]
    else:
        samples = [sample for series in night.throughout(query) for sample in series["values"]]
    return any(math.isfinite(float(value)) for _, value in samples)


def test_files_are_what_the_generator_writes(host, tmp_path):
    host.run(sys.executable, "-B", MONITORING / "make_dashboards.py", tmp_path)
    written = {path.stem: path.read_text() for path in tmp_path.iterdir()}
    assert written == FILES, "run deploy/monitoring/make_dashboards.py"


@every_dashboard
def test_loads_in_grafanas_schema(name):
    assert complaints_about(json.loads(FILES[name])) == []


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ('"legendFormat"', '"legendFromat"'),
        ('"lineWidth"', '"lineWeight"'),
        ('"iconColor"', '"iconColour"'),
        ('"stepAfter"', '"stairs"'),
        ('"w": 4', '"w": "4"'),
        ('"bargauge"', '"bars"'),
        ('"percentunit"', '"share"'),
        ('"refresh": 2', '"refresh": 7'),
    ],
)
def test_the_schema_refuses_a_mistake(right, wrong):
    assert complaints_about(json.loads(FILES["searches"].replace(right, wrong, 1))) != []


@every_dashboard
def test_every_query_returns_data(night, name):
    dashboard = json.loads(FILES[name])
    variables = [each for each in dashboard["templating"]["list"] if each["type"] == "query"]
    options = {each["name"]: options_of(night, each) for each in variables}
    [status] = night.host.records("cultivar", "status", night.broker, "--json")
    assert options["search"] == ["1"] and status["device_class"] in options["device"]

    queries = [(each["expr"], False) for each in dashboard["annotations"]["list"]]
    for panel in dashboard["panels"]:
        queries += [(target["expr"], target["instant"]) for target in panel["targets"]]
    # A name that is misspelt on one side of an `or` would still give data.
    assert metrics_named_in(" ".join(query for query, _ in queries)) <= night.scraped_names()
    for choices in (EVERYTHING, {"search": "1", "device": status["device_class"]}):
        empty = [
            query for query, now in queries if not has_data(night, filled(query, choices), now)
        ]
        assert empty == []
    for query, now in queries:
        if "$search" in query:
            assert not has_data(night, filled(query, EVERYTHING | {"search": "2"}), now), query
