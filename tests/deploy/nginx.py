"""This module runs real nginx on a shipped file, with only its ports and its paths replaced."""

import contextlib
import ssl
import subprocess
from dataclasses import dataclass
from pathlib import Path

import httpx

from tests.servers import free_port, listening, program
from tests.support import ROOT, eventually

# This forum has the usual rules that could catch Tactful's requests or change its answers.
FORUM = r"""
proxy_cache_path {folder}/cache keys_zone=forum:1m;
server {{
    listen 127.0.0.1:{port} ssl;
    ssl_certificate {folder}/fullchain.pem;
    ssl_certificate_key {folder}/privkey.pem;
    proxy_cache forum;
    proxy_cache_valid any 1h;
    proxy_intercept_errors on;
    error_page 401 404 413 422 /sorry;
    expires 1h;
    default_type text/plain;
    location / {{ return 200 "The forum got the cookies [$http_cookie]"; }}
    location ~ \.(js|css|svg|json)$ {{ return 404; }}
    include {folder}/shipped.conf;
}}
"""


@dataclass
class Proxy:
    origin: str
    sub_path: str
    plain_port: int
    folder: Path

    @property
    def url(self):
        return self.origin + self.sub_path

    def client(self, **headers):
        trusted = ssl.create_default_context(cafile=self.folder / "fullchain.pem")
        return httpx.Client(base_url=self.url, verify=trusted, headers=headers, timeout=60)


@contextlib.contextmanager
def shipped_nginx(name, folder, service_port):
    port, plain_port = free_port(), free_port()
    replacements = {
        "127.0.0.1:8000": f"127.0.0.1:{service_port}",
        "listen 80;": f"listen 127.0.0.1:{plain_port};",
        "listen 443 ": f"listen 127.0.0.1:{port} ",
        "listen [::]": "# listen [::]",
        "/etc/letsencrypt/live/tactful.example.org": str(folder),
        "/var/log/nginx": str(folder),
    }
    shipped = (ROOT / f"deploy/nginx/{name}.conf").read_text()
    for old, new in replacements.items():
        shipped = shipped.replace(old, new)
    (folder / "shipped.conf").write_text(shipped)
    _make_certificate(folder)

    is_snippet = name == "sub-path"
    sites = FORUM.format(folder=folder, port=port) if is_snippet else "include shipped.conf;"
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    paths = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/nginx.pid; events {{}}"
        f"http {{ access_log {folder}/access.log; {paths} {sites} }}"
    )
    options = ["-p", folder, "-c", folder / "nginx.conf", "-e", folder / "error.log"]
    with subprocess.Popen([program("nginx"), *options]) as process:
        try:
            eventually(lambda: listening(port) or process.poll() is not None)
            assert process.poll() is None, (folder / "error.log").read_text()
            yield Proxy(f"https://127.0.0.1:{port}", "/tactful" * is_snippet, plain_port, folder)
        finally:
            process.kill()


def _make_certificate(folder):
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test"]
    command += ["-addext", "subjectAltName=IP:127.0.0.1"]
    command += ["-keyout", folder / "privkey.pem", "-out", folder / "fullchain.pem"]
    subprocess.run(command, check=True, capture_output=True)
