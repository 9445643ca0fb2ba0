import pytest
from hypothesis import given
from hypothesis import strategies as st

from tactful.cleaning import Lexicon, Speller, clean
from tactful.prior import generations


@pytest.fixture(scope="module")
def lexicon():
    return Lexicon.loads(generations.named("0.2.0").prior("english").words)


@pytest.fixture(scope="module")
def read(lexicon):
    speller = Speller(lexicon)
    return lambda text: speller(clean(text))


@pytest.mark.parametrize(
    "written",
    [
        "YOU ARE A STUPID IDIOT",
        "<p>you are a <b>stu</b>pid <span class='x'>idiot</span></p>",
        "you are a **stupid** _idiot_",
        "you are a [b]stupid[/b] id<!-- -->iot",
        "> you are a &#115;tupid&nbsp;idiot",
        "you are a stu\u200bpid i\u00addi\u2060ot",
        "yоu аrе а ѕtuрid idiоt",
        "ｙｏｕ ａｒｅ ａ 𝐬𝐭𝐮𝐩𝐢𝐝 ⓘⓓⓘⓞⓣ",
        "you are a s̶t̶u̶p̶i̶d̶ ídíót",
        "you are a s.t.u.p.i.d i-d-i-o-t",
        "y o u  a r e  a  s t u p i d  i d i o t",
        "y0u 4r3 4 57up1d 1d107",
        "you are a st*pid id!ot",
        "you are a stuuuuupid idiooooot",
        "you are a stpuid idoit",
        "youareastupididiot",
    ],
)
def test_a_disguise_reads_like_the_plain_text(read, written):
    assert read(written) == "you are a stupid idiot"


@pytest.mark.parametrize(
    "text",
    [
        "привет, как дела? сегодня хорошая погода",
        "а у нас в саду роса",
        "καλημέρα, τι κάνεις;",
        "می\u200cخواهم به خانه بروم",
        "क्\u200dषमा कीजिए, मुझे देर हो गई",
        "今日は天気がいいですね。",
        "สวัสดีครับ",
        "tiếng việt rất đẹp",
        "não há razão, coração",
        "schöne grüße aus köln",
        "i paid $15 for 4 of them at 10am in the 1990s",
        "2 < 3 and 5 > 4, so a*b is x_1",
        "the therapist lives in scunthorpe",
        "plan a, b or c",
    ],
)
def test_other_scripts_and_ordinary_text_are_left_alone(read, text):
    assert read(text) == text


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("nice 👍🏽👍🏽👍🏽", "nice (thumbs up)"),
        ("@kx_9917 @zq0815 hello", "@user hello"),
        ("#BuildTheWall", "#build the wall"),
        ("see https://example.com/you-idiot/8f3a", "see http example.com you idiot"),
        ('<img alt="you idiot">', "you idiot"),
        ("<you idiot>", "<you idiot>"),
        ("fish &amp;amp; chips", "fish & chips"),
        ("cafÃ©", "café"),
    ],
)
def test_words_survive_their_markup(read, written, meant):
    assert read(written) == meant


@given(st.text(st.characters() | st.sampled_from("<>[]()*_@#&; .a4$\n\u200d"), max_size=200))
def test_any_text_can_be_read(read, text):
    assert "\0" not in read(text).encode().decode()


@pytest.mark.parametrize(
    "piece",
    ["<a ", "<a b=", "[", "[a](", "*a", "a ", "a.", "&#", "@", "#aB", "a", "4", "😀", "\n "],
)
def test_the_longest_repetitive_text_is_read_without_growing_much(read, piece):
    text = piece * (65536 // len(piece.encode()))
    assert len(read(text)) <= 2 * len(text)


def test_a_language_is_told_by_its_words(lexicon):
    assert lexicon.is_foreign("i think the referee got that one wrong") is False
    assert lexicon.is_foreign("eu acho que o juiz errou naquele lance") is True
    assert lexicon.is_foreign("今日は天気がいいですね、散歩に行きましょう") is True
    assert lexicon.is_foreign("ok") is None
