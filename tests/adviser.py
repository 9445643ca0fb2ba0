"""An OpenAI-compatible server whose answers a test chooses."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def by_the_word(comment):
    """Find toxic whatever speaks of selling."""
    is_toxic = "sell" in json.dumps(comment).lower()
    return {"verdict": "toxic" if is_toxic else "ok", "category": None, "reason": "Because."}


class Adviser(ThreadingHTTPServer):
    """`answer` gets the comment. It returns an answer, a reply's content, or a status."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.answer, self.requests, self.headers = by_the_word, [], []

    @property
    def comments(self):
        return [comment_in(request) for request in self.requests]


def comment_in(request):
    content = request["messages"][-1]["content"]
    return json.loads(content if isinstance(content, str) else content[0]["text"])


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.headers.append(self.headers)
        answer = 404
        if self.path == "/v1/chat/completions":
            answer = self.server.answer(comment_in(request))
        content = answer if isinstance(answer, str) else json.dumps(answer)
        usage = {"prompt_tokens": 100, "completion_tokens": 10}
        body = json.dumps({"choices": [{"message": {"content": content}}], "usage": usage}).encode()
        with contextlib.suppress(ConnectionError):
            self.send_response(answer if isinstance(answer, int) else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def advising():
    with Adviser() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
