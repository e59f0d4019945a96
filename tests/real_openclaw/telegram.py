"""A mock of Telegram's Bot API on loopback, with one person who writes to the bot."""

import json
import queue
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

PERSON = 4242
_BOT = {"id": 1000, "is_bot": True, "first_name": "Bot", "username": "mock_bot"}
_USER = {"id": PERSON, "is_bot": False, "first_name": "Owner"}


class Telegram(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.updates, self.is_polled, self._ids = queue.Queue(), threading.Event(), count(1)
        # The texts that the bot has sent.
        self.heard = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def say(self, text):
        message = self.message(_USER, text)
        self.updates.put({"update_id": message["message_id"], "message": message})

    def message(self, sender, text):
        chat = {"id": PERSON, "type": "private"}
        fields = {"message_id": next(self._ids), "date": int(time.time()), "chat": chat}
        return fields | {"from": sender, "text": text}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        result = self._result(self.path.rpartition("/")[2], json.loads(body or "{}"))
        answer = json.dumps({"ok": True, "result": result}).encode()
        with suppress(OSError):
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

    def do_GET(self):
        self.do_POST()

    def _result(self, method, params):
        if method == "getUpdates":
            self.server.is_polled.set()
            with suppress(queue.Empty):
                return [self.server.updates.get(timeout=2)]
            return []
        if method in ("sendMessage", "editMessageText"):
            self.server.heard.append(params.get("text", ""))
            return self.server.message(_BOT, params.get("text", ""))
        return {"getMe": _BOT, "getWebhookInfo": {"url": ""}}.get(method, True)

    def log_message(self, *_):
        pass
