import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tactful.bandit.rewards import Rewards
from tactful.cleaning import Lexicon, Reader, clean
from tactful.cleaning.slang import SlangReader
from tactful.prior import generations


@pytest.fixture(scope="module")
def read():
    return Reader(Lexicon.loads(generations.named("0.2.0").prior("english").words), clean)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("My Galaxy A55 shows error 5H17", "my galaxy a55 shows error 5h17"),
        ("y0u 4r3 4n a55", "you are an ass"),
        ("you 1d10t", "you idiot"),
        ("Call `f(a, s, s)` first", "call `f(a, s, s)` first"),
        ("```c\nx = a[i] * b[i] * c;\n```", "`x = a[i] * b[i] * c;`"),
        ("<code>def __init__(self)</code>", "`def __init__(self)`"),
        ("int *ptr = &a[b];", "`int *ptr = &a[b];`"),
        ("`you 1d10t`", "you idiot"),
        ("`you(1d10t);`", "`you(idiot);`"),
        ("see a55.com today", "see http a55.com today"),
        ("join t.me/deals", "join http t.me/deals"),
        ('<a href="https://www.b00b.net/x1">here</a>', "http b00b.net here"),
        ("write to me@mail.com. It is late.Be quick", "write to me@mail.com. it is late.be quick"),
    ],
)
def test_a_comment_is_read_as_meant(read, written, expected):
    assert read(written) == expected


@pytest.mark.parametrize("tail", ["", " ü", " ж", " ƣ"])
def test_a_long_spaced_out_insult_is_read_whatever_follows(read, policy, tail):
    text = " ".join("youareastupidworthlessidiotandeveryonehatesyou" * 3) + tail
    assert "stupid worthless idiot" in read(text)
    rng = np.random.default_rng(0)
    assert policy.prior().act(policy.read([text]), [rng], Rewards())[0].risk > 0.6


def test_an_unknown_letter_does_not_take_its_word_along(policy):
    [plain], [marked] = map(policy.encoder.split, ["idiot", "idiotᚠ"])
    assert plain[1] == marked[1]


@given(
    st.text(st.sampled_from("`ab1(;\n.ü /<>") | st.characters(exclude_categories=()), max_size=300)
)
def test_any_string_is_read_and_leaves_no_long_run(read, text):
    assert not any(
        len(word) > 40 and word.isascii() and word.isalnum() for word in read(text).split()
    )


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("just KYS", "just kill yourself"),
        ("I'm gonna kms", "i'm gonna kill myself"),
        ("about 40 kms to Kyslytsia", "about 40 kms to kyslytsia"),
        ("bye 🖕🏽", "bye fuck you"),
        ("the A55, not the A54", "the a 55, not the a54"),
        ("at slim.example, for example", "at http slim.com, for example"),
        ("kiss my a55", "kiss my a55"),
    ],
)
def test_slang_is_spelt_out_for_serving(text, read):
    assert SlangReader(Lexicon(["ass"], rude=["ass"]), clean)(text) == read
