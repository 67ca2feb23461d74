from pathlib import Path

import yaml

from tests.deploy.support import CHART, ROOT, of_kind, output, render
from tests.servers import need

RULES = yaml.safe_load((CHART / "files/alerts.yaml").read_text())


def test_the_rules_fire_for_faults_and_not_for_health():
    assert "SUCCESS" in output(
        need("promtool"), "test", "rules", Path(__file__).with_name("alerts.test.yaml")
    )


def test_each_alert_has_its_runbook_and_the_chart_has_the_same_rules():
    for rule in RULES["groups"][0]["rules"]:
        page, _, anchor = rule["annotations"]["runbook"].partition("#")
        assert f"### {anchor}\n" in (ROOT / page).read_text().lower()
    objects = render({"monitoring": {"rules": True, "serviceMonitor": True, "labels": {"a": "b"}}})
    assert of_kind(objects, "PrometheusRule")[0]["spec"] == RULES
    assert of_kind(objects, "ServiceMonitor")[0]["metadata"]["labels"]["a"] == "b"
