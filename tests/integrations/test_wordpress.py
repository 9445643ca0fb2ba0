"""The plugin is used in Chromium, on real WordPress, PHP and MariaDB."""

import itertools

import pytest
from playwright.sync_api import expect

from tests.conftest import serving
from tests.integrations.wordpress import PACKAGE, PASSWORD, WordPress
from tests.servers import free_port
from tests.service.browser import shoot
from tests.support import KIND, RUDE, SPAM, case, control, eventually, judge, new_key, ok, settled

pytestmark = pytest.mark.skipif(not PACKAGE.is_dir(), reason="it needs Debian's wordpress package")
NUMBERS = itertools.count(1)


@pytest.fixture(scope="module")
def tactful(policy, tmp_path_factory):
    with serving(policy, data_dir=tmp_path_factory.mktemp("blog"), admin_key="sesame") as http:
        http.headers["Authorization"] = "Bearer sesame"
        control(http, exploring=False)
        yield http


@pytest.fixture(scope="module")
def blog():
    with WordPress() as wordpress:
        yield wordpress.start()
        log = wordpress.log.read_text() if wordpress.log.exists() else ""
        assert [line for line in log.splitlines() if "plugins/tactful" in line] == []


def open_page(browser, blog):
    page = browser.new_page(base_url=f"{blog.url}/wp-admin/")
    page.route(lambda url: not url.startswith(blog.url), lambda route: route.abort())  # Gravatar
    return page


@pytest.fixture(scope="module")
def admin(browser, blog, tactful):
    page = open_page(browser, blog)
    page.goto("plugins.php")
    page.wait_for_timeout(400)  # The page moves the focus by itself.
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    page.get_by_role("button", name="Log In").click()
    page.get_by_role("link", name="Activate Tactful").click()
    expect(page.get_by_text("Plugin activated")).to_be_visible()
    _, key = new_key(tactful, "decide", "moderate", "erase", communities=["default"])
    configure(page, tactful.base_url, key["Authorization"].split()[1])
    expect(page.locator("#tactful-connection")).to_contain_text("Connected")
    shoot(page, "wordpress-settings")
    return page


def configure(page, url, key="", when_down="hold", approves=True):
    page.goto("options-general.php?page=tactful")
    page.get_by_label("Address").fill(str(url))
    page.get_by_label("Key", exact=True).fill(key)
    page.get_by_label("When Tactful is down").select_option(when_down)
    page.get_by_label("Publish what Tactful passes").set_checked(approves)
    page.get_by_role("button", name="Save Changes").click()
    expect(page.get_by_text("Settings saved")).to_be_visible()


@pytest.fixture
def comment(browser, blog, admin):
    """Post a comment as a visitor, and return its id."""
    page = open_page(browser, blog)

    def post(text, email=None, parent=0):
        page.goto(f"../?p=1&replytocom={parent}")
        page.locator("#comment").fill(text)
        page.locator("#author").fill("A visitor")
        page.locator("#email").fill(email or f"visitor{next(NUMBERS)}@example.org")
        page.get_by_role("button", name="Post Comment").click()
        page.wait_for_url("**#comment-*")
        return int(page.url.rpartition("-")[2])

    yield post
    page.close()


def record(tactful, id):
    found = ok(tactful.get("/decisions", params={"q": id}))["decisions"]
    return next(each for each in found if each["id"] == str(id))


def moderate(admin, id, action, status="all"):
    admin.goto(f"edit-comments.php?comment_status={status}")
    row = admin.locator(f"#comment-{id}")
    row.hover()
    with admin.expect_response("**/admin-ajax.php"):
        row.locator(".row-actions").get_by_text(action, exact=True).click()


def labelled(tactful, id, label):
    eventually(lambda: record(tactful, id)["label"] == label, 20)


