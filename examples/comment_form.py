"""A comment form that warns authors, asks Tactful what to publish, and applies reversals.

It keeps its comments in memory. Run it with:

    python examples/comment_form.py [TACTFUL_URL] [PORT]
"""

import contextlib
import html
import os
import sys
from collections.abc import Iterable
from urllib.parse import parse_qs
from wsgiref.simple_server import make_server
from wsgiref.types import StartResponse, WSGIEnvironment

from tactful.client import Client, Refused, Unreachable

url = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8000"
port = sys.argv[2] if len(sys.argv) > 2 else "8080"
tactful = Client(url, os.environ.get("TACTFUL_KEY"), when_down="withhold")
comments: list[tuple[str | None, str]] = []  # the decision's id, and the text
shown: dict[str | None, bool] = {}  # by the decision's id
last_reversal = 0


def warning(text: str) -> str:
    """Return what to tell an author before their comment is posted, which may be nothing."""
    with contextlib.suppress(Refused):
        preview = tactful.preview(text)
        if not preview.publish:
            return f"{preview.explanation} You can edit it, or post it as it is."
    return ""


def post(text: str) -> str:
    """Decide on a new comment, store it, and return the message for its author."""
    try:
        decision = tactful.decide(text)
    except Refused as error:
        return f"It was not taken: {error}"
    comments.append((decision.decision_id, text))
    shown[decision.decision_id] = decision.publish
    return "Thank you!" if decision.publish else "Your comment is held for a moderator."


def page(request: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
    global last_reversal
    form = parse_qs(request["wsgi.input"].read(int(request["CONTENT_LENGTH"] or 0)).decode())
    # A text that was warned of may be posted as it is.
    text, warned_of = (form.get(name, [""])[0] for name in ("text", "warned_of"))
    draft = note = ""
    if text and text != warned_of:
        note = warning(text)
        draft = html.escape(text) if note else ""
    if text and not draft:
        note = post(text)
    with contextlib.suppress(Unreachable):
        for reversal in tactful.reversals(after=last_reversal):
            shown[reversal.decision_id] = reversal.action == "publish"
            last_reversal = reversal.number
    listed = "".join(f"<li>{html.escape(text)}" for id, text in comments if shown[id])
    box = (
        f"<form method=post><textarea name=text required>\n{draft}</textarea>"
        f'<input type=hidden name=warned_of value="{draft}"> <button>Post</button></form>'
    )
    respond("200 OK", [("Content-Type", "text/html; charset=utf-8")])
    return [f"<!doctype html><ul>{listed}</ul>{box}<p>{html.escape(note)}".encode()]


print(f"open http://127.0.0.1:{port}", flush=True)
make_server("127.0.0.1", int(port), page).serve_forever()
