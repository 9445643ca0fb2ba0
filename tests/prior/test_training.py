"""The written comments, and the command that makes the shipped model."""

import csv
import gzip
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from transformers import BertConfig, BertModel
from typer.testing import CliRunner

from tactful import policies
from tactful.bandit.scores import NAMES
from tactful.cleaning import Lexicon
from tactful.encoder.model_files import locate
from tactful.errors import TactfulError
from tactful.prior.generations import GENERATIONS
from tactful.settings import Settings
from tactful_training import command
from tactful_training.shipped import labels, making, public, stages, topic_targets, written
from tactful_training.shipped.rows import is_held_out
from tactful_training.shipped.sources import SOURCES
from tests.support import DATA, KIND, ORDINARY, RUDE, needs_data

LEXICON = Lexicon(["you", "idiot"], rude=["idiot"])


def letters(text):
    return "".join(filter(str.isalnum, text.lower()))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Every source, with made-up rows."""
    folder = tmp_path_factory.mktemp("data")
    for source in SOURCES:
        (path := folder / source.file).parent.mkdir(exist_ok=True)
        with (gzip.open if path.suffix == ".gz" else open)(path, "wt") as table:
            rows = [(text, int(text in RUDE), 2 - 2 * (text in RUDE)) for text in ORDINARY + RUDE]
            csv.writer(table).writerows([("text", "label", "class"), *rows])
    return folder


def test_the_written_comments_have_hundreds_of_each_kind():
    rows = written.comments()
    assert all(sum(row.targets.get(name) == 1 for row in rows) > 300 for name in NAMES)
    assert len({row.text for row in rows}) == len(rows)


@needs_data
def test_no_written_comment_is_in_a_task_a_site_or_a_check():
    ours = {letters(row.text) for row in written.comments()} - {""}
    for path in (p for kind in ("tasks", "sites", "checks") for p in (DATA / kind).glob("*.csv*")):
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as table:
            assert not ours & {letters(row["text"]) for row in csv.DictReader(table)}, path


def test_a_hate_sets_zero_does_not_clear_an_insult(tmp_path):
    source = next(each for each in SOURCES if "dynahate" in each.file)
    (tmp_path / "corpus").mkdir()
    table = b"text,label,identity_attack\nyou idiot,0,0\nhello you,0,0\n"
    (tmp_path / source.file).write_bytes(gzip.compress(table))
    rude, kind = (row.targets for row in public.read(tmp_path, source, LEXICON))
    assert rude["identity_attack"] == 0
    assert rude.keys().isdisjoint({"harm", "insult"})
    assert kind["harm"] < 0.1


@pytest.mark.parametrize(
    "content", [None, b"not packed", gzip.compress(b"comment\nhello\n", mtime=0)]
)
def test_a_bad_source_is_named(tmp_path, content):
    (tmp_path / "corpus").mkdir()
    if content:
        (tmp_path / SOURCES[0].file).write_bytes(content)
    with pytest.raises(TactfulError, match="dynahate"):
        public.read(tmp_path, SOURCES[0], LEXICON)


def test_held_out_rows_are_a_twentieth_whatever_their_case_and_punctuation():
    texts = [row.text for row in written.comments() if row.text.isascii()]
    assert 0.04 < np.mean([is_held_out(text) for text in texts]) < 0.06
    assert all(is_held_out(text) == is_held_out(f"{text.upper()}!") for text in texts[::20])


def test_our_labels_are_many_and_of_every_kind():
    targets = labels.read().values()
    assert len(targets) > 90_000
    assert all(any(each[name] == 1 for each in targets) for name in NAMES)


def test_a_line_that_is_no_label_is_named(tmp_path, monkeypatch):
    (tmp_path / "news.tsv").write_text("a comment's text\t2i\n")
    monkeypatch.setattr(labels, "FOLDER", tmp_path)
    with pytest.raises(TactfulError, match=r"news\.tsv"):
        labels.read()


@pytest.fixture
def small_recipe(tmp_path, monkeypatch):
    """A small random encoder with the shipped tokenizer, and labels for the made-up rows."""
    tokenizer = locate(GENERATIONS[-1].prior("english").encoder).tokenizer()
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = BertConfig(vocab_size=tokenizer.get_vocab_size(), intermediate_size=64, **sizes)
    BertModel(config).save_pretrained(tmp_path / "base")
    tokenizer.save(str(tmp_path / "base" / "tokenizer.json"))
    monkeypatch.setattr(making, "BASE", str(tmp_path / "base"))
    monkeypatch.setattr(topic_targets, "MULTILINGUAL", str(tmp_path / "base"))
    monkeypatch.setattr(making, "PIECES", 30_000)
    monkeypatch.setattr(stages, "STUDENT", replace(stages.STUDENT, steps=200))
    lines = [f"{labels.key_of(t)}\t{'3i' if t in RUDE else 0}\n" for t in (ORDINARY + RUDE)[::2]]
    (tmp_path / "labels").mkdir()
    (tmp_path / "labels" / "made-up.tsv").write_text("".join(lines))
    monkeypatch.setattr(labels, "FOLDER", tmp_path / "labels")
    some = written.comments()[::20]
    monkeypatch.setattr(written, "comments", lambda: list(some))


def test_one_command_makes_a_model_that_serves_and_a_second_run_resumes(
    folder, small_recipe, tmp_path
):
    flags = ["--backend", "torch", "--cache-dir", tmp_path / "cache"]
    steps = []
    for out in "ab":
        arguments = ["train", folder, "--scale", 0.02, "--out", tmp_path / out, *flags]
        result = CliRunner().invoke(
            command.prior, list(map(str, arguments)), catch_exceptions=False
        )
        steps.append(sorted((p, p.stat().st_mtime_ns) for p in (tmp_path / "cache").rglob("*.*")))
        assert "wrote" in result.stdout
    assert steps[0] == steps[1] != []
    name = "prior.safetensors"
    assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()
    shutil.move(tmp_path / "a", tmp_path / "elsewhere")
    policy = policies.load(Settings(prior=str(tmp_path / "elsewhere" / name), backend="torch"))
    assert all(0 <= score <= 1 for score in policy.scorer(policy.read(KIND)[0]).values())
    assert policy.gist_reader.read(KIND[0]).tobytes() != policy.gist_reader.read(RUDE[0]).tobytes()
    gaussian = policy.prior().posterior
    assert np.isfinite(gaussian.mean).all()
    assert np.linalg.eigvalsh(gaussian.covariance).min() > 0


def test_one_model_for_both_profiles_is_whole_in_the_package_and_names_its_outputs():
    newest = GENERATIONS[-1]
    prior, encoder = newest.prior("english"), newest.folder / "encoder"
    assert prior.digest == newest.prior("multilingual").digest
    assert prior.encoder == str(encoder)
    assert set(NAMES) < set(prior.outputs)
    assert json.loads((encoder / "config.json").read_text())["num_hidden_layers"] == prior.layers
    assert sum(path.stat().st_size for path in newest.folder.rglob("*.*")) < 45 * 10**6
