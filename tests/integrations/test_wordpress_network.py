"""The plugin on a real network of WordPress sites, whose comments have the same numbers."""

import io
import zipfile

import pytest

from tests.integrations.wordpress import HOST, PACKAGE, WordPress
from tests.support import KIND, RUDE, judge, new_key, ok

pytestmark = pytest.mark.skipif(not PACKAGE.is_dir(), reason="it needs Debian's wordpress package")

ADMIN = "require_once ABSPATH . 'wp-admin/includes/admin.php';"
PLUGIN = "'tactful/tactful.php'"
MAKE_A_NETWORK = f"""
    require ABSPATH . 'wp-admin/includes/upgrade.php';
    foreach ($wpdb->tables('ms_global') as $table => $name) $wpdb->$table = $name;
    install_network();
    populate_network(1, '{HOST}', 'admin@example.org', 'Blogs', '/', false);
"""


@pytest.fixture
def network(site):
    with WordPress() as wordpress:
        wordpress.start()
        with zipfile.ZipFile(io.BytesIO(site.get("/platforms/wordpress.zip").content)) as plugin:
            plugin.extractall(wordpress.root / "wp-content/plugins")
        wordpress.php(f"update_option('siteurl', 'http://{HOST}'); {MAKE_A_NETWORK}")
        constants = {"MULTISITE": True, "SUBDOMAIN_INSTALL": False, "DOMAIN_CURRENT_SITE": HOST}
        with wordpress.defining(**constants, PATH_CURRENT_SITE="/"):
            wordpress.php(f"wpmu_create_blog('{HOST}', '/two/', 'Two', 1);")
            wordpress.php(f"{ADMIN} activate_plugin({PLUGIN}, '', true);")
            yield wordpress
        assert wordpress.plugins_faults() == []


def test_each_site_has_its_own_comments_and_is_cleaned_up(site, network):
    def on_each(code):
        return [network.php(f"switch_to_blog({n}); {code}") for n in (1, 2)]

    key = new_key(site, "decide", "moderate", "erase")[1]["Authorization"].split()[1]
    settings = f"['url' => '{site.base_url}', 'key' => '{key}', 'approves' => '1']"
    on_each(f"update_option('tactful', {settings}); do_action('init');")
    text = f"get_current_blog_id() === 1 ? '{RUDE[0]}' : '{KIND[0]}'"
    ids = on_each(
        f"echo wp_new_comment(['comment_post_ID' => 1, 'comment_content' => {text},"
        "'comment_author' => 'Ann', 'comment_author_email' => 'ann@example.org',"
        "'comment_author_url' => '', 'comment_parent' => 1]);"
    )
    status = "echo wp_get_comment_status(2);"
    assert (ids, on_each(status)) == (["2", "2"], ["unapproved", "approved"])
    kind, rude = ok(site.get("/decisions"))["decisions"]
    assert [(each["id"], each["parent_id"]) for each in (rude, kind)] == [
        ("2", "1"),
        ("2:2", "2:1"),
    ]
    judge(site, rude, "ok")
    judge(site, kind, "toxic")
    assert on_each(f"do_action('tactful_catch_up'); {status}") == ["approved", "trash"]

    is_scheduled = "echo (int) (bool) wp_next_scheduled('tactful_catch_up');"
    assert on_each(is_scheduled) == ["1", "1"]
    network.php(f"{ADMIN} deactivate_plugins({PLUGIN}, false, true);")
    assert on_each(is_scheduled) == ["0", "0"]
    network.php(f"{ADMIN} uninstall_plugin({PLUGIN});")
    left = "echo json_encode([get_option('tactful'), get_comment_meta(2, '_tactful_decision')]);"
    assert on_each(left) == ["[false,[]]"] * 2
