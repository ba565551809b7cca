from pathlib import Path

import yaml
from host import ROOT
from night import MONITORING, metrics_named_in

CASES = Path(__file__).with_name("alerts_test.yaml")
GROUPS = yaml.safe_load((MONITORING / "alerts.yaml").read_text())["groups"]
RULES = {rule["alert"]: rule["expr"] for group in GROUPS for rule in group["rules"]}


def test_rules_pass_their_unit_tests(host):
    host.run("promtool", "test", "rules", CASES)


def test_each_alert_is_tested_both_firing_and_silent():
    cases = yaml.safe_load(CASES.read_text())["tests"]
    checks = [check for case in cases for check in case["alert_rule_test"]]
    tested = {(check["alertname"], "exp_alerts" in check) for check in checks}
    assert tested == {(name, fires) for name in RULES for fires in (True, False)}


def test_each_alert_is_documented():
    text = (ROOT / "docs/metrics.md").read_text()
    assert [name for name in RULES if f"`{name.removeprefix('Cultivar')}`" not in text] == []


def test_rules_name_only_what_was_scraped(night):
    named = metrics_named_in(" ".join(RULES.values()))
    assert named and named <= night.scraped_names()


def test_the_spent_quota_fired_and_nothing_else(night):
    fired = night.throughout('ALERTS{alertstate="firing"}')
    assert [each["metric"]["alertname"] for each in fired] == ["CultivarQuotaExhausted"]
