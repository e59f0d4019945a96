"""A scripted model behind OpenAI's chat API, on loopback."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread


class MockModel(ThreadingHTTPServer):
    """Each step of `script` answers one request that offers tools. It is text, an HTTP status, a
    tool's name and arguments, or a function from the last tool result to one of those."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.results, self.models = [], [], []
        Thread(target=self.serve_forever, daemon=True).start()

    def answer(self, request):
        if not request.get("tools"):
            return "A title"
        self.models.append(request["model"])
        if (last := request["messages"][-1])["role"] == "tool":
            self.results.append(last["content"])
        step = self.script.pop(0) if self.script else "Done."
        return step(json.loads(self.results[-1])) if callable(step) else step


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(404, "{}")

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        step = self.server.answer(request) if self.path.endswith("/chat/completions") else 404
        if isinstance(step, int):
            return self._send(step, json.dumps({"error": {"message": f"mock error {step}"}}))
        message, finish = {"role": "assistant", "content": step}, "stop"
        if isinstance(step, tuple):
            function = {"name": step[0], "arguments": json.dumps(step[1])}
            name = f"call_{len(self.server.models)}"
            call = {"index": 0, "id": name, "type": "function", "function": function}
            message, finish = message | {"content": None, "tool_calls": [call]}, "tool_calls"
        key = "delta" if request.get("stream") else "message"
        choice = {"index": 0, key: message, "finish_reason": finish}
        reply = json.dumps({"id": "1", "model": request["model"], "choices": [choice]})
        if request.get("stream"):
            return self._send(200, f"data: {reply}\n\ndata: [DONE]\n\n", "text/event-stream")
        return self._send(200, reply)

    def _send(self, status, body, kind="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *args):
        pass
