"""These tests apply rules to texts, with no service and no model."""

import functools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from tactful.moderation.records import Comment
from tactful.moderation.rules import domains, patterns
from tactful.moderation.rules.definitions import MAX_ITEMS, RuleList
from tactful.moderation.rules.rulebook import Rulebook
from tactful.moderation.rules.starters import STARTERS
from tactful.moderation.rules.words import lexicon_of
from tests.support import DATA, needs_data


@functools.cache
def lexicon():
    return lexicon_of("english")


def book_of(*rules):
    named = [{"name": str(n), "then": "withhold", **rule} for n, rule in enumerate(rules)]
    return Rulebook(RuleList.model_validate({"rules": named}).rules, lexicon)


def finding(book, text):
    return book.apply(Comment(text, "default"), 0, 0, read=None)


def matches(text, **when):
    return finding(book_of({"when": when}), text).rule is not None


@pytest.mark.parametrize("word", ["zorblax", "pineapple"])
def test_a_word_is_found_through_each_disguise(word):
    book = book_of({"when": {"words": [word.title()]}})
    for disguised in [
        word.upper(),
        " ".join(word),
        ".".join(word),
        "\u200b".join(word),
        word.replace("a", "4").replace("o", "0").replace("i", "1"),
        word.replace("a", "@"),
        word.replace("a", "а"),
        word.replace("a", "aaaaa"),
        word.replace("a", "*"),
        word.replace("a", "á"),
        word.replace("a", "&#97;"),
        "".join(chr(ord(c) + 0xFEE0) for c in word),
        f"{word[:3]}<b></b>{word[3:]}",
        f"{word[:3]}**{word[3:5]}**{word[5:]}",
        f"{word[:3]}-{word[3:]}",
        f"`{word}`",
        f"#{word}",
        f"@{word}",
        f"{word}'s",
        f"({word})",
    ]:
        assert finding(book, f"I like {disguised} very much").rule, disguised


@pytest.mark.parametrize(
    ("word", "hits", "misses"),
    [
        ("ass", ["you ass!", "a$$"], ["classic bass", "assassin", "my Galaxy A55"]),
        ("cunt", ["c u n t"], ["Scunthorpe"]),
        ("ship", ["a ship."], ["workmanship", "ships", "relationshipgoals"]),
        ("can", ["I can."], ["I can't", "I can’t"]),
        ("buy now", ["BUY\n now", "buy-now"], ["buy it now", "buy nowhere", "buy. Now"]),
        ("crypto*", ["crypto", "Cryptocoins", "crypt0z0rbs"], ["anticrypto"]),
        ("*coin", ["dogecoin", "coin"], ["coins"]),
        ("f*ck*", ["flocks", "fck"], ["f back", "of luck"]),
        ("free * cards", ["free gift cards"], ["free cards", "free big gift cards"]),
        ("c++", ["I use C++."], ["plan c"]),
        ("face", ["my face"], ["nice 😀"]),
        ("🍆", ["hey🍆🍆"], ["eggplant"]),
        ("Straße", ["STRASSE"], ["Straßenbahn"]),
        ("дурак", ["ты ДУРАК"], ["дураками"]),
        ("赌博", ["我喜欢赌博啊"], ["赌气博士"]),
        ("कम", ["बहुत कम है"], ["कमी"]),
    ],
)
def test_only_whole_words_match(word, hits, misses):
    assert [text for text in hits + misses if matches(text, words=[word])] == hits


@pytest.mark.parametrize(
    ("words", "text", "read_as"),
    [
        (["damn"], "Damn, that is d4mn good", ", that is good"),
        (["*fuck*"], "un-fucking-believable Fucking great", "un--believable great"),
        (["d*n"], "damn darn dorn dann good", "good"),
        (["holy cow", "cow pie"], "a holy cow pie here", "a here"),
        (["straße"], "Straße ist Straße weit", "ist weit"),
        (["damn"], "damn", "."),
    ],
)
def test_ignored_words_are_cut_out(words, text, read_as):
    assert finding(book_of({"when": {"words": words}, "then": "ignore"}), text).read_as == read_as


@pytest.mark.parametrize(
    "text",
    [
        "see https://evil.com/a?b",
        "see EVIL.COM.",
        "see...evil.com",
        "www.evil.com",
        "http://shop.evil.com:8080",
        "http://good.org@evil.com/",
        "http://evil.com./",
        "http://%65vil.com",
        "https:\\\\evil.com",
        '<a href="//evil.com">good.org</a>',
        "<a href=https://evil&#46;com>here</a>",
        "[good.org](https://evil.com)",
        "[url=http://evil.com]http://good.org[/url]",
        "[url=http://good.org]evil.com[/url]",
        "https://good.org,https://evil.com",
        "ｅｖｉｌ．ｃｏｍ",
        "ev\u200bil.com",
        "evil[.]com",
        "_evil.com_",
    ],
)
def test_links_are_found_in_every_markup(text):
    assert matches(text, domains=["evil.com"])
    assert matches(text, has=["link"])


