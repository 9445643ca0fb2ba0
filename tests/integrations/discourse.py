"""A stand-in for Discourse, which acts as its source does. Comments name the file followed."""

import contextlib
import json
import math
import re
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import httpx

from tests.integrations.coral import signature

SYSTEM, MODERATOR, MEMBER, READER, NEWCOMER = -1, 1, 5, 6, 7
INAPPROPRIATE, NOTIFY, SPAM = 4, 7, 8
PENDING, APPROVED, REJECTED, IGNORED = range(4)
PUBLIC, STAFF_ONLY, LOUNGE = 1, 2, 3  # categories
TOPIC = 9
_TOPIC_FIELDS = ("topic_title", "category_id", "topic_archetype")


def now(**ago):
    return (datetime.now(UTC) - timedelta(**ago)).isoformat()


class Refusal(Exception):
    """Its argument is the HTTP status."""


class Discourse(ThreadingHTTPServer):
    """Its posts, flags and review queue, and the webhooks that they set off."""

    SECRET, API_KEY, READ_ONLY_KEY = "a secret of twelve", "k3y", "read-k3y"

    def __init__(self, webhook):
        super().__init__(("127.0.0.1", 0), _Api)
        self.url, self.webhook = f"http://127.0.0.1:{self.server_port}/forum", webhook
        self.users = {MEMBER: ("Member", now(days=400)), NEWCOMER: ("newcomer", now(hours=1))}
        self.users |= {SYSTEM: ("system", now(days=900)), MODERATOR: ("mod", now(days=900))}
        self.users[READER] = ("reader", now(days=300))
        self.topics, self.posts, self.reviewables = {}, {}, {}
        self.actions = {}  # each user's flag on each post, until it is removed
        self.flags, self.messages = [], []  # all that the API's user has raised, and written
        self.claimed = set()  # topics
        self.failing = None  # a status with which to answer every call
        self.allowance = math.inf  # the calls that its rate limit still allows
        self.hooks_arrive = True
        self.list_from = 0.0  # the score under which the review list leaves a flag out
        self.undo_window = timedelta(minutes=10)
        self.calls = []
        self.add_topic("A topic", id=TOPIC)
        self.topics[TOPIC]["highest"] = 1  # Its first post is long past.
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def emit(self, event, kind, payload, secret=SECRET):
        """emit_web_hook_event.rb: a refused connection is not tried again."""
        if not self.hooks_arrive:
            return None
        body = json.dumps({kind: payload}).encode()
        headers = {"X-Discourse-Event": event, "X-Discourse-Event-Type": kind}
        headers["X-Discourse-Event-Signature"] = signature(secret, body)
        return httpx.post(self.webhook, content=body, headers=headers, timeout=20)

    def _emit_post(self, event, id):
        answer = self.emit(event, "post", self.payload(id))
        assert answer is None or answer.status_code == 204, answer.text

    def _emit_review(self, event, reviewable):
        shown = {name: value for name, value in reviewable.items() if name != "reviewed_by_id"}
        if self.posts.get(shown.get("post_id"), {}).get("deleted_at"):
            del shown["post_id"]  # reviewable_serializer.rb: only `target_id` is left.
        answer = self.emit(event, "reviewable", shown)
        assert answer is None or answer.status_code == 204, answer.text

    @contextlib.contextmanager
    def unheard(self):
        self.hooks_arrive = False
        yield
        self.hooks_arrive = True

    def payload(self, id):
        """web_hook_post_serializer.rb"""
        topic = self.topics[self.posts[id]["topic_id"]]
        about = topic["title"], topic["category_id"], topic["archetype"]
        return self.posts[id] | dict(zip(_TOPIC_FIELDS, about, strict=True))

    def add_topic(self, title, category=PUBLIC, archetype="regular", id=None):
        id = id or max(self.topics) + 1
        self.topics[id] = {"id": id, "title": title, "category_id": category, "highest": 0}
        self.topics[id] |= {"archetype": archetype, "visible": True}
        return id

    def post(self, raw, topic=TOPIC, user=MEMBER, **fields):
        id = max(self.posts, default=0) + 1
        self.topics[topic]["highest"] += 1
        post = {"id": id, "raw": raw, "user_id": user, "username": self.users[user][0]}
        post |= {"topic_id": topic, "post_number": self.topics[topic]["highest"], "post_type": 1}
        post |= {"hidden": False, "deleted_at": None, "user_deleted": False}
        post |= dict.fromkeys(["created_at", "updated_at"], now())
        self.posts[id] = post | {"staff": user <= MODERATOR} | fields
        self._emit_post("post_created", id)
        return id

    def edit(self, id, raw=None, title=None, deleting=False):
        """post_revisor.rb: the author's edit removes the flags, and shows a hidden post again."""
        post = self.posts[id]
        post |= {"raw": raw or post["raw"], "updated_at": now(), "user_deleted": deleting}
        if title:
            self.topics[post["topic_id"]]["title"] = title
        if id in self.reviewables:
            self.reviewables[id]["handled"] = []
        if post["hidden"] and not deleting:
            for key in [k for k, flag in self.actions.items() if k[0] == id and flag[0] != NOTIFY]:
                del self.actions[key]
            self.unhide(id)
        self._emit_post("post_edited", id)

    def hide(self, id):
        self.posts[id]["hidden"] = True
        if self.posts[id]["post_number"] == 1:
            self.topics[self.posts[id]["topic_id"]]["visible"] = False

    def unhide(self, id):
        """post.rb: showing a first post lists its topic again."""
        self.posts[id]["hidden"] = False
        if self.posts[id]["post_number"] == 1:
            self.topics[self.posts[id]["topic_id"]]["visible"] = True

    def delete(self, id, by=MODERATOR):
        """post_destroyer.rb: whoever deletes a post agrees with its pending flags."""
        self.posts[id] |= {"deleted_at": now(), "deleted_by": {"id": by}}
        if self.reviewables.get(id, {}).get("status") == PENDING:
            self.review(id, APPROVED, by)
        self._emit_post("post_destroyed", id)

    def recover(self, id, raw=None):
        """With `raw`, its author takes back their own deletion, which is an edit."""
        if raw:
            self.edit(id, raw)
        self.posts[id] |= {"deleted_at": None, "deleted_by": None}
        self._emit_post("post_recovered", id)

    def can_flag(self, id, user=SYSTEM):
        """post_guardian.rb: a user's flag counts against another, whatever became of it."""
        post = self.posts[id]
        return not (post["hidden"] or post.get("unflaggable") or (id, user) in self.actions)

    def flag(self, id, kind=INAPPROPRIATE, user=READER, hides=False):
        """post_action_creator.rb"""
        if not self.can_flag(id, user):
            raise Refusal(403)
        new = {"id": 100 + id, "type": "ReviewableFlaggedPost", "post_id": id, "target_id": id}
        new |= {"topic_id": self.posts[id]["topic_id"], "created_at": now()}
        is_new = id not in self.reviewables
        reviewable = self.reviewables.setdefault(id, new | {"version": 0, "handled": []})
        if kind != NOTIFY and kind in reviewable["handled"]:
            raise Refusal(422)
        self.actions[id, user] = kind, datetime.now(UTC)
        reviewable |= {"status": PENDING, "score": 6.0, "reviewed_by_id": None}
        if hides:
            self.hide(id)
        self._emit_review(f"reviewable_{'created' if is_new else 'score_updated'}", reviewable)

    def review(self, id, status, by=MODERATOR):
        reviewable = self.reviewables[id]
        reviewable |= {"status": status, "version": reviewable["version"] + 1}
        reviewable["reviewed_by_id"] = by
        reviewable["handled"] += [flag[0] for key, flag in self.actions.items() if key[0] == id]
        if status == REJECTED:
            self.unhide(id)
        self._emit_review("reviewable_transitioned_to", reviewable)

    def settle_queued(self, raw, status, by=MODERATOR, category=PUBLIC, title=None):
        """reviewable_queued_post.rb: only an approved one becomes a post."""
        id = 1000 + len(self.reviewables)
        queued = {"id": id, "type": "ReviewableQueuedPost", "status": status, "version": 1}
        queued |= {"created_by_id": SYSTEM, "target_created_by_id": NEWCOMER, "created_at": now()}
        queued |= {"category_id": category, "payload": {"raw": raw, "title": title}}
        if status == APPROVED:
            with self.unheard():
                queued["post_id"] = self.post(raw, user=NEWCOMER)
        self.reviewables[id] = queued | {"reviewed_by_id": by}
        self._emit_review("reviewable_transitioned_to", self.reviewables[id])
        if status == APPROVED:
            self._emit_post("post_created", queued["post_id"])
        return id

    # The API, as the user `system`.

    def _found(self, among, id):
        if int(id) not in among:
            raise Refusal(404)
        return among[int(id)]

    def get_post(self, id):
        """post_serializer.rb: it says nothing of the topic but its id."""
        post = self._found(self.posts, id)
        kinds = [INAPPROPRIATE, NOTIFY, SPAM] if self.can_flag(post["id"]) else []
        return post | {"actions_summary": [{"id": kind, "can_act": True} for kind in kinds]}

    def get_by_number(self, topic, number):
        in_topic = (post for post in self.posts.values() if post["topic_id"] == int(topic))
        return self.get_post(self._found({p["post_number"]: p["id"] for p in in_topic}, number))

    def get_latest(self, before=0):
        """latest_posts_query.rb: 50 visible posts, also those of private categories."""
        listed = []
        for id in sorted(self.posts, reverse=True):
            post = self.payload(id) | self.get_post(id)
            is_public = post.pop("topic_archetype") == "regular" and post["post_type"] == 1
            is_shown = self.topics[post["topic_id"]]["visible"] and not post["hidden"]
            is_earlier = not int(before) or id < int(before)
            if is_public and is_shown and is_earlier and not post["deleted_at"]:
                listed.append(post)
        return {"latest_posts": listed[:50]}

    def get_topic(self, id):
        return self._found(self.topics, id)

    def get_category(self, id):
        return {"category": {"id": int(id), "read_restricted": int(id) != PUBLIC}}

    def get_user(self, id):
        username, created_at = self._found(self.users, id)
        return {"id": int(id), "username": username, "created_at": created_at}

    def get_site(self):
        return {"groups": [{"id": 1, "name": "admins"}, {"id": 2, "name": "Moderatoren"}]}

    def get_count(self):
        return {"count": 0}

    def get_reviews(self, topic_id, type, status, offset, priority=None):
        """reviewable.rb, list_for"""
        lowest = 0 if priority == "low" else self.list_from
        wanted = [r for r in self.reviewables.values() if r.get("topic_id") == int(topic_id)]
        pending = [r for r in wanted if r["status"] == PENDING and r["score"] >= lowest]
        return {"reviewables": pending[int(offset) :][:10]}

    def get_review(self, id):
        reviewable = self._found({r["id"]: r for r in self.reviewables.values()}, id)
        score = {"reviewed_by_id": reviewable["reviewed_by_id"], "reviewed_at": now()}
        return {"reviewable": reviewable, "reviewable_scores": [score]}

    def put_unhide(self, id):
        if not self._found(self.posts, id)["hidden"]:
            raise Refusal(403)
        self.unhide(int(id))

    def put_review(self, id, action, version):
        """reviewables_controller.rb"""
        id = int(id) - 100
        if self.posts[id]["topic_id"] in self.claimed:
            raise Refusal(422)
        if int(version) != self.reviewables[id]["version"]:
            raise Refusal(409)
        if action == "agree_and_hide":
            self.hide(id)
        self.review(id, {"disagree": REJECTED, "agree_and_hide": APPROVED}[action], SYSTEM)

    def post_flag(self, id, post_action_type_id, queue_for_review=None, message=None):
        id, kind = self._found(self.posts, id)["id"], int(post_action_type_id)
        assert bool(message) == (kind == NOTIFY)
        self.flag(id, kind, SYSTEM, hides=queue_for_review == "true")
        self.flags.append((id, kind))

    def delete_flag(self, id, post_action_type_id):
        """post_guardian.rb, can_delete_post_action?"""
        kind, made = self.actions.get((int(id), SYSTEM), (None, None))
        if kind != int(post_action_type_id):
            raise Refusal(404)
        if kind == NOTIFY or datetime.now(UTC) > made + self.undo_window:
            raise Refusal(403)
        del self.actions[int(id), SYSTEM]

    def post_message(self, archetype, target_recipients, title, raw):
        if (archetype, target_recipients) != ("private_message", "Moderatoren"):
            raise Refusal(422)
        self.messages.append(raw)


