"""These tests apply rules to texts, with no service and no model."""

import functools

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from tactful.moderation.records import Comment
from tactful.moderation.rules import links
from tactful.moderation.rules.definitions import MAX_ITEMS, RuleList
from tactful.moderation.rules.rulebook import Rulebook
from tactful.moderation.rules.starters import STARTERS
from tactful.moderation.rules.words import lexicon_of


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
    assert [text for text in others if matches(text, domains=["https://www.evil.com/x"])] == []
    assert matches("http://xn--bcher-kva.de", domains=["bücher.de"])
    assert matches("http://BÜCHER.de", domains=["xn--bcher-kva.de"])
    text = "https://a.shop.co.uk/x, me.blogspot.com, http://10.1.2.3/x and main.py"
    assert links.registered(text) == ["shop.co.uk", "me.blogspot.com", "10.1.2.3"]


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
        ({"when": {"words": ["a"] * (MAX_ITEMS + 1)}}, "limit is 50,000"),
        ({"when": {"words": ["a*b"] * 1001}}, "limit is 1,000"),
        ({"when": {"domains": ["not a domain"]}}, "is not a domain"),
        ({"when": {"scores_over": {"spam": 80}}}, "less than or equal to 1"),
        ({"when": {}}, "has no condition"),
        ({"when": {"word": ["a"]}}, "Extra inputs"),
        ({"when": {"unlike": ["a"]}}, "without `like`"),
        ({"when": {"like": []}}, "needs an example"),
        ({"when": {"has": ["link"]}, "then": "ignore"}, "needs the words"),
    ],
)
def test_a_rule_that_cannot_work_is_refused(rule, cause):
    with pytest.raises(ValidationError, match=cause):
        book_of(rule)


def test_the_starters_do_what_they_say():
    def name(starter, text):
        found = finding(book_of(*STARTERS[starter]), text)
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
