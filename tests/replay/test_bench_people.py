"""The benchmarks of floods, names and the adviser, at a small size and with the newest model."""

import re

import pytest

from tactful import policies
from tactful_replay.bench.adviser import session
from tactful_replay.bench.house import rules as house_rules
from tests.replay.test_bench_commands import ROWS, bench, table, write
from tests.support import DATA, needs_data


@pytest.fixture(autouse=True)
def default_model(monkeypatch, newest):
    monkeypatch.setattr(policies, "load", lambda _: newest)


def numbers(cell):
    return [float(number) for number in re.findall(r"-?[\d.]+", cell)]


@needs_data
def test_floods_and_raids_are_held_and_warned_of(monkeypatch):
    monkeypatch.setattr("tactful_replay.bench.authors.session.SITES", ["game"])
    monkeypatch.setattr("tactful_replay.bench.authors.month.A_DAY", 40)
    flood, raid, good, copies, *_ = table(
        bench("authors", DATA / "sites", "--seeds", 1, "--days", 8)
    )["game"]
    assert (numbers(flood)[0] >= 90, numbers(raid)[0] >= 80, numbers(good)[0] < 2) == (True,) * 3
    warned, raids, after = numbers(copies)
    assert (warned, after <= 10) == (raids, True)


def test_names(tmp_path):
    (tmp_path / "names.txt").write_text("Ann Lee\n\nBuyCheapViagra\nhttps://ann.example\nBob\n")
    rows = table(bench("names", tmp_path / "names.txt"))
    assert rows["names.txt"] == ["4", "25.00%", "BuyCheapViagra"]


def test_counts(tmp_path):
    rows = table(bench("counts", write(tmp_path / "talk.csv", ROWS, 64), "--decisions", 128))
    without, with_rules, added = map(float, rows["16"])
    assert added == pytest.approx(with_rules - without, abs=0.02)


@needs_data
def test_an_adviser_teaches_a_rule_that_is_only_in_the_guidelines(monkeypatch):
    every = house_rules.read
    monkeypatch.setattr(house_rules, "read", lambda c: [r for r in every(c) if r.name == "Trudeau"])
    monkeypatch.setattr(session, "SITES", ["game"])
    monkeypatch.setattr(session, "ADVISERS", dict(list(session.ADVISERS.items())[:2]))
    rows = table(bench("adviser", DATA, "--seeds", 1, "--steps", 40))
    assert numbers(rows["wrong 1 in 10"][0])[0] < numbers(rows["no adviser"][0])[0]
    without, advised, _ = (numbers(cell)[0] for cell in rows["mean"])
    assert without < 10 < 50 < advised
