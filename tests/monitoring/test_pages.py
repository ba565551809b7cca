import re

import pytest
from surface import documented_metrics


@pytest.mark.parametrize("name", ["broker", "worker"])
def test_page_passes_promtool(host, night, name):
    page = night.page(name)
    assert "cultivar_" in page
    host.run("promtool", "check", "metrics", stdin=page)


def test_docs_list_every_metric_and_its_labels_and_no_other(night):
    pages = night.page("broker") + night.page("worker")
    served = {}
    for name in re.findall(r"^# TYPE (\w+)", pages, re.MULTILINE):
        sample = re.search(rf"^{name}(_count)?[{{ ].*", pages, re.MULTILINE)[0]
        labels = set(re.findall(r'(\w+)="', sample))
        # A section's text gives the labels that all its metrics have.
        if labels & {"search", "seat"}:
            labels -= {"search", "task", "seat", "device_class"}
        served[name] = labels
    assert served == documented_metrics()


def test_prometheus_holds_what_status_says(host, night):
    [status] = host.records("cultivar", "status", night.broker, "--json")
    expected = {
        "cultivar_champion_latency_seconds": status["champion"]["latency_us"] / 1e6,
        "cultivar_speed_of_light_ratio": status["bound_us"] / status["champion"]["latency_us"],
        "cultivar_promotions_total": status["promotions"],
        "cultivar_verdicts_total": status["evaluated"],
        "cultivar_model_replies_total": status["model_calls"],
        "cultivar_model_tokens_total": status["input_tokens"] + status["output_tokens"],
        "cultivar_model_usd_total": status["usd"],
        "cultivar_budget_limit_usd": status["budget"]["usd"],
    }
    found = {name: float(night.now(f"sum({name})")[0]["value"][1]) for name in expected}
    assert found == pytest.approx(expected)
