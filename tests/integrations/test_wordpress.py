"""The plugin is used in Chromium, on real WordPress, PHP and MariaDB."""

import itertools

import pytest
from playwright.sync_api import expect

from tests.conftest import serving
from tests.integrations.wordpress import PACKAGE, PASSWORD, WordPress
from tests.servers import free_port
from tests.service.browser import MARKUP, shoot
from tests.support import (
    KIND,
    ORDINARY,
    RUDE,
    SPAM,
    case,
    control,
    eventually,
    judge,
    new_key,
    ok,
    put_rules,
    settled,
)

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
        assert wordpress.plugins_faults() == []


def open_page(browser, blog):
    page = browser.new_page(base_url=f"{blog.url}/wp-admin/")
    page.route(lambda url: not url.startswith(blog.url), lambda route: route.abort())  # Gravatar
    return page


def sign_in(browser, blog, name, path):
    page = open_page(browser, blog)
    page.goto(path)
    page.wait_for_timeout(400)  # The page moves the focus by itself.
    page.get_by_label("Username").fill(name)
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    page.get_by_role("button", name="Log In").click()
    page.wait_for_url(f"**/wp-admin/{path}")
    return page


@pytest.fixture(scope="module")
def admin(browser, blog, tactful):
    page = sign_in(browser, blog, "admin", "plugin-install.php?tab=upload")
    zipped = tactful.get("/platforms/wordpress.zip").content
    file = {"name": "tactful.zip", "mimeType": "application/zip", "buffer": zipped}
    page.locator("#pluginzip").set_input_files(file)
    page.get_by_role("button", name="Install Now").click()
    page.get_by_role("link", name="Activate Plugin").click()
    expect(page.get_by_text("Plugin activated")).to_be_visible()
    _, key = new_key(tactful, "decide", "moderate", "erase", communities=["default"])
    configure(page, tactful.base_url, key["Authorization"].split()[1])
    expect(page.locator("#tactful-connection")).to_contain_text("Connected")
    shoot(page, "wordpress-settings")
    return page


def configure(page, url, key="", when_down="hold", approves=True, warns=False):
    page.goto("options-general.php?page=tactful")
    page.get_by_label("Address").fill(str(url))
    page.get_by_label("Key", exact=True).fill(key)
    page.get_by_label("When Tactful is down").select_option(when_down)
    page.get_by_label("Publish what Tactful passes").set_checked(approves)
    page.get_by_label("Warn an author").set_checked(warns)
    page.get_by_role("button", name="Save Changes").click()
    expect(page.get_by_text("Settings saved")).to_be_visible()


@pytest.fixture
def comment(browser, blog, admin):
    """Post a comment as a visitor, and return its id."""
    page = open_page(browser, blog)

    def submit(text, email=None, parent=0, name="A visitor", website="", post=1):
        page.goto(f"../?p={post}&replytocom={parent}")
        page.locator("#comment").fill(text)
        page.locator("#author").fill(name)
        page.locator("#url").fill(website)
        page.locator("#email").fill(email or f"visitor{next(NUMBERS)}@example.org")
        page.get_by_role("button", name="Post Comment").click()

    def posted():
        page.wait_for_url("**#comment-*")
        return int(page.url.rpartition("-")[2])

    def post(*arguments, **named):
        submit(*arguments, **named)
        return posted()

    post.page, post.submit, post.posted = page, submit, posted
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
    assert [blog.heard(id) for id in (kind, rude, spam)] == [["approved"], [], ["spam"]]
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


def test_an_authors_verdicts_on_their_own_post_teach(browser, blog, tactful, admin, comment):
    configure(admin, tactful.base_url)
    post = blog.php(
        f"$id = wp_insert_user(['user_login' => 'ann', 'user_pass' => '{PASSWORD}',"
        "'role' => 'author']); echo wp_insert_post(['post_author' => $id,"
        "'post_title' => 'Mine', 'post_status' => 'publish']);"
    )
    id = comment(ORDINARY[0], post=post)
    moderate(sign_in(browser, blog, "ann", "edit-comments.php"), id, "Spam")
    labelled(tactful, id, "toxic")


def test_a_removal_with_no_trash_teaches_and_deleting_a_post_does_not(
    blog, tactful, admin, comment
):
    post = blog.php("echo wp_insert_post(['post_title' => 'Old', 'post_status' => 'publish']);")
    now, later, with_post = comment(ORDINARY[1]), comment(ORDINARY[2]), comment(KIND[0], post=post)
    with blog.defining(EMPTY_TRASH_DAYS=0):
        moderate(admin, now, "Delete Permanently")
        labelled(tactful, now, "toxic")
        blog.php(f"wp_set_current_user(1); wp_delete_post({post});")
        configure(admin, f"http://127.0.0.1:{free_port()}")
        moderate(admin, later, "Delete Permanently")
    configure(admin, tactful.base_url)
    blog.run_cron()
    assert [blog.status(id) for id in (now, later, with_post)] == [""] * 3
    assert [record(tactful, id)["label"] for id in (later, with_post)] == ["toxic", None]


