"""Lists as people paste them, and the rules of other tools."""

import pytest

from tactful.errors import Invalid
from tactful.moderation.rules import files, lists
from tactful.moderation.rules.definitions import RuleList
from tests.moderation.test_rule_matching import matches
from tests.support import DATA, needs_data

WORDS = ["zorblax", "buy followers", "frob*"]


@pytest.mark.parametrize(
    "text",
    [
        "1. zorblax\n2. buy followers\n3) frob*",
        "1.zorblax\r\n2.buy followers\r\n3.frob*\r\n",
        "# Our list\n- zorblax\n* buy followers\n•frob*",
        '"zorblax", "buy followers", "frob*"',
        "['zorblax', 'buy followers', 'frob*']",
        "“zorblax”; `buy followers`\tfrob*",
        "zorblax|buy followers | frob*|zorblax",
        "1. zorblax 2. buy followers 3. frob*",
        "| Word |\n|---|\n| zorblax |\n| buy followers |\n| frob* |",
        "(zorblax|buy followers|frob*)",
    ],
)
def test_a_pasted_list_is_read(text):
    assert lists.read(text, "words") == lists.ReadList(WORDS, [])


def test_signs_that_belong_to_an_entry_stay():
    entries = [
        "--and",
        "-online",
        "#ad",
        "1.5x",
        "1,000 likes",
        "don't",
        "18+",
        "[url=",
        "*coin",
        "'tis",
    ]
    assert lists.read("\n".join(entries), "words").entries == entries


def test_a_long_list_has_an_entry_on_each_line_and_names_what_is_left_out():
    entries = [f"word{n}" for n in range(65_000)] + ["hi, nice blog", "- buy", "a|b"]
    found = files.read("\n".join([*entries, "x" * 101, "*"]).encode(), "blocklist.txt")
    assert RuleList.model_validate({"rules": found.rules}).rules[0].when.words == entries
    assert len(found.left_out) == 2 and "at most 100" in found.left_out[0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_is_read_in_any_usual_encoding(encoding):
    words = ["Blödmann", "Dummkopf", "blöde Kuh", "Schwätzer", "Großmaul", "Lügner"]
    [rule] = files.read("\r\n".join(words).encode(encoding), "wörter.txt").rules
    assert (rule["name"], rule["when"]) == ("wörter", {"words": words})


def test_mastodons_severities_become_actions():
    rows = "Our blocks\n#domain;#severity\n"
    rows += "a.example;suspend\nb.example;silence\nc.example;noop\nd*.example;\n"
    found = files.read(rows.encode(), "blocks.csv")
    assert [(rule["when"]["domains"], rule["then"]) for rule in found.rules] == [
        (["a.example"], "withhold"),
        (["b.example"], "review"),
    ]
    assert ["c.example" in found.left_out[0], "d*.example" in found.left_out[1]] == [True, True]


def test_a_rule_of_automoderators_is_never_made_wider():
    found = files.read(
        b"""---
body: [no, 420]
author:
    comment_karma: "< 10"
action: remove
---
title+body (regex): ['free\\s+karma']
action: filter
modmail: look
priority: 5
---
~body: hello
action: remove
---
body (starts-with): ["a.b"]
action: spam
moderators_exempt: false
---
body: [no, 420]
action: report
""",
        "automod.yaml",
    )
    first, second = (rule["when"] for rule in found.rules)
    assert matches("FREE  karma!", **first) and not matches("carefree karma", **first)
    assert matches("A.B c", **second) and not matches("axb c a.b", **second)
    assert ("roles" in first, "roles" in second) == (True, False)
    causes = ["comment_karma", "modmail, the check of title", "~body", "report"]
    assert [cause in said for cause, said in zip(causes, found.left_out, strict=True)] == [True] * 4


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "nothing"),
        (b"id,comment_content\n1,Hello there", "Import page"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not text"),
        (b"---\nbody: [a\naction: remove", "not valid YAML at line 3"),
        (b"---\na: &a [x]\nbody: *a\naction: remove", "alias"),
        (b"---\nbody: " + b"[" * 5000 + b"]" * 5000 + b"\naction: remove", "not valid YAML"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_refused_with_its_cause(content, cause):
    with pytest.raises(Invalid, match=cause):
        files.read(content, "file")


@needs_data
def test_the_shared_files_of_rules():
    def conditions(name):
        found = files.read((DATA / "files" / name).read_bytes(), name)
        assert found.left_out == []
        return [rule["when"] for rule in found.rules]

    assert [len(when["words"]) for when in conditions("discourse_watched_words.csv")] == [4]
    assert [len(when["domains"]) for when in conditions("mastodon_blocklist.csv")] == [5]
    members = {"roles": ["member", "trusted"]}
    assert conditions("automoderator.yaml") == [
        {"words": ["zorblax", "buy followers"], **members},
        {"domains": ["badsite.example"], "account_days_under": 2, **members},
    ]
