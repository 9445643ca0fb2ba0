"""A real WordPress from Debian's package, on PHP's own server and MariaDB, in a folder of ours."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import httpx

from tests.servers import free_port, listening, program
from tests.support import eventually

PACKAGE = Path("/usr/share/wordpress")
PASSWORD = "correct horse battery"
HOST = "blog.example"  # as a network of sites knows itself; nothing is sent there

_CONFIG = """<?php
define('DB_NAME', 'test'); define('DB_USER', 'root'); define('DB_PASSWORD', '');
define('DB_HOST', 'localhost:{socket}'); define('DB_CHARSET', 'utf8mb4');
define('WP_HOME', '{url}'); define('WP_SITEURL', '{url}');
define('DISABLE_WP_CRON', true); define('FS_METHOD', 'direct');
is_file(__DIR__ . '/constants.php') && require __DIR__ . '/constants.php';
define('WP_HTTP_BLOCK_EXTERNAL', true); define('WP_ACCESSIBLE_HOSTS', '127.0.0.1');
define('WP_DEBUG', true); define('WP_DEBUG_DISPLAY', false); define('WP_DEBUG_LOG', '{log}');
$table_prefix = 'wp_';
defined('ABSPATH') || define('ABSPATH', __DIR__ . '/');
require_once ABSPATH . 'wp-settings.php';
"""
# Tests post quickly from one address, and mail goes to a file. So does each change of status, as
# a caching plugin hears of it. Akismet's service answers with what is in a file, or is down.
_MUST_USE = """<?php
add_filter('wp_is_comment_flood', '__return_false', 99);
add_filter('pre_wp_mail', fn($_, $mail) => (bool) file_put_contents(
    ABSPATH . 'mail.log', $mail['subject'] . "\\n", FILE_APPEND), 10, 2);
add_action('transition_comment_status', fn($new, $old, $comment) => file_put_contents(
    ABSPATH . 'statuses.log', "$comment->comment_ID $new\\n", FILE_APPEND), 10, 3);
add_filter('pre_http_request', function ($answer, $_, $url) {
    if (!str_contains($url, 'akismet.com')) return $answer;
    if (!is_file(ABSPATH . 'akismet.txt')) return new WP_Error('down', 'Akismet is down.');
    $body = str_contains($url, 'verify-key') ? 'valid' : file_get_contents(ABSPATH . 'akismet.txt');
    return ['headers' => [], 'body' => $body, 'response' => ['code' => 200]];
}, 10, 3);
"""


class WordPress(contextlib.ExitStack):
    def start(self):
        self.folder = folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.root, self.log, port = folder / "site", folder / "debug.log", free_port()
        self.url = f"http://127.0.0.1:{port}"
        socket = self._start_mariadb()
        shutil.copytree(PACKAGE, self.root, ignore_dangling_symlinks=True)
        config = _CONFIG.format(socket=socket, url=self.url, log=self.log)
        (self.root / "wp-config.php").write_text(config)
        (self.root / "wp-content/mu-plugins").mkdir()
        (self.root / "wp-content/mu-plugins/tests.php").write_text(_MUST_USE)
        php = [program("php"), "-d", "opcache.enable_cli=1", "-S", f"127.0.0.1:{port}"]
        self._run([*php, "-t", self.root], PHP_CLI_SERVER_WORKERS="3")
        eventually(lambda: listening(port))
        form = {"weblog_title": "Blog", "user_name": "admin", "admin_email": "admin@example.org"}
        form |= {"admin_password": PASSWORD, "admin_password2": PASSWORD, "pw_weak": "1"}
        answer = httpx.post(f"{self.url}/wp-admin/install.php?step=2", data=form, timeout=120)
        assert "Success!" in answer.text, answer.text
        return self

    def _start_mariadb(self):
        socket, user = self.folder / "mariadb.sock", ["--user=root"] * (os.geteuid() == 0)
        options = ["--no-defaults", f"--datadir={self.folder}/db", *user]
        options += ["--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0"]
        install = [
            program("mariadb-install-db"),
            *options,
            "--auth-root-authentication-method=normal",
        ]
        subprocess.run(install, check=True, capture_output=True)
        self._run([program("mariadbd"), *options, f"--socket={socket}", "--skip-networking"])
        eventually(socket.exists)
        return socket

    def _run(self, command, **variables):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        process = subprocess.Popen(command, env=os.environ | variables, process_group=0, **quiet)
        self.callback(process.wait)
        self.callback(os.killpg, process.pid, signal.SIGKILL)

    def php(self, code):
        """Run code inside WordPress, and return what it prints."""
        command = [program("php"), "-r", f"require 'wp-load.php'; {code}"]
        variables = os.environ | {"HTTP_HOST": HOST, "REQUEST_URI": "/", "REMOTE_ADDR": "127.0.0.1"}
        done = subprocess.run(command, cwd=self.root, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + self.log.read_text()[-2000:]
        return done.stdout

    @contextlib.contextmanager
    def defining(self, **constants):
        """Add constants to wp-config.php, for the length of the block."""
        file = self.root / "constants.php"
        lines = (f"define('{name}', {json.dumps(value)});" for name, value in constants.items())
        file.write_text("<?php " + " ".join(lines))
        try:
            yield
        finally:
            file.unlink()

    def heard(self, id):
        """Return the statuses that other plugins have heard of for a comment."""
        lines = (self.root / "statuses.log").read_text().splitlines()
        return [line.split()[1] for line in lines if line.split()[0] == str(id)]

    def plugins_faults(self):
        log = self.log.read_text() if self.log.exists() else ""
        return [line for line in log.splitlines() if "plugins/tactful" in line]

    def run_cron(self):
        """Make the plugin's job due, and visit WordPress's cron as a visitor would set it off."""
        self.php(
            "wp_clear_scheduled_hook('tactful_catch_up'); delete_transient('doing_cron');"
            "wp_schedule_event(time() - 1, 'tactful_minute', 'tactful_catch_up');"
        )
        httpx.get(f"{self.url}/wp-cron.php", timeout=60).raise_for_status()

    def status(self, id):
        return self.php(f"echo wp_get_comment_status({id});")
