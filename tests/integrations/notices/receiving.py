"""A receiver on loopback, for webhooks and for Apprise's json:// alike."""

import json
import threading
from base64 import b64encode
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from standardwebhooks.webhooks import Webhook, WebhookVerificationError

SECRET = "whsec_" + b64encode(b"a key that only these tests use!").decode()


class Post(NamedTuple):
    headers: dict
    body: bytes
    status: int
    # The message, if its signature held as it arrived.
    verified: dict | None

    @property
    def id(self):
        return self.headers["webhook-id"]


class Receiving(ThreadingHTTPServer):
    """`answer` gives each request's status. It may block."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.posts, self.answer, self.answer_headers = [], lambda: 200, {}
        self.address = f"127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    @property
    def taken(self):
        return [post for post in self.posts if post.status == 200]

    @property
    def lines(self):
        return [json.loads(post.body)["message"] for post in self.taken]

    def close(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Senders are killed in mid-request."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        length = int(self.headers["content-length"])
        if len(body := self.rfile.read(length)) < length:
            return
        headers, verified = dict(self.headers), None
        with suppress(WebhookVerificationError):
            verified = Webhook(SECRET).verify(body, headers)
        status = self.server.answer()
        self.server.posts.append(Post(headers, body, status, verified))
        self.send_response(status)
        for header in {"content-length": "0", **self.server.answer_headers}.items():
            self.send_header(*header)
        self.end_headers()

    def log_message(self, *_):
        pass