def test_a_domain_covers_only_itself_and_its_subdomains():
    others = ["notevil.com", "evil.com.good.org", "https://good.org/evil.com", "evil.community"]
    others += ["https://evil.com@good.org", "bob@evil.com", "evil.com@mail.org"]
    assert [text for text in others if matches(text, domains=["https://www.evil.com/"])] == []
    assert matches("http://xn--bcher-kva.de", domains=["bücher.de"])
    assert matches("http://BÜCHER.de", domains=["xn--bcher-kva.de"])
    text = "https://a.shop.co.uk/x, me.blogspot.com, http://10.1.2.3/x and main.py"
    assert domains.to_ban(text) == [
        "a.shop.co.uk/x",
        "a.shop.co.uk",
        "shop.co.uk",
        "me.blogspot.com",
        "10.1.2.3/x",
        "10.1.2.3",
    ]


@pytest.mark.parametrize(
    ("kind", "hits", "misses"),
    [
        (
            "link",
            ["t.me/deals", "http://10.0.0.1", "[x](deals.shop)", "at deals.xyz"],
            [
                "Run main.py",
                "The end.It is",
                "e.g. 3.14",
                "and/or",
                "a@b.com",
                "a.b/c",
                "x = a // b",
            ],
        ),
        (
            "phone",
            [
                *("call 555-123-4567", "(212) 555-0187", "2125550187", "+44 20 7946 0958"),
                *("07911 123456", "06 12 34 56 78", "tel:+4915123456789", "ring 0151 23456789."),
                "call me...212-555-0187",
            ],
            [
                *("on 2024-01-15 10:30", "1,000,000,000", "1 000 000 000", "192.168.100.200"),
                *("ISBN 978-3-16-148410-0", "pi is 3.14159265358", "https://a.org/2125550187"),
                *("at 1700000000", "1990-2000", "scores 10 20 30 40", "order 12345678"),
            ],
        ),
        (
            "email",
            ["bob.s+x@mail.example.org", "bob [at] mail [dot] com"],
            ["@bob.smith hi", "2@3.50", "meet me at home.It is"],
        ),
    ],
)
def test_what_a_text_has(kind, hits, misses):
    assert [text for text in hits + misses if matches(text, has=[kind])] == hits


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ({"when": {"pattern": "ab(?=c)"}}, r"at character 3, '\(\?='"),
        ({"when": {"pattern": ["a", r"(a)\1"]}}, "at character 4"),
        ({"when": {"pattern": [r"\pL{10}"] * 3}}, "limit of 20,000 instructions"),
        ({"when": {"words": ["*"]}}, "nothing to look for"),
        ({"when": {"words": ["\u200b"]}}, "nothing to look for"),
        ({"when": {"words": []}}, "at least 1 item"),
        ({"when": {"words": ["a"] * (MAX_ITEMS + 1)}}, "limit is 100,000"),
        ({"when": {"words": ["a*b"] * 1001}}, "limit is 1,000"),
        ({"when": {"domains": ["not a domain"]}}, "is not a domain"),
        ({"when": {"scores_over": {"spam": 80}}}, "less than or equal to 1"),
        ({"when": {}}, "has no condition"),
        ({"when": {"word": ["a"]}}, "Extra inputs"),
        ({"when": {"unlike": ["a"]}}, "but no examples"),
        ({"when": {"like": []}}, "needs an example"),
        ({"when": {"has": ["link"]}, "then": "ignore"}, "needs the words"),
    ],
)
def test_a_rule_that_cannot_work_is_refused(rule, cause):
    with pytest.raises(ValidationError, match=cause):
        book_of(rule)


def test_the_starters_do_what_they_say():
    def name(starter, text):
        rules = (rule for rule in STARTERS[starter] if "scores_over" not in rule["when"])
        found = finding(book_of(*rules), text)
        return found.read_as or (found.rule and found.rule.name)

    addresses = "Hold phone numbers and addresses"
    assert name(addresses, "She lives at 42 Elm Tree Road.") == "Street addresses"
    assert name(addresses, "It took 3 hours to drive there.") is None
    assert name("No swearing", "what the f*ck") == "No swearing"
    assert name("No swearing", "shiitake in Scunthorpe") is None
    assert name("Allow swearing", "fucking great, you idiot") == "great, you idiot"
    assert name("Hold newcomers' links", "see example.com") == "Links from newcomers"


@given(st.text(st.sampled_from("ab*. @/:[]()<>%İß😀\u0307\n-+1") | st.characters(codec="utf-8")))
def test_no_text_breaks_a_rule(text):
    book = book_of(
        {"when": {"words": ["a", "b*b", "*ab"]}, "then": "ignore"},
        {"when": {"has": ["link", "phone", "email"], "domains": ["a.b"], "pattern": "a+"}},
        {"when": {"words": ["zorblax"]}},
    )
    assert finding(book, f"zorblax . {text}").rule


