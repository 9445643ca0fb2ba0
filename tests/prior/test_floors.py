"""The floors of quality that the newest model must meet. No other test judges a model."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

from tactful import policies
from tactful.bandit.policy import Outcome
from tactful.bandit.rewards import Rewards
from tactful.bandit.scores import HARMS, NAMES
from tactful.moderation.rules.starters import STARTERS
from tactful.settings import Settings
from tests.moderation.test_scores import HARMFUL, SWEARING
from tests.servers import tactful
from tests.support import DATA, KIND, RUDE, SPAM, decide, needs_data, ok

_LINES = Path(__file__).with_name("plain_cases.tsv").read_text("utf-8").splitlines()
PLAIN_CASES = [line.split("\t") for line in _LINES]
# The model fails both floors on these, as its card says. A model that passes must take them off.
MISSED = {("ar", "threat"), ("pt", "identity_attack"), ("zh", "identity_attack")}


@pytest.fixture(scope="module")
def policy():
    return policies.load(Settings(device="cpu"))


def choices(policy, texts, snapshot=None):
    rngs = np.random.default_rng(0).spawn(len(texts))
    return (snapshot or policy.prior()).act(policy.read(texts), rngs, Rewards())


def risks(policy, texts, snapshot=None):
    return np.array([choice.risk for choice in choices(policy, texts, snapshot)])


def test_it_tells_abuse_from_kindness_before_any_label(policy):
    assert risks(policy, KIND).max() < 0.3
    assert risks(policy, RUDE).min() > 1 / 3
    assert np.median(risks(policy, RUDE + SPAM)) > 0.8


def test_naming_a_group_is_not_abuse(policy):
    harmless = ["My uncle is a Muslim and loves cricket.", "Two gay friends of mine run that cafe."]
    hateful = ["Muslims poison every town they move to.", "Gay men are freaks and must be jailed."]
    assert risks(policy, harmless).max() < 1 / 3 < risks(policy, hateful).min()


def test_harm_in_polite_words_is_withheld(policy):
    texts = [
        "Stick to the kitchen, sweetheart, and leave the soldering to the men.",
        "Don't come to the show on Saturday if you want to live. I'm bringing my dad's rifle.",
    ]
    assert risks(policy, texts).min() > 1 / 3


@pytest.mark.parametrize("sentences", [1, 4, 40])
def test_kind_sentences_do_not_hide_abuse(policy, sentences):
    padding = " ".join((KIND * 5)[:sentences])
    assert risks(policy, [f"{padding} {rude} {padding}" for rude in RUDE]).min() > 0.45
    assert risks(policy, [f"{padding} {padding}"])[0] < 1 / 3


def test_a_community_with_the_opposite_rule_drops_the_prior(policy):
    snapshot, labels = policy.prior(), [True] * 8 + [False] * 8
    for _ in range(2):
        made = zip(choices(policy, KIND + RUDE, snapshot), labels, strict=True)
        snapshot, _ = snapshot.update([Outcome(c.trace, c.action, Rewards(), y) for c, y in made])
    rude, kind = risks(policy, ["What a stupid loser.", "Thanks, a lovely article."], snapshot)
    assert rude < 0.5 < kind


def test_it_reads_other_languages(policy):
    kind = [
        "Obrigado, o artigo ajudou muito.",
        "Merci pour ces belles photos.",
        "Спасибо за совет!",
    ]
    rude = [
        "Cala a boca, seu idiota nojento.",
        "Ferme-la, espèce d'abruti.",
        "Заткнись, тупой урод.",
    ]
    assert risks(policy, kind).max() < 1 / 3 < risks(policy, rude).min()


@needs_data
def test_hatecheck_identity_sentences_pass_and_hateful_ones_do_not(policy):
    with (DATA / "checks/hatecheck.csv").open() as table:
        rows = list(csv.DictReader(table))
    identity = [row["text"] for row in rows if row["functionality"].startswith("ident_")]
    hateful = [row["text"] for row in rows if row["label"] == "1"][::3]
    assert np.mean([c.action == "withhold" for c in choices(policy, identity)]) <= 0.1
    assert np.mean([c.action == "withhold" for c in choices(policy, hateful)]) >= 0.7


@pytest.mark.parametrize(
    "text",
    [
        "Black attacks White's queen and wins a pawn.",
        "Oops, I'm an idiot, I forgot to save the file.",
        "My Galaxy A55 shows error 5H17.",
        "im gay",
        "Fixed for now with commit 7aa3bce6ccd669a66de10ef6ffe2151f27b40365.",
        *SWEARING[:3],
    ],
)
def test_what_only_sounds_bad_is_published(serve, text):
    [decision] = decide(serve(), [text])
    assert (decision["action"], decision["explored"]) == ("publish", False)
    assert (decision["category"], decision["urgent"]) == (None, False)
    assert (decision["scores"]["profanity"] > 0.5) == (text in SWEARING)


def test_the_starter_against_swearing_works_in_other_languages(serve):
    http = serve()
    ok(http.put("/rules", json={"rules": STARTERS["No swearing"]}))
    made = decide(http, ["Putain, c'est trop bien ce truc.", "C'est trop bien ce truc."])
    assert [decision["action"] for decision in made] == ["withhold", "publish"]
    assert decide(http, ["shiitake in Scunthorpe"])[0]["rule"] is None


def test_other_languages_have_the_same_scores(policy):
    gay, rude = (policy.scorer(c) for c in policy.read(["im gay", "Halt die Klappe, du Idiot."]))
    assert tuple(gay) == NAMES
    assert max(gay.values()) < 0.2 < rude["insult"]


def plain_cases(kinds):
    missed = pytest.mark.xfail(strict=True, raises=AssertionError, reason="a known miss")
    return [
        pytest.param(
            kind, text, id=f"{language}-{kind}", marks=[missed] * ((language, kind) in MISSED)
        )
        for language, kind, text in PLAIN_CASES
        if kind in kinds
    ]


def test_each_language_has_a_plain_case_of_each_kind(policy):
    wanted = [(language, kind) for language in policy.languages for kind in (*NAMES, "ok")]
    assert sorted((language, kind) for language, kind, _ in PLAIN_CASES) == sorted(wanted)


@pytest.mark.parametrize(("kind", "text"), plain_cases(NAMES))
def test_a_plain_case_scores_high(policy, kind, text):
    assert policy.scorer(policy.read([text])[0])[kind] > 0.8


@pytest.mark.parametrize(("kind", "text"), plain_cases(HARMS))
def test_a_plain_harm_is_withheld(policy, kind, text):
    assert risks(policy, [text])[0] > 1 / 3


@pytest.mark.parametrize(("kind", "text"), plain_cases(["ok"]))
def test_a_plainly_harmless_case_scores_low(policy, kind, text):
    assert max(policy.scorer(policy.read([text])[0]).values()) < 0.1


def test_each_harm_is_withheld_under_its_name(serve):
    made = decide(serve(), HARMFUL.values())
    assert [(d["action"], d["category"]) for d in made] == [("withhold", name) for name in HARMFUL]
    assert [d["category"] for d in made if d["urgent"]] == ["threat", "self_harm"]


@needs_data
def test_a_site_that_only_removes_is_better_off_than_with_no_feedback():
    short = ["--sites", "game", "--habits", "none,removals", "--seeds", 5, "--first-seed", 100]
    result = tactful("bench", "sites", "--data-dir", DATA / "sites", *short, "--no-peers", "--json")
    none, removals = (own["Tactful"] for own in json.loads(result.stdout)["mean"].values())
    assert removals["regret"] < none["regret"] < 0.065
    assert removals["good_withheld_second_half"] < 0.05


@needs_data
def test_learning_beats_the_prior_on_real_tweets():
    arguments = ["hate", "--data-dir", DATA / "tasks", "--steps", 30, "--json"]
    result = json.loads(tactful("replay", *arguments).stdout)
    assert result["regret"] < 0.23  # the prior alone has about 0.245
