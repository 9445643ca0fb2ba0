import csv
import gzip
import io
import json

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from tactful import labelled
from tactful.errors import TactfulError
from tactful.labelled import encodings, reader, tables
from tests.support import DATA, needs_data

TEXTS = [
    'She said "no", twice; really',
    "A café\nwith two lines",
    "=1+1 is naïve",
    "so so, I guess",
]
TOXIC = [True, False, False, True]


def delimited(header=("text", "label"), words=("0", "1"), order=1, **dialect):
    out = io.StringIO()
    rows = [(text, words[toxic]) for text, toxic in zip(TEXTS, TOXIC, strict=True)]
    csv.writer(out, **dialect).writerows(row[::order] for row in [header] * bool(header) + rows)
    return out.getvalue()


def read(tmp_path, content, **options):
    path = tmp_path / "comments"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return labelled.read(path, **options)


def workbook():
    book, out = openpyxl.Workbook(), io.BytesIO()
    for row in [["Export"], [], ["Text", "Label"], *zip(TEXTS, map(int, TOXIC), strict=True)]:
        book.active.append(row)
    for cell in book.active["A"]:
        cell.data_type = "s"
    book.save(out)
    return out.getvalue()


def parquet():
    out = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table({"text": TEXTS, "label": TOXIC}), out)
    return out.getvalue()


RECORDS = [{"body": text, "toxic": toxic} for text, toxic in zip(TEXTS, TOXIC, strict=True)]
WAYS = {
    "clean": delimited(),
    **{name: delimited(delimiter=name) for name in ";\t|"},
    **{
        name: delimited().encode(name)
        for name in ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"]
    },
    "capitals": delimited((" Comment Text", "LABEL"), ("OK", "Toxic ")),
    "title": "Moderation export, March\r\n\r\n" + delimited(),
    "padded title": "Export,\r\n,\r\n" + delimited() + ",\r\n\r\n",
    "separator line": "sep=;\r\n" + delimited(delimiter=";"),
    "no header": delimited(None),
    "label first": delimited(None, ("ham", "spam"), order=-1),
    "other names": delimited(("what they wrote", "outcome"), ("approved", "rejected")),
    "a label word as name": delimited(("post", "spam")),
    "negated": delimited(("text", "toxic"), ("non-toxic", "toxic")),
    "floats": delimited(words=("0,0", "1E+00")),
    "typed words": delimited(words=("Ok.", "ｔｏｘｉｃ")),
    "old line ends": delimited(lineterminator="\r", quoting=csv.QUOTE_ALL),
    "json lines": "\n".join(map(json.dumps, RECORDS)),
    "json array": json.dumps(RECORDS, indent=2),
    "workbook": workbook(),
    "parquet": parquet(),
    "gzipped": gzip.compress(delimited().encode("utf-16")),
    "a total": delimited() + "Total,1\r\n",
    "a finding": delimited(("text", "is_toxic"), ("negative", "Positive")),
    "sentiment": delimited(("review", "sentiment"), ("positive", "negative")),
    "hidden": delimited(("post", "hidden"), ("false", "true")),
}


@pytest.mark.parametrize("way", WAYS)
def test_an_ordinary_file_reads_like_a_clean_one(tmp_path, way):
    data = read(tmp_path, WAYS[way])
    assert (data.texts, data.toxic) == (TEXTS, TOXIC)


@pytest.mark.parametrize("way", ["utf-16", "cp1252", "json lines", "json array"])
def test_a_file_reads_the_same_in_small_pieces(tmp_path, monkeypatch, way):
    monkeypatch.setattr(encodings, "CHUNK", 23)
    assert read(tmp_path, WAYS[way]).texts == TEXTS


@pytest.mark.parametrize(
    ("header", "words", "options"),
    [
        ("approved", ("1", "0"), {"toxic_value": ["0"]}),
        ("comment_approved", ("1", "spam"), {"ok_value": ["1"]}),
        ("visible", ("TRUE", "FALSE"), {"toxic_value": ["no"]}),
        ("urteil", ("Gut", "Weg"), {"toxic_value": ["weg"], "ok_value": ["gut"]}),
        ("status", ("approved", "rejected"), {}),
    ],
)
def test_the_meaning_of_labels_can_be_given(tmp_path, header, words, options):
    assert read(tmp_path, delimited(("text", header), words), **options).toxic == TOXIC


@pytest.mark.parametrize(
    ("words", "options"),
    [(("ham", "spam"), {"toxic_value": ["spam"]}), (("1", "spam"), {"toxic_value": ["spam"]})],
)
def test_once_values_are_named_no_other_is_guessed(tmp_path, words, options):
    with pytest.raises(TactfulError, match=f"what do these labels mean: '{words[0]}' \\(2 rows"):
        read(tmp_path, delimited(words=words), **options)
    both = options | {"ok_value": [words[0]]}
    data = read(tmp_path, delimited(words=words) + "A third kind,0\r\n", **both)
    assert data.toxic == TOXIC
    assert "  '0': 1 skipped, such as 'A third kind'" in data.notes