_ROUTES = {
    r"GET /posts/(\d+)": Discourse.get_post,
    r"GET /posts/by_number/(\d+)/(\d+)": Discourse.get_by_number,
    r"GET /posts": Discourse.get_latest,
    r"GET /t/(\d+)": Discourse.get_topic,
    r"GET /c/(\d+)/show": Discourse.get_category,
    r"GET /admin/users/(-?\d+)": Discourse.get_user,
    r"GET /site": Discourse.get_site,
    r"GET /review/count": Discourse.get_count,
    r"GET /review": Discourse.get_reviews,
    r"GET /review/(\d+)": Discourse.get_review,
    r"PUT /posts/(\d+)/unhide": Discourse.put_unhide,
    r"PUT /review/(\d+)/perform/(\w+)": Discourse.put_review,
    r"POST /post_actions": Discourse.post_flag,
    r"DELETE /post_actions/(\d+)": Discourse.delete_flag,
    r"POST /posts": Discourse.post_message,
}


class _Api(BaseHTTPRequestHandler):
    def do_GET(self):
        try:
            status, content = 200, self._answer()
        except Refusal as refusal:
            status, content = refusal.args[0], {"errors": ["It was refused."]}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    do_POST = do_PUT = do_DELETE = do_GET

    def _answer(self):
        forum, url = self.server, urlsplit(self.path)
        form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        call = f"{self.command} {url.path.removeprefix('/forum').removesuffix('.json')}"
        forum.calls.append(call)
        # api_key_scope.rb: a read-only key may make every GET.
        keys = [forum.API_KEY, *[forum.READ_ONLY_KEY] * (self.command == "GET")]
        if forum.failing or self.headers["Api-Key"] not in keys:
            raise Refusal(forum.failing or 403)
        forum.allowance -= 1
        if forum.allowance < 0:
            raise Refusal(429)
        for pattern, action in _ROUTES.items():
            if found := re.fullmatch(pattern, call):
                given = dict(parse_qsl(url.query) + parse_qsl(form))
                return action(forum, *found.groups(), **given)
        raise Refusal(404)

    def log_message(self, *_):
        pass