def test_comments_are_decided_and_approve_spam_and_trash_teach(blog, tactful, admin, comment):
    kind = comment('It\'s a "great" guide, thanks \\o/', "Ann@example.org")
    rude, spam, missed = comment(RUDE[0], parent=kind), comment(SPAM[1]), comment(KIND[1])
    statuses = [blog.status(id) for id in (kind, rude, spam, missed)]
    assert statuses == ["approved", "unapproved", "spam", "approved"]
    sent = record(tactful, kind)
    assert (sent["text"], sent["author"]) == (
        'It\'s a "great" guide, thanks \\o/',
        "ann@example.org",
    )
    assert sent["thread"] == "Hello world!"
    assert sent["url"].startswith(blog.url) and sent["url"].endswith(f"#comment-{kind}")
    assert record(tactful, rude)["parent_id"] == str(kind)
    assert (blog.root / "mail.log").read_text().count("Comment:") == 2
    assert settled(tactful)["feedback_seen"] == 0  # Tactful's own decisions are no verdicts.

    admin.goto("edit-comments.php")
    expect(admin.locator(f"#comment-{rude}")).to_contain_text("Flagged: insult")
    shoot(admin, "wordpress-comments")
    for id, action, label in (
        (rude, "Approve", "ok"),
        (missed, "Spam", "toxic"),
        (kind, "Trash", "toxic"),
    ):
        moderate(admin, id, action)
        labelled(tactful, id, label)
    assert (record(tactful, missed)["category"], settled(tactful)["feedback_seen"]) == ("spam", 3)
    assert ok(tactful.get("/reversals"))["reversals"] == []
    moderate(admin, kind, "Restore", "trash")
    labelled(tactful, kind, "ok")


def test_an_edit_is_decided_again(blog, tactful, admin, comment):
    id = comment(KIND[2])
    admin.goto(f"comment.php?action=editcomment&c={id}")
    admin.locator("#content").fill(RUDE[3])
    admin.get_by_role("button", name="Update").click()
    admin.wait_for_url("**/edit-comments.php*")
    edited = record(tactful, id)
    assert (blog.status(id), edited["text"], edited["label"]) == ("unapproved", RUDE[3], None)


def test_the_consoles_verdicts_are_applied_and_not_echoed(blog, tactful, admin, comment):
    held, shown, overtaken = comment(RUDE[1]), comment(KIND[3]), comment(RUDE[2])
    for id, label in (held, "ok"), (shown, "toxic"), (overtaken, "ok"):
        judge(tactful, record(tactful, id), label)
    moderate(admin, overtaken, "Trash")
    labelled(tactful, overtaken, "toxic")
    for _ in range(2):
        blog.run_cron()
        assert [blog.status(id) for id in (held, shown, overtaken)] == [
            "approved",
            "trash",
            "trash",
        ]
    assert [len(case(tactful, record(tactful, id))["history"]) for id in (held, shown)] == [1, 1]


def test_while_tactful_is_down_the_setting_decides_and_nothing_is_lost(
    blog, tactful, admin, comment
):
    earlier, nowhere = comment(KIND[4]), f"http://127.0.0.1:{free_port()}"
    configure(admin, nowhere)
    held = comment(KIND[5], "known@example.org")
    moderate(admin, earlier, "Trash")
    expect(admin.get_by_text("Tactful is not working")).to_be_visible()
    blog.php("update_option('comment_previously_approved', 0);")
    configure(admin, nowhere, when_down="publish")
    slipped = comment(RUDE[4])
    blog.run_cron()
    assert [blog.status(id) for id in (held, slipped)] == ["unapproved", "approved"]

    configure(admin, tactful.base_url)
    blog.run_cron()
    assert [blog.status(id) for id in (held, slipped)] == ["approved", "unapproved"]
    assert [record(tactful, id)["label"] for id in (earlier, held, slipped)] == [
        "toxic",
        None,
        None,
    ]


def test_wordpresss_own_hold_stands_unless_the_admin_says_otherwise(blog, tactful, admin, comment):
    blog.php("update_option('comment_previously_approved', 1);")
    configure(admin, tactful.base_url, approves=False)
    id = comment(KIND[6])
    assert (blog.status(id), record(tactful, id)["action"]) == ("unapproved", "publish")


def test_the_privacy_eraser_reaches_tactful(tactful, admin, comment):
    comment(KIND[7], "Leaving@example.org")
    assert ok(tactful.get("/authors?name=leaving@example.org"))["comments"] == 1
    admin.goto("erase-personal-data.php")
    admin.get_by_label("Username or email address").fill("leaving@example.org")
    admin.locator("#send_confirmation_email").uncheck()
    admin.get_by_role("button", name="Send Request").click()
    erase = admin.get_by_role("button", name="Erase personal data", exact=True)
    expect(erase).to_be_visible()
    admin.wait_for_load_state("networkidle")  # The button does nothing until its script has run.
    erase.click()
    expect(
        admin.get_by_text("All of the personal data found for this user was erased")
    ).to_be_visible()
    assert ok(tactful.get("/authors?name=leaving@example.org"))["comments"] == 0
