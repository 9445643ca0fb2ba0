"""Stand-ins for Coral and Discourse, which act as those products' sources do."""

import hashlib
import hmac
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import httpx


def signature(secret, body):
    return f"sha256={hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()}"


class Coral:
    """Its external phase, and the feedback of its Perspective integration."""

    def __init__(self, url, key, secrets):
        self._url, self._key, self.secrets = url, key, secrets

    def submit(self, text, author="a1", role="COMMENTER"):
        """Return the phase's opinion. Any failure lets the comment go on, as in Coral."""
        request = {
            "action": "NEW",
            "comment": {"body": text, "parentID": None},
            "author": {"id": author, "role": role},
            "story": {"id": "s1", "url": "https://news.example/story"},
            "site": {"id": "site1"},
            "tenantID": "t1",
            "tenantDomain": "coral.example",
        }
        body = json.dumps(request, indent=2, ensure_ascii=False).encode()
        headers = {"X-Coral-Signature": ",".join(signature(each, body) for each in self.secrets)}
        answer = httpx.post(
            f"{self._url}/coral/phase?key={self._key}", content=body, headers=headers
        )
        self.last_status = answer.status_code
        return answer.json() if answer.is_success and answer.content else {}

    def moderate(self, text, rejected):
        body = {"comment": {"text": text}, "languages": ["en"], "communityId": "Coral:news"}
        body["attributeScores"] = {"TOXICITY": {"summaryScore": {"value": int(rejected)}}}
        url = f"{self._url}/v1alpha1/comments:suggestscore?key={self._key}"
        httpx.post(url, json=body).raise_for_status()


class Discourse(ThreadingHTTPServer):
    """Its posts, flags and review queue, and the webhooks that they set off."""

    SECRET, API_KEY = "a secret of twelve", "k3y"
    PENDING, APPROVED, REJECTED, IGNORED = range(4)

    def __init__(self, webhook):
        super().__init__(("127.0.0.1", 0), _Api)
        self.url, self.webhook = f"http://127.0.0.1:{self.server_port}/forum", webhook
        self.posts, self.reviewables, self.flags = {}, {}, []
        self.failing = None  # a status with which to answer every call
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def emit(self, event, kind, payload, secret=SECRET):
        body = json.dumps({kind: payload}).encode()
        headers = {"X-Discourse-Event": event, "X-Discourse-Event-Type": kind}
        headers["X-Discourse-Event-Signature"] = signature(secret, body)
        return httpx.post(self.webhook, content=body, headers=headers, timeout=30)

    def post(self, raw, id=None, **fields):
        event, id = ("post_edited", id) if id else ("post_created", len(self.posts) + 1)
        new = {"id": id, "user_id": 5, "username": "member", "topic_id": 9, "post_type": 1}
        new |= {"topic_archetype": "regular", "topic_title": "A topic", "hidden": False}
        self.posts[id] = self.posts.get(id, new) | fields | {"raw": raw}
        self.emit(event, "post", self.posts[id]).raise_for_status()
        return id

    def flag(self, id):
        new = {"id": 100 + id, "type": "ReviewableFlaggedPost", "post_id": id, "version": 0}
        self.reviewables.setdefault(id, new)["status"] = self.PENDING
        self.emit("reviewable_created", "reviewable", self.reviewables[id]).raise_for_status()

    def review(self, id, status):
        reviewable = self.reviewables[id]
        reviewable |= {"status": status, "version": reviewable["version"] + 1}
        if status == self.REJECTED:
            self.posts[id]["hidden"] = False
        self.emit("reviewable_transitioned_to", "reviewable", reviewable).raise_for_status()

    def answer(self, method, path, given):
        if found := re.fullmatch(r"/posts/(\d+)(/unhide)?\.json", path):
            if (post := self.posts.get(int(found[1]))) and found[2] and method == "PUT":
                post["hidden"] = False
            return (200, post) if post else (404, {})
        if (method, path) == ("POST", "/post_actions.json"):
            id = int(given["id"])
            if self.posts[id].get("unflaggable"):
                return 403, {"errors": ["You are not permitted"]}
            assert "take_action" not in given
            self.flags.append((id, int(given["post_action_type_id"])))
            self.flag(id)
            self.posts[id]["hidden"] = given.get("queue_for_review") == "true"
            return 200, self.posts[id]
        if path == "/review.json":
            pending = [r for r in self.reviewables.values() if r["status"] == self.PENDING]
            return 200, {"reviewables": pending[int(given["offset"]) :][:10]}
        if found := re.fullmatch(r"/review/(\d+)/perform/disagree\.json", path):
            id = int(found[1]) - 100
            if int(given["version"]) != self.reviewables[id]["version"]:
                return 409, {}
            self.review(id, self.REJECTED)
            return 200, {}
        return (200, {"count": 0}) if path == "/review/count.json" else (404, {})


class _Api(BaseHTTPRequestHandler):
    def do_GET(self):
        forum, url = self.server, urlsplit(self.path)
        form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        if forum.failing or self.headers["Api-Key"] != forum.API_KEY:
            status, content = forum.failing or 403, {}
        else:
            given = dict(parse_qsl(url.query) + parse_qsl(form))
            status, content = forum.answer(self.command, url.path.removeprefix("/forum"), given)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    do_POST = do_PUT = do_GET

    def log_message(self, *_):
        pass
