"""Exports whose rows are nested, wrapped or marked, and files that have rules and no comments."""

import json

import pytest

from tactful import labelled
from tactful.errors import TactfulError
from tactful.labelled import LabelledFile
from tests.support import DATA, KIND, RUDE, needs_data

FILES = DATA / "files"


@needs_data
@pytest.mark.parametrize(
    "name", ["discord_exporter.json", "youtube_takeout.csv", "reddit_dump.ndjson"]
)
def test_an_export_of_texts_gives_its_six_comments(name):
    texts = labelled.read(FILES / name, label="ok").texts
    assert len(texts) == 6 and texts[0] == "Thanks, the second method worked for me."
    assert not [text for text in texts if "{" in text or "[" in text]
    with pytest.raises(TactfulError, match="which column is the label"):
        labelled.read(FILES / name)


@needs_data
def test_reddits_moderation_log():
    file = LabelledFile(FILES / "reddit_modlog_listing.json")
    first, *_ = file.entries()
    assert (file.ok, file.toxic, file.skipped, first.author) == (6, 5, 2, "user0")


@needs_data
@pytest.mark.parametrize(
    "name", ["discourse_watched_words.csv", "mastodon_blocklist.csv", "automoderator.yaml"]
)
def test_a_file_of_rules_is_sent_to_the_rules_page(name):
    with pytest.raises(TactfulError, match="Rules page") as refusal:
        labelled.read(FILES / name)
    assert "--label" not in str(refusal.value)


def test_a_discord_export_of_any_size_gives_only_what_members_wrote(tmp_path):
    def message(text, type="Default", is_bot=False):
        return {"type": type, "content": text, "author": {"id": 7, "isBot": is_bot}, "embeds": [{}]}

    messages = [message(f"{n} " + "word " * 200) for n in range(5000)]
    messages += [message("Pinned a message.", "ChannelPinnedMessage"), message("Hi", is_bot=True)]
    path = tmp_path / "general.json"
    path.write_text(json.dumps({"guild": {"id": "1"}, "messages": messages}), "utf-16")
    file = LabelledFile(path, label="ok")
    assert {entry.author for entry in file.entries()} == {"7"}
    assert (file.ok, file.skipped) == (5000, 2)
    path.write_text(path.read_text("utf-16")[:-900])
    with pytest.raises(TactfulError, match="not a readable JSON file"):
        labelled.read(path, label="ok")


def test_rows_that_have_a_list_of_their_own_are_not_nested(tmp_path):
    rows = [{"text": t, "label": int(t in RUDE), "comments": [{"text": "x"}]} for t in KIND + RUDE]
    path = tmp_path / "rows.jsonl"
    path.write_text("\n".join(map(json.dumps, rows)))
    assert labelled.read(path).texts == KIND + RUDE


def marked(tmp_path, column, mark="x"):
    path = tmp_path / "sheet.csv"
    rows = [f"{text};{mark * (text in RUDE)}" for text in KIND + RUDE]
    path.write_text("\n".join([f"Comment;{column}", *rows]))
    return path


@pytest.mark.parametrize(("column", "mark"), [("Removed?", "x"), ("spam", "X"), ("toxic", "✓")])
def test_a_mark_is_a_removal_and_a_blank_is_ok(tmp_path, column, mark):
    assert labelled.read(marked(tmp_path, column, mark)).toxic == [t in RUDE for t in KIND + RUDE]


@pytest.mark.parametrize("column", ["approved", "checked"])
def test_a_mark_under_an_unclear_name_is_asked_about(tmp_path, column):
    path = marked(tmp_path, column)
    with pytest.raises(TactfulError, match="mark the good comments or the bad"):
        labelled.read(path)
    assert sum(labelled.read(path, toxic_value=["x"]).toxic) == len(RUDE)
    assert sum(labelled.read(path, ok_value=["x"]).toxic) == len(KIND)
