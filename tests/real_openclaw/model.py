"""A mock chat-completions model on loopback. The last marker in the prompt picks what it does."""

import json
import re
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

_QUESTION = {
    "id": "colour",
    "header": "Colour",
    "question": "Which colour?",
    "options": [{"label": "Red"}, {"label": "Blue"}],
}
_TOOL_CALLS = {
    "EXEC": [("exec", {"command": "echo hello"})],
    "READ": [("read", {"path": "notes.txt"})],
    "ASK": [("ask_user", {"questions": [_QUESTION]})],
    "SPAWN": [("sessions_spawn", {"task": "MOCK_HOLD", "label": f"part-{n}"}) for n in range(4)],
}


class Model(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        # A HOLD reply stays open from `is_holding` until `released`.
        self.is_holding, self.released = threading.Event(), threading.Event()
        # While this is clear, the reply to a tool's result is held back.
        self.may_conclude = threading.Event()
        self.may_conclude.set()
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        messages = json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"]
        # OpenClaw ends each prompt with a note of its own, which may quote the sub-agents' tasks.
        said = [item for item in messages if "OPENCLAW_INTERNAL_CONTEXT" not in json.dumps(item)]
        markers = re.findall(r'MOCK_([A-Z]+)|"role": "(tool)"', json.dumps(said))
        marker = markers[-1][0] if markers else ""
        if marker == "FAIL":
            self.send_error(401)
            return
        if not marker:
            self.server.may_conclude.wait()
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        with suppress(OSError):
            if calls := _TOOL_CALLS.get(marker):
                self._chunk({"role": "assistant", "tool_calls": list(map(_call, enumerate(calls)))})
            else:
                self._chunk({"role": "assistant", "content": "" if marker == "EMPTY" else "Done."})
            if marker == "HOLD":
                self.server.is_holding.set()
                self.server.released.wait()
            self._chunk({}, "tool_calls" if calls else "stop")
            self.wfile.write(b"data: [DONE]\n\n")

    def _chunk(self, delta, finish=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        chunk = {"id": "c", "object": "chat.completion.chunk", "model": "mock", "choices": [choice]}
        self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())

    def log_message(self, *_):
        pass


def _call(numbered):
    index, (name, arguments) = numbered
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {
        "index": index,
        "id": f"call{uuid4().hex[:8]}",
        "type": "function",
        "function": function,
    }
