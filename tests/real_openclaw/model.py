"""A mock chat-completions model on loopback. The last marker in the prompt picks what it does."""

import json
import re
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Model(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        # A HOLD reply stays open from `is_holding` until `released`.
        self.is_holding, self.released = threading.Event(), threading.Event()
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        messages = json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"]
        markers = re.findall(r'MOCK_(\w+)|"role": "(tool)"', json.dumps(messages))
        marker = markers[-1][0] if markers else ""
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        with suppress(OSError):
            if marker == "EXEC":
                function = {"name": "exec", "arguments": json.dumps({"command": "echo hello"})}
                call = {"index": 0, "id": "call1", "type": "function", "function": function}
                self._chunk({"role": "assistant", "tool_calls": [call]})
            else:
                self._chunk({"role": "assistant", "content": "Done."})
            if marker == "HOLD":
                self.server.is_holding.set()
                self.server.released.wait()
            self._chunk({}, "tool_calls" if marker == "EXEC" else "stop")
            self.wfile.write(b"data: [DONE]\n\n")

    def _chunk(self, delta, finish=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        chunk = {"id": "c", "object": "chat.completion.chunk", "model": "mock", "choices": [choice]}
        self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())

    def log_message(self, *_):
        pass
