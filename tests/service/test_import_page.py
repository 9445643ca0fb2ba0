"""An admin imports a file in Chromium, with its preview and its report."""

import gzip

from playwright.sync_api import expect

from tactful.store.transactions import uploads
from tests.exports import wxr
from tests.service.browser import MARKUP, PHONE, assert_accessible, shoot
from tests.support import KIND, ORDINARY, RUDE, SPAM, every_row, ok, settled

SLOW = {"timeout": 60_000}


def upload(page, name, content):
    page.get_by_label("A file").set_input_files({"name": name, "mimeType": "", "buffer": content})
    page.get_by_role("button", name="Upload").dblclick()


def test_an_export_is_previewed_tried_and_imported(site, visit, monkeypatch):
    monkeypatch.setattr(uploads, "PART_BYTES", 500)
    comments = [(text, 1) for text in [MARKUP, *ORDINARY, *KIND]]
    comments += [(text, "spam") for text in SPAM + RUDE] + [("Waiting", 0)]
    page = visit("import")
    upload(page, "blog.xml.gz", gzip.compress(wxr(comments).encode()))
    expect(page.get_by_role("row", name="spam 16 toxic")).to_be_visible(**SLOW)
    expect(page.get_by_role("row", name="1 89 ok")).to_contain_text(MARKUP[:40])
    assert ok(site.get("/decisions"))["decisions"] == []
    assert_accessible(page)
    shoot(page, "import")

    page.get_by_role("button", name="How would it do").click()
    page.get_by_role("link", name="See how Tactful would do").click(**SLOW)
    expect(page.get_by_role("heading", name="Tactful on blog.xml.gz")).to_be_visible()
    shoot(page, "import-report")
    page.go_back()
    page.get_by_role("button", name="Import", exact=True).dblclick()
    expect(page.get_by_text("is imported: 105 new")).to_be_visible(**SLOW)
    assert settled(site)["feedback_seen"] == 105
    rows = every_row(site.replica.database)
    assert (rows["upload_parts"], "Thank you" in repr(rows["uploads"])) == ([], False)


def test_an_unclear_file_asks_and_an_inverted_one_warns(site, visit):
    lines = [f'"{text}",1' for text in KIND] + [f'"{text}",0' for text in RUDE]
    page = visit("import", **PHONE)
    upload(page, "past.csv", "\n".join(["text,visible", *lines]).encode())
    expect(page.get_by_role("alert")).to_contain_text("“Values that mean toxic”", **SLOW)
    page.get_by_label("Values that mean toxic").fill("1")
    page.get_by_role("button", name="Read it again").click()
    expect(page.get_by_text("The labels look the wrong way round")).to_be_visible(**SLOW)
    page.get_by_role("button", name="Import", exact=True).click()
    assert ok(site.get("/uploads"))["task"] == "preview"
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert_accessible(page)
    shoot(page, "phone-import")
    page.get_by_label("Values that mean toxic").fill("0")
    expect(page.get_by_role("button", name="Import", exact=True)).to_be_disabled()
    page.get_by_role("button", name="Discard the file").click()
    expect(page.get_by_label("A file")).to_be_visible()
    assert every_row(site.replica.database)["upload_parts"] == []