@pytest.mark.parametrize(
    "content",
    [
        "Buy now, cheap\nWin; big, today\n",
        'text\n"Buy now, cheap"\n"Win; big, today"\n',
        'id,Comment\n1,"Buy now, cheap"\n2,"Win; big, today"\n',
        '{"body": "Buy now, cheap"}\n{"body": "Win; big, today"}',
        gzip.compress(b"Buy now, cheap\r\n\r\nWin; big, today", mtime=0),
    ],
)
def test_a_file_of_texts_alone(tmp_path, content):
    data = read(tmp_path, content, label="Toxic")
    assert (data.texts, data.toxic) == (["Buy now, cheap", "Win; big, today"], [True, True])


def test_one_label_for_all_never_overrides_a_files_own(tmp_path):
    with pytest.raises(TactfulError, match="labels of its own"):
        read(tmp_path, delimited(), label="toxic")


def test_a_row_is_toxic_if_any_of_several_columns_is(tmp_path):
    content = "text,insult,threat,long\na b,1,0,0\nc d,0,1,0\ne f,0,0,1\ng h,0,,1\n"
    assert read(tmp_path, content, label_column="Insult, threat").toxic == [1, 1, 0, 0]


def test_a_legacy_encoding_of_another_script(tmp_path):
    texts = ["Спасибо, очень полезная статья", "Ты ничего не понимаешь в этом деле"] * 5
    content = "".join(f"{text};ok\n" for text in texts).encode("cp1251")
    assert read(tmp_path, content).texts == texts


TURKISH = ["Teşekkürler, çok yardımcı oldu", "Sen bir aptalsın ve kimse seni sevmiyor"]


def lines(texts):
    return "".join(f"{text};ok\n" for text in texts)


@pytest.mark.parametrize(
    ("texts", "encoding"),
    [
        (TURKISH, "cp1254"),
        (TURKISH, "utf-8"),
        (["Dziękuję, to był świetny artykuł", "Nie masz pojęcia, o czym mówisz"], "cp1250"),
        (["Plain words at first"] * 20_000 + ["It’s a “nice” café"], "cp1252"),
        (["Plain words at first"] * 20_000 + TURKISH, "utf-8"),
        (["One comment has ~{<:Ky2S{#~} in it", "Another has +AGEAYgBj-"], "ascii"),
    ],
)
def test_the_encoding_is_detected_and_named(tmp_path, texts, encoding):
    data = read(tmp_path, lines(texts).encode(encoding))
    assert data.texts == texts
    assert data.notes[0].startswith(f"read as {encoding},")


@pytest.mark.parametrize(
    ("saved", "given"), [("cp857", "cp857"), ("utf-8-sig", "UTF8"), ("utf-16", "utf-16-le")]
)
def test_a_given_encoding_is_taken_without_a_guess(tmp_path, monkeypatch, saved, given):
    monkeypatch.delattr(encodings, "guess")
    assert read(tmp_path, lines(TURKISH).encode(saved), encoding=given).texts == TURKISH


@pytest.mark.parametrize(
    ("content", "encoding", "cause"),
    [
        (b"a b;ok\n", "turkish", "'turkish' is not a known text encoding"),
        (b"a b;ok\n", "hex", "'hex' is not a known text encoding"),
        (b"a b;ok\n" * 9000 + b"\xfd;ok\n", "utf-8", "byte 63,000 is not valid utf-8"),
        (b'{"text": "\xfd", "label": 1}', "utf-8", "byte 10 is not valid utf-8"),
        ("a b;ok\n".encode("utf-16-le"), "utf-16", "not valid utf-16"),
        (bytes(range(256)), None, "does not look like text"),
    ],
    ids=["unknown", "not for text", "late byte", "json", "no byte order mark", "binary"],
)
def test_what_does_not_decode_names_the_flag(tmp_path, content, encoding, cause):
    with pytest.raises(TactfulError, match=f"{cause}.*--encoding"):
        read(tmp_path, content, encoding=encoding)


def test_an_accent_after_a_sample_of_ascii_is_not_misread(tmp_path, monkeypatch):
    monkeypatch.setattr(encodings, "SAMPLE_BYTES", 100)
    content = lines(["Plain words at first"] * 10 + TURKISH)
    with pytest.raises(TactfulError, match=r"not valid ascii.*--encoding"):
        read(tmp_path, content)
    assert read(tmp_path, content, encoding="utf-8").texts[-2:] == TURKISH