def test_akismet_neither_publishes_what_is_withheld_nor_gives_verdicts(
    blog, tactful, admin, comment
):
    configure(admin, tactful.base_url, approves=False)
    plugin = "require ABSPATH . 'wp-admin/includes/plugin.php';"
    blog.php(
        f"{plugin} activate_plugin('akismet/akismet.php');"
        "update_option('wordpress_api_key', '0123456789ab');"
        "update_option('comment_previously_approved', 0);"
    )
    try:
        kind, rude = comment(ORDINARY[23]), comment(RUDE[5])  # Akismet is down, and holds both.
        assert [blog.status(id) for id in (kind, rude)] == ["unapproved"] * 2
        (blog.root / "akismet.txt").write_text("false")
        blog.php("do_action('akismet_schedule_cron_recheck');")
        assert [blog.heard(id) for id in (kind, rude)] == [["approved"], []]
        (blog.root / "akismet.txt").write_text("true")
        admin.goto("edit-comments.php?comment_status=moderated")
        admin.get_by_text("Check for Spam").first.click()
        eventually(lambda: blog.status(rude) == "spam", 20)
        blog.run_cron()
        assert [record(tactful, id)["label"] for id in (kind, rude)] == [None, None]
    finally:
        blog.php(f"{plugin} deactivate_plugins('akismet/akismet.php');")
        configure(admin, tactful.base_url)


def test_the_authors_name_and_website_are_judged(blog, tactful, admin, comment):
    put_rules(
        tactful, {"name": "Pills", "when": {"domains": ["pills.example"]}, "then": "withhold"}
    )
    plain = comment(ORDINARY[33], name="Tom & O'Hara", website="https://tom.example/?a=1&b=2")
    linked = comment(ORDINARY[53], website="https://pills.example/")
    mailed = comment(ORDINARY[63], website="mailto:ann@example.org")
    statuses = [blog.status(id) for id in (plain, linked, mailed)]
    assert statuses == ["approved", "unapproved", "approved"]
    sent = record(tactful, plain)
    assert (sent["author_name"], sent["author_url"]) == (
        "Tom & O'Hara",
        "https://tom.example/?a=1&b=2",
    )
    blog.php(
        f"wp_update_comment(['comment_ID' => {plain}, 'comment_author_url' => 'pills.example']);"
    )
    assert blog.status(plain) == "unapproved"


def test_an_author_is_warned_and_may_edit_or_post_anyway(blog, tactful, admin, comment):
    page, text = comment.page, f"{RUDE[6]} </textarea>{MARKUP} \\o/ 'é'"
    configure(admin, tactful.base_url, warns=True)
    parent = comment(ORDINARY[73])
    before = ok(tactful.get("/decisions"))["decisions"]
    comment.submit(text, parent=parent, name='Bo "B" Lee')
    explanation = ok(tactful.post("/preview", json={"text": RUDE[6]}))["explanation"]
    expect(page.get_by_text(explanation)).to_be_visible()
    expect(page.get_by_label("Comment")).to_have_value(text)
    expect(page.get_by_label("Name")).to_have_value('Bo "B" Lee')
    shoot(page, "wordpress-warning")
    assert (page.title() != "ran", ok(tactful.get("/decisions"))["decisions"]) == (True, before)
    page.get_by_role("button", name="Post the edited comment").click()
    expect(page.get_by_text(explanation)).to_be_visible()  # It is no better.
    page.get_by_label("Comment").fill(ORDINARY[25])
    page.get_by_role("button", name="Post the edited comment").click()
    mended = comment.posted()
    assert (blog.status(mended), record(tactful, mended)["parent_id"]) == ("approved", str(parent))

    comment.submit(RUDE[7])
    page.get_by_role("button", name="Post anyway").click()
    assert blog.status(comment.posted()) == "unapproved"
    configure(admin, f"http://127.0.0.1:{free_port()}", warns=True)
    assert blog.status(comment(f"{RUDE[7]} Really.")) == "unapproved"
    configure(admin, tactful.base_url)


def test_no_plugin_of_the_directory_is_offered_as_an_update(blog, admin):
    code = "require ABSPATH . 'wp-admin/includes/plugin.php';"
    assert blog.php(f"{code} echo get_plugins()['tactful/tactful.php']['UpdateURI'];") == "false"
