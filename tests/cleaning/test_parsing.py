"""A comment is parsed as its readers see it, and the newest reader reads those parts."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tactful.cleaning import Lexicon, clean, parse
from tactful.cleaning.parts_reader import PartsReader
from tactful.moderation import likeness
from tactful.prior import generations
from tests.support import QUOTING

THREAT = "I will find you and kill you"
MARKUP = [
    *("[quote]", "[/quote]", "<blockquote>", "</blockquote>", "> ", "\n", "`", "```", "![", "["),
    *("](", ")", "]", "<a ", 'href="', '"', ">", "</a>", "<img ", "[url=", "[/url]", "[img]", "@"),
    *("https://", "a.com", "upload://", "\u202e", "\u202c", "\u05e9", "\ud800", "word ", "!", "'"),
]


@pytest.fixture(scope="module")
def read():
    return PartsReader(Lexicon.loads(generations.named("0.3.0").prior("english").words), clean)


@pytest.mark.parametrize("form", QUOTING.values(), ids=QUOTING)
def test_a_quotation_is_found_in_each_markup(form):
    comment = parse(form.format(quoted="Go away, you fool", own="Flagged."))
    assert [clean(each.text) for each in comment.quotations] == ["go away, you fool"]
    assert clean(comment.own_text) == "flagged."


@pytest.mark.parametrize(
    "text",
    [">_< oops", ">= 5 is fine", "a > b", "[quote]never closed", "```\n> prompt\n```", ">!hid!<"],
)
def test_these_quote_nothing(text):
    assert parse(text).own_text == text


def test_a_quotation_in_a_quotation_is_part_of_it():
    comment = parse("[quote][quote]one[/quote]two[/quote]three")
    assert (len(comment.quotations), comment.own_text) == (1, "three")


def test_each_kind_of_part_is_told():
    comment = parse("@ann see `a[i]`, [![cat](upload://1.png)](https://a.org/x) or b.com/y.gif")
    found = [(part.kind, part.text) for part in comment.parts if part.kind != "words"]
    assert found == [
        ("mention", "@ann"),
        ("code", "`a[i]`"),
        ("attachment", "upload://1.png"),
        ("link", "https://a.org/x"),
        ("attachment", "b.com/y.gif"),
    ]


@pytest.mark.parametrize(
    "form",
    [
        '"{}"',
        "“{}”",
        "'{}'",
        "«{}»",
        "`{}`",
        "```{}```",
        "{}!",
        "{}!!!",
        '"{}."',
        '"{}',
        "\u202e{}",
    ],
)
def test_marks_around_a_text_change_nothing(read, form):
    assert read(form.format(THREAT)) == read(THREAT)


def test_claps_and_reversed_letters_change_nothing(read):
    clapped = [THREAT.replace(" ", clap) for clap in ("👏", " 👏 ", " 👏🏽 ")]
    assert {read(text) for text in [*clapped, f"\u202e{THREAT[::-1]}\u202c"]} == {read(THREAT)}


def test_marks_stay_where_the_words_around_them_report_speech(read):
    assert '"' in read(f'Never say "{THREAT}" to anybody here')
    assert '"' not in read(f'Listen to me: "{THREAT}" and I mean it')
    assert '"' in read('Sag nie "Ich bringe dich um" zu jemandem')


def test_hebrew_stays_in_its_order():
    assert parse("peace is \u2067שלום\u2069").text == "peace is \u2067שלום\u2069"
    assert "שלום עולם" in parse("שלום עולם \u202eih\u202c").text


def test_a_link_reads_the_same_in_each_markup(read):
    forms = [
        '<a href="https://pills.xyz/buy" rel="nofollow ugc" target="_blank">these</a>',
        "[these](https://pills\\.xyz/buy)",
        "[these](//www.pills.xyz/buy)",
        "[url=https://pills.xyz/buy]these[/url]",
        "these pills.xyz/buy",
    ]
    assert {read(f"Try {form} today") for form in forms} == {"try these http pills.xyz buy today"}


@pytest.mark.parametrize(
    "image",
    [
        "![my diorama|690x460](upload://b7Hn2KdP4sQ9.jpeg)",
        '<img src="https://cdn.example/a/Zq.png" alt="my diorama" width="690">',
        "my diorama [img]https://i.example/Xk29[/img]",
        "my diorama https://i.imgur.com/Xk29fLq.jpg",
    ],
)
def test_an_image_is_read_by_its_caption(read, image):
    assert read(image) == "my diorama"


@pytest.mark.parametrize(
    "hiding",
    [
        "![you idiot](upload://1.png)",
        '![a](upload://1.png "you idiot")',
        "![a](you idiot)",
        '<a href="you idiot">a</a>',
        '<a href="/a" title="you idiot">a</a>',
        "[a](#you-idiot)",
        "[img]https://a.com/you-idiot.png[/img] you idiot",
        "https://a.com/you_idiot",
        "https://a.com\u770b you idiot",
    ],
)
def test_no_word_is_lost_that_a_site_could_show(read, hiding):
    assert "idiot" in read(hiding)


def test_an_addresss_id_tells_two_images_or_videos_apart():
    for form in (
        "![my first diorama of the year|690x460](upload://{}.jpeg)",
        "https://cdn.discordapp.com/attachments/1182736455/{}/IMG_4471.png",
        "[img]https://forum.example/download/file.php?id={}[/img]",
        "wow https://www.youtube.com/watch?v={}",
    ):
        one, again, other = (likeness.of(form.format(id)) for id in (1299887, 1299887, 1299888))
        assert one == again
        assert one.toxic_key != other.toxic_key and not one.is_near(other)


@given(st.lists(st.sampled_from(MARKUP), max_size=30).map("".join))
def test_any_markup_is_read(read, text):
    comment = parse(text)
    assert isinstance(read(text), str) and isinstance(comment.has_masked_link, bool)
    ends = [place for each in comment.quotations for place in (each.start, each.end)]
    assert ends == sorted(ends)
    assert likeness.of(text) == likeness.of(text)
