"""The shipped priors, and making one's own."""

import csv
import random

import numpy as np
import pytest

from tactful import labelled, policies
from tactful.bandit.policy import Outcome
from tactful.bandit.rewards import Rewards
from tactful.cleaning import clean
from tactful.cleaning.lexicon import words
from tactful.errors import TactfulError
from tactful.prior import file
from tactful.settings import PROFILES, Settings
from tactful_training import corpus
from tests.servers import refused, tactful
from tests.support import DATA, KIND, ROOT, RUDE, SPAM, decide, needs_data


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


def test_the_multilingual_profile_reads_other_languages():
    policy = policies.load(Settings(profile="multilingual", backend="torch"))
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
    assert policy.english is None


def test_the_english_profile_warns_of_another_language(http):
    decide(http, KIND * 5, "london")
    decide(http, ["Eu acho que o juiz errou naquele lance ontem à noite."] * 40, "lisboa")
    assert http.get("/model?community=london").json()["warnings"] == []
    [warning] = http.get("/model?community=lisboa").json()["warnings"]
    assert "TACTFUL_PROFILE=multilingual" in warning


@needs_data
def test_hatecheck_identity_sentences_pass_and_hateful_ones_do_not(policy):
    with (DATA / "checks/hatecheck.csv").open() as table:
        rows = list(csv.DictReader(table))
    identity = [row["text"] for row in rows if row["functionality"].startswith("ident_")]
    hateful = [row["text"] for row in rows if row["label"] == "1"][::3]
    assert np.mean([c.action == "withhold" for c in choices(policy, identity)]) <= 0.1
    assert np.mean([c.action == "withhold" for c in choices(policy, hateful)]) >= 0.7


@needs_data
def test_no_sentence_that_a_prior_is_fitted_on_is_one_of_hatecheck():
    checks = {tuple(words(clean(t))) for t in labelled.read(DATA / "checks/hatecheck.csv").texts}
    made = corpus.generated(3000 * sum(corpus.GENERATED.values()), random.Random(0))
    assert [row.text for row in made if tuple(words(row.text)) in checks] == []


def test_what_ships_is_for_its_profile():
    assert {name: file.earlier(name).encoder for name in PROFILES} == PROFILES
    assert file.shipped("multilingual").encoder == PROFILES["multilingual"]


@pytest.fixture
def history(tmp_path):
    rows = [f'"{text} ({n})",{int(text in RUDE)}' for n in range(8) for text in KIND + RUDE]
    (tmp_path / "history.csv").write_text("\n".join(["text,label", *rows]))
    return tmp_path / "history.csv"


def test_a_fit_repeats_exactly_and_its_file_is_all_that_a_service_needs(
    small_encoder, history, tmp_path
):
    for run in "ab":
        flags = ["--encoder", small_encoder, "--backend", "torch", "--cache-dir", tmp_path / run]
        result = tactful(
            "prior", "fit", history, "--rows", 60, "--out", tmp_path / f"{run}.st", *flags
        )
        assert "held out" in result.stdout, result.stderr
    assert (tmp_path / "a.st").read_bytes() == (tmp_path / "b.st").read_bytes()
    policy = policies.load(Settings(prior=str(tmp_path / "a.st"), backend="torch"))
    assert policy.encoder.files.folder == small_encoder
    assert policy.encoder.adapter.factors
    assert np.isfinite(risks(policy, KIND)).all()


def test_a_fit_needs_both_labels(history):
    history.write_text("text,label\nyou fool,1\nyou clown,1\n")
    refused(tactful("prior", "fit", history), "no harmless comment")


@pytest.mark.parametrize("harm", ["absent", "empty", "cut", "flipped", "other tensors"])
def test_a_bad_prior_file_is_named(tmp_path, small_encoder, harm):
    good = (ROOT / "tactful/prior/shipped/english.safetensors").read_bytes()
    middle = len(good) // 2
    contents = {
        "empty": b"",
        "cut": good[:middle],
        "flipped": good[:middle] + bytes([good[middle] ^ 1]) + good[middle + 1 :],
        "other tensors": (small_encoder / "model.safetensors").read_bytes(),
    }
    if harm in contents:
        (tmp_path / "mine.st").write_bytes(contents[harm])
    with pytest.raises(TactfulError, match=r"mine\.st"):
        policies.load(Settings(prior=str(tmp_path / "mine.st")))


def test_a_prior_is_refused_on_other_weights_and_an_encoder_without_one_knows_nothing(
    small_encoder,
):
    own = {"encoder": str(small_encoder), "backend": "torch"}
    english = str(ROOT / "tactful/prior/shipped/english.safetensors")
    with pytest.raises(TactfulError, match="other weights"):
        policies.load(Settings(prior=english, **own))
    assert set(risks(policies.load(Settings(**own)), KIND + RUDE)) == {0.5}