def test_a_sample_may_end_inside_a_character(tmp_path, monkeypatch):
    monkeypatch.setattr(encodings, "SAMPLE_BYTES", 101)
    texts = ["Спасибо" * 20, "Хорошо"]
    assert read(tmp_path, lines(texts)).texts == texts


@needs_data
def test_the_published_turkish_file():
    assert "aptalsın" in labelled.read(DATA / "files/turkish_cp1254.csv").texts[1]


def test_a_quote_in_a_file_without_quoting_swallows_no_rows(tmp_path):
    texts = ['"Never closed', "the second one", '"Quoted" at the start', "the last one"]
    assert read(tmp_path, "".join(f"{text}\tok\n" for text in texts)).texts == texts


def test_quotes_cannot_spread_a_row_past_its_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_ROW", 100)
    (tmp_path / "file").write_text("text,label\n" + '"a\n",' * 1000)
    assert max(map(len, tables.load(tmp_path / "file").rows())) < 100


def test_skipped_rows_are_counted_and_named(tmp_path):
    data = read(tmp_path, delimited() + "unsure,maybe\r\n,1\r\n")
    assert data.texts == TEXTS
    assert data.notes[-1] == "2 rows skipped (row 6: label 'maybe'; row 7: no text)"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("text,label\n", "no rows"),
        ("just\nwords\n", "no labels; give --label"),
        ("text,insult,threat\na b,1,0\nc d,0,1\n", "--label-column"),
        ("text,approved\na b,1\nc d,0\n", "mark the good"),
        ("text,Status\na b,true\nc d,false\n", "--toxic-value"),
        ("text,isApproved\na b,1\nc d,0\n", "--toxic-value"),
        ("text,approved\na b,positive\nc d,negative\n", "mark the good"),
        ("text,flag_type,status\na b,x,approved\nc d,x,rejected\n", "of the flag or of the"),
        ("%PDF-1.7\n1 0 obj, 1\n", "kind PDF"),
        (b"SQLite format 3\0" + bytes(100), "kind SQLITE"),
        (b"\xfd7zXZ\0" + bytes(100), "kind XZ; unpack it"),
        ("<!DOCTYPE html><p>a, 1</p>", "a web page"),
        ("-- MySQL dump 10.13\nINSERT INTO a VALUES (1,0);", "an SQL dump"),
        ("<?xml version='1.0'?><feed/>", "not an export of WordPress or Disqus"),
        (gzip.compress(b"text,label\n" * 999, mtime=0)[:-20], "gzipped, and damaged"),
        ("text,label\na b,0.7\nc d,0.1\n", "--threshold"),
        ("first,second,label\na b,c d,1\n", "--text-column"),
        ('{"text": "a", "label": 1}\n{"text', "not valid JSON"),
        (b"PK\x03\x04 broken", "not a readable workbook"),
    ],
)
def test_what_is_ambiguous_or_broken_is_named(tmp_path, content, cause):
    with pytest.raises(TactfulError, match=cause):
        read(tmp_path, content)


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "MAX_BYTES", 10)
    with pytest.raises(TactfulError, match="over the limit"):
        read(tmp_path, delimited())


MADE_UP = ["wp_comments.csv", "wp_comments_mysql.tsv", "hidden_column.csv", "toxic_positive.csv"]
MADE_UP += ["discourse_reviewables.csv", "discourse_flags.csv"]


@needs_data
@pytest.mark.parametrize(
    ("name", "options", "rows", "toxic"),
    [
        ("files/youtube_spam.csv", {}, 350, 175),
        ("files/germeval_headerless.txt", {}, 200, 73),
        ("files/jigsaw_multilabel.csv", {}, 200, 43),
        (
            "files/measuring_hate_speech_head.csv",
            {"label_column": "hate_speech_score", "threshold": 0.5},
            99,
            21,
        ),
        ("files/wordpress_theme_test.xml", {}, 25, 0),
        ("files/disqus_isso.xml", {}, 5, 0),
        ("files/wp_comments.csv", {"toxic_value": ["spam", "trash"]}, 9, 3),
        *((f"files/{name}", {}, 9, 3) for name in MADE_UP),
        ("tasks/offensive.csv", {}, 14_100, 4_640),
    ],
)
def test_published_files(name, options, rows, toxic):
    data = labelled.read(DATA / name, **options)
    assert (len(data.texts), sum(data.toxic)) == (rows, toxic)
    assert any("not UTF-8" in note for note in data.notes) == ("youtube" in name)
    if name.removeprefix("files/") in MADE_UP:
        assert (data.toxic[6:], data.texts[3].count("\n")) == ([True] * 3, 1)
