"""The shipped priors, and making one's own."""

import random

import numpy as np
import pytest

from tactful import labelled, policies
from tactful.cleaning import clean
from tactful.cleaning.lexicon import words
from tactful.errors import TactfulError
from tactful.prior.generations import GENERATIONS
from tactful.settings import PROFILES, Settings
from tactful_training import corpus
from tests.prior.test_floors import risks
from tests.servers import refused, tactful
from tests.support import DATA, KIND, ROOT, RUDE, decide, eventually, needs_data


def test_an_english_model_warns_of_another_language(http):
    decide(http, KIND * 5, "london")
    decide(http, ["Eu acho que o juiz errou naquele lance ontem à noite."] * 40, "lisboa")
    [warning] = eventually(lambda: http.get("/model?community=lisboa").json()["warnings"])
    assert http.get("/model?community=london").json()["warnings"] == []
    assert "tactful upgrade" in warning


@needs_data
def test_no_sentence_that_a_prior_is_fitted_on_is_one_of_hatecheck():
    checks = {tuple(words(clean(t))) for t in labelled.read(DATA / "checks/hatecheck.csv").texts}
    made = corpus.generated(3000 * sum(corpus.GENERATED.values()), random.Random(0))
    assert [row.text for row in made if tuple(words(row.text)) in checks] == []


def test_what_ships_is_for_its_profile():
    assert {name: GENERATIONS[0].prior(name).encoder for name in PROFILES} == PROFILES
    assert GENERATIONS[1].prior("multilingual").encoder == PROFILES["multilingual"]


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
