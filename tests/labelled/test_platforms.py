"""The exports of WordPress, Disqus and Discourse are known by their shape."""

import gzip
from datetime import UTC, datetime

import pytest

from tactful.errors import TactfulError
from tactful.labelled import LabelledFile, packed
from tests.exports import wxr

DISQUS = """<?xml version="1.0"?><disqus xmlns="http://disqus.com" xmlns:dsq="http://disqus.com/i">
<thread dsq:id="1"><message>Not a comment</message></thread>
<post dsq:id="7"><message>good</message><createdAt>2021-03-01T10:00:00Z</createdAt>
<isDeleted>false</isDeleted><isSpam>false</isSpam><author><name>A</name><username>a</username></author>
<parent dsq:id="5"/></post>
<post dsq:id="8"><message>bad</message><isDeleted>false</isDeleted><isSpam>true</isSpam></post>
<post dsq:id="9"><message/><isDeleted>true</isDeleted><isSpam>false</isSpam></post></disqus>"""
TABLES = {
    "disqus": DISQUS,
    "mysql": "comment_ID\tcomment_author\tcomment_date_gmt\tcomment_content\tcomment_approved\n"
    "7\ta\t2021-03-01 10:00:00\tgood\t1\n8\tb\tNULL\tbad\ttrash\n9\tc\tNULL\twaits\t0\n",
    "reviewables": "id,type,status,target_id,username,created_at,raw\n"
    "1,ReviewableFlaggedPost,2,7,a,2021-03-01 10:00:00 UTC,good\n"
    "2,ReviewableQueuedPost,2,8,b,,bad\n3,ReviewableFlaggedPost,3,9,c,,ignored\n",
    "post actions": "post_id;username;created_at;raw;agreed_at;disagreed_at\n"
    "7;a;2021-03-01T11:00+01:00;good;;2021-03-02\n8;b;;bad;2021-03-02;NULL\n9;c;;waits;;\n",
    "posts": "Posts\nid,topic_id,username,created_at,raw,hidden,deleted_at,user_deleted\n"
    "7,1,a,2021-03-01 10:00,good,f,,f\n8,1,b,,bad,f,2021-03-02,f\n9,1,c,,mine,f,2021-03-02,t\n",
}


def reading(tmp_path, content, **options):
    path = tmp_path / "export"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return LabelledFile(path, **options)


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("name", TABLES)
def test_each_shape_gives_labels_authors_ids_and_dates(tmp_path, name, zipped):
    found = reading(tmp_path, gzip.compress(TABLES[name].encode()) if zipped else TABLES[name])
    good, bad = found.entries()
    assert [(e.text, e.toxic, e.id) for e in (good, bad)] == [
        ("good", False, "7"),
        ("bad", True, "8"),
    ]
    assert (good.author, good.created_at) == ("a", datetime(2021, 3, 1, 10, tzinfo=UTC).timestamp())
    assert found.skipped == 1


def test_wordpresss_export_may_have_control_characters_and_named_values(tmp_path):
    export = wxr([("café\x0b <b>open</b>", 1), ("b", "spam"), ("c", "trash"), ("d", 0)])
    assert list(reading(tmp_path, export)) == [
        ("café  <b>open</b>", False),
        ("b", True),
        ("c", True),
    ]
    assert [toxic for _, toxic in reading(tmp_path, export, toxic_value=["spam"])] == [False, True]


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (
            f'<?xml version="1.0"?><!DOCTYPE rss [<!ENTITY e0 "ha">{LAUGHS}]><rss>&e9;</rss>',
            "DOCTYPE",
        ),
        ('<!DOCTYPE rss [<!ENTITY e SYSTEM "secret.txt">]><rss>&e;</rss>', "DOCTYPE"),
        ("<rss>" + "<a>" * 100_000, "nested over 100"),
        (wxr([("a", 1)])[:-30], "broken or cut short"),
        ("<rss><channel/></rss>", "no comments"),
    ],
    ids=["entities", "a file", "depth", "cut", "a feed"],
)
def test_xml_that_is_a_bomb_or_broken_is_refused(tmp_path, content, cause):
    with pytest.raises(TactfulError, match=cause):
        reading(tmp_path, content)


def test_a_gzip_bomb_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(packed, "BASE_BYTES", 2**20)
    with pytest.raises(TactfulError, match="unpacked, it is over the limit"):
        reading(tmp_path, gzip.compress(b"a,1\n" * 2**22))
