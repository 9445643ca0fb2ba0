"""These tests check the alerts and the dashboard against promtool and the exposed metrics."""

import json
import re
import subprocess

import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.servers import program
from tests.support import ROOT, settled, teach

RULES = ROOT / "service/alerts.yml"
ALERTS = {rule["alert"]: rule for rule in yaml.safe_load(RULES.read_text())["groups"][0]["rules"]}
PANELS = json.loads((ROOT / "service/grafana.json").read_text())["panels"]
QUERIES = [t["expr"].replace("$__rate_interval", "5m") for p in PANELS for t in p["targets"]]


def promtool(*arguments, **more):
    result = subprocess.run(
        [program("promtool"), *arguments], capture_output=True, text=True, **more
    )
    assert result.returncode == 0, result.stdout + result.stderr


def test_every_query_parses_and_names_what_is_exposed(http, tmp_path):
    rules = [{"record": f"panel_{n}", "expr": query} for n, query in enumerate(QUERIES)]
    (tmp_path / "panels.yml").write_text(
        yaml.dump({"groups": [{"name": "panels", "rules": rules}]})
    )
    promtool("check", "rules", RULES, tmp_path / "panels.yml")

    teach(http)
    settled(http)
    http.post("/decide", json={"text": "hi"})
    families = text_string_to_metric_families(http.get("/metrics").text)
    exposed = {sample.name: set(sample.labels) for family in families for sample in family.samples}
    for query in [*QUERIES, *(rule["expr"] for rule in ALERTS.values())]:
        for name, matchers in re.findall(r"\b((?:tactful|process)_\w+)(\{.*?\})?", query):
            used = {*re.findall(r"(\w+)=", matchers), *re.findall(r"by \((\w+)\)", query)}
            assert used - {"job"} <= exposed[name], query


def test_each_alert_fires_on_its_fault_and_none_on_a_healthy_service(tmp_path):
    healthy = {
        'up{job="tactful-service", instance="a"}': "1+0x60",
        'tactful_requests_total{status="200"}': "0+600x60",
        'tactful_decisions_total{action="publish"}': "0+500x60",
        'tactful_decisions_total{action="withhold"}': "0+100x60",
        'tactful_request_seconds_bucket{route="/decide", le="0.25"}': "0+600x60",
        'tactful_request_seconds_bucket{route="/decide", le="1"}': "0+600x60",
        'tactful_request_seconds_bucket{route="/decide", le="+Inf"}': "0+600x60",
        'tactful_update_seconds_count{kind="batch"}': "0+1x60",
        "tactful_feedback_backlog": "5+0x60",
    }
    faults = {
        "TactfulDown": {'up{job="tactful-service", instance="a"}': "0+0x60"},
        "TactfulFailing": {'tactful_requests_total{status="503"}': "0+60x60"},
        "TactfulOverloaded": {'tactful_errors_total{kind="overload"}': "0+60x60"},
        "TactfulSlow": {'tactful_request_seconds_bucket{route="/decide", le="0.25"}': "0+0x60"},
        "TactfulNoTrainer": {"tactful_feedback_backlog": "5"},
        "TactfulNotLearning": {'tactful_update_seconds_count{kind="batch"}': "3+0x60"},
        "TactfulBackgroundErrors": {'tactful_errors_total{kind="train"}': "0+1x60"},
        "TactfulWithholdsNearlyAll": {'tactful_decisions_total{action="publish"}': "0+1x60"},
        "TactfulLabelFlood": {"tactful_label_floods": "1+0x60"},
        "TactfulWithheldShare": {"tactful_guard_alerts": "1+0x60"},
        "TactfulWebhookStuck": {"tactful_webhook_backlog": "2+0x60"},
    }
    assert faults.keys() == ALERTS.keys()
    firing = 'count by (alertname) (ALERTS{alertstate="firing"})'
    tests = [
        {
            "interval": "1m",
            "input_series": [{"series": s, "values": v} for s, v in (healthy | fault).items()],
            "promql_expr_test": [{"expr": firing, "eval_time": "50m", "exp_samples": expected}],
        }
        for name, fault in [(None, {}), *faults.items()]
        for expected in [[{"labels": f'{{alertname="{name}"}}', "value": 1}] * bool(name)]
    ]
    (tmp_path / "tests.yml").write_text(yaml.dump({"rule_files": [str(RULES)], "tests": tests}))
    promtool("test", "rules", tmp_path / "tests.yml")