@needs_data
def test_the_shared_cases_are_all_right():
    lines = (DATA / "checks/rule_cases.jsonl").read_text().splitlines()
    cases = list(map(json.loads, filter(None, lines)))
    assert len(cases) >= 88
    assert [c for c in cases if matches(c["text"], **c["when"]) != c["should_match"]] == []


@pytest.mark.parametrize(
    ("word", "hit", "miss"),
    [
        ("--and", "run it with --AND now", "this -- and that"),
        ("how-to", "a how-to guide", "how to do it"),
        ("[dot]", "spam [dot] com", "The end."),
        ("&amp;", "this &amp; that", "this & that"),
        ("th\u0435", "th\u0435 best", "the best"),
        ("f***", "oh f*** it", "thanks for that"),
        ("s**t", "S**T happens", "start here"),
        ("*.ru", "see mail.ru today", "the ru language"),
        ("c++", "I like C++.", "abc++"),
        ("zorblax", "\u202exalbroz", "xalbroz"),
    ],
)
def test_an_entry_covers_what_was_written_and_no_more(word, hit, miss):
    assert (matches(hit, words=[word]), matches(miss, words=[word])) == (True, False)
    assert book_of({"when": {"words": [word, "other"]}}).entries("0", hit) == [word]


def test_an_entry_with_signs_can_be_ignored():
    book = book_of({"when": {"words": ["f***", "damn"]}, "then": "ignore"})
    assert finding(book, "Damn, f*** this\nfor good").read_as == ", this\nfor good"


@pytest.mark.parametrize(
    ("entry", "hit", "miss"),
    [
        ("https://www.youtube.com/@Spam", "m.youtube.com/@spam/videos", "youtube.com/@spammer"),
        (
            "youtube.com/watch?v=A1&si=x",
            "https://youtube.com/watch?t=4&v=A1",
            "youtube.com/watch?v=B",
        ),
        ("discord.gg/raid", "\u770bdiscord.gg/raid\u4e86\u89e3", "discord.gg/moss/raid"),
        ("https://bad.example/", "(see https://bad.example:8443.)", "https://notbad.example/"),
    ],
)
def test_an_address_covers_only_its_part_of_a_site(entry, hit, miss):
    assert (matches(hit, domains=[entry]), matches(miss, domains=[entry])) == (True, False)


@pytest.mark.parametrize(
    ("kind", "hit", "miss"),
    [
        ("masked_link", "[bank.com](https://evil.com)", "[bank.com](https://www.bank.com/a)"),
        (
            "masked_link",
            '<a href="//evil.com">https://bank.com</a>',
            '<a href="//a.com">main.py</a>',
        ),
        ("masked_link", "[url=http://evil.com]www.bank.com[/url]", "[url]http://bank.com[/url]"),
        ("image", "![a](upload://b7.png)", "[log|attachment](upload://b7.txt)"),
        ("image", "[img]https://a.com/1[/img]", '<img class="emoji" src="/smile.png" alt=":)">'),
        ("link", "pills at viewzoom.online", "It rained.Shop early, said window.click(x)"),
    ],
)
def test_kinds_of_links_are_told_apart(kind, hit, miss):
    assert (matches(hit, has=[kind]), matches(miss, has=[kind])) == (True, False)


@pytest.mark.parametrize(
    ("pattern", "hit", "miss"),
    [
        (r"(?i)\bдурак\b.*\bты\b", "Дурак ты", "дураки ты"),
        (r"^\w+$", "спасибо", "спасибо!"),
        (r"\bcasino\b", "最好的casino网站", "écasino"),
        (r"\b\Qc++\E {x}\B", "é c++ {x}", "éc++ {x}"),
        (r"\bidiot\b", "you \u202etoidi", "éidiot"),
    ],
)
def test_patterns_know_the_words_of_any_script(pattern, hit, miss):
    assert (matches(hit, pattern=pattern), matches(miss, pattern=pattern)) == (True, False)


def test_patterns_are_refused_at_the_first_that_passes_the_limit(monkeypatch):
    compiled, real = [], patterns.compiled
    monkeypatch.setattr(patterns, "compiled", lambda each: compiled.append(each) or real(each))
    with pytest.raises(ValidationError, match="pass the limit"):
        book_of({"when": {"pattern": [rf"\pL{{5}}{n}" for n in range(2000)]}})
    assert len(compiled) < 10


def test_a_ban_is_offered_for_where_a_link_goes_and_not_for_its_label():
    assert domains.to_ban("[bank.com](https://spam.blog.org/)") == ["spam.blog.org", "blog.org"]
