"""A mock model on loopback that speaks Anthropic's, OpenAI's and Google's streaming protocols.

The last marker in the prompt picks what it does. After a tool's result it only answers.
"""

import json
import re
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4

_COMMAND = "touch SECRET.txt && sleep 6"
_CHOICES = [{"label": name, "description": "SECRET"} for name in ("Red", "Blue")]
_QUESTION = {"header": "Colour", "question": "Which SECRET colour?", "options": _CHOICES}
_NAMESPACES = {"spawn_agent": "multi_agent_v1", "request_user_input": "message_user"}
_NAMESPACES["ask"] = "mcp__forms"


_SCRIPT = """export const meta = {{name: "mock", description: "SECRET"}}
await agent("{child}")
"""
_PLAN = "<proposed_plan>\n# SECRET\n1. SECRET\n</proposed_plan>"
_QUOTA = {"@type": "type.googleapis.com/google.rpc.QuotaFailure"}
_DETAILS = {429: {"details": [_QUOTA | {"violations": [{"quotaId": "RequestsPerDay"}]}]}}
_VERDICT = {"risk_level": "low", "user_authorization": "high", "outcome": "allow", "rationale": "-"}


def _calls(child, url):
    """By protocol and marker: the tool to call and its input, or else the words to say."""
    return {
        "messages": {
            "EXEC": ("Bash", {"command": _COMMAND}),
            "DETACH": ("Bash", {"command": "sleep 8", "run_in_background": True}),
            "ASK": ("AskUserQuestion", {"questions": [_QUESTION | {"multiSelect": False}]}),
            "SPAWN": ("Agent", {"description": "SECRET", "prompt": child}),
            "WORKFLOW": ("Workflow", {"script": _SCRIPT.format(child=child)}),
            "PLAN": ("ExitPlanMode", {}),
            "WATCH": ("Monitor", {"command": "sleep 12", "description": "SECRET"}),
            # The sandbox's proxy asks about any host, so this one is the mock itself.
            "FETCH": ("Bash", {"command": f"curl --noproxy '' {url}; sleep 6"}),
            "FORM": ("mcp__forms__ask", {}),
        },
        "input": {
            "EXEC": (
                "exec_command",
                {"cmd": _COMMAND, "sandbox_permissions": "require_escalated", "justification": "?"},
            ),
            "ASK": ("request_user_input", {"questions": [_QUESTION | {"id": "colour"}]}),
            "SPAWN": ("spawn_agent", {"message": child}),
            "PLAN": _PLAN,
            "FORM": ("ask", {}),
        },
        "contents": {
            "EXEC": ("run_shell_command", {"command": _COMMAND}),
            "ASK": ("ask_user", {"questions": [_QUESTION | {"type": "choice"}]}),
            "SPAWN": ("invoke_agent", {"agent_name": "generalist", "prompt": child}),
            "PLAN": ("enter_plan_mode", {"reason": "SECRET"}),
        },
    }


class Model(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        # A HOLD reply stays open from `is_holding` until `released`.
        self.is_holding, self.released = threading.Event(), threading.Event()
        # With `holds_all`, so does the reply to a request of the program's own, as to compact.
        self.holds_all = False
        # The HTTP status with which every request is refused.
        self.refusal = None
        threading.Thread(target=self.serve_forever, daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        protocol = next((key for key in ("messages", "input", "contents") if key in body), None)
        if not protocol or "count" in self.path.lower():
            return self._whole(200, {"input_tokens": 1, "totalTokens": 1})
        results = '"tool_result"|"function_call_output"|"functionResponse"'
        found = re.findall(rf"MOCK_([A-Z]+)(?:_([A-Z]+))?|{results}", json.dumps(body[protocol]))
        # A request without tools is the program's own, for a title or the like.
        marker, child = found[-1] if found and body.get("tools") else ("", "")
        if status := 400 if marker == "FAIL" else self.server.refusal:
            error = {"type": "invalid_request_error", "code": status, "message": "SECRET refusal"}
            return self._whole(status, {"type": "error", "error": error | _DETAILS.get(status, {})})
        is_review = "risk_level" in json.dumps(body.get("text"))
        if marker == "HOLD" or is_review or self.server.holds_all:
            self.server.is_holding.set()
            self.server.released.wait(120)
        call = _calls(f"MOCK_{child}", self.server.url)[protocol].get(marker)
        if is_review:
            call = json.dumps(_VERDICT)
        if '"name": "complete_task"' in json.dumps(body.get("tools")) and not call:
            call = "complete_task", {"result": {"response": "SECRET"}}
        events = list(
            {"messages": _anthropic, "input": _openai, "contents": _google}[protocol](call)
        )
        if ":generateContent" in self.path:
            return self._whole(200, events[0])
        if protocol == "input" and not body.get("stream"):
            return self._whole(200, events[-1]["response"] | {"output": [events[1]["item"]]})
        with suppress(OSError):
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            for event in events:
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        return None

    def _whole(self, status, value):
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

    def log_message(self, *args):
        pass


def _anthropic(call):
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{uuid4().hex}", "role": "assistant", "model": "mock", "content": []}
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "SECRET answer"}
    if call:
        block = {"type": "tool_use", "id": f"toolu_{uuid4().hex[:8]}", "name": call[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(call[1])}
    yield {"type": "message_start", "message": message | {"type": "message", "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    stop = {"stop_reason": "tool_use" if call else "end_turn"}
    yield {"type": "message_delta", "delta": stop, "usage": usage}
    yield {"type": "message_stop"}


def _openai(call):
    name = uuid4().hex[:8]
    content = [{"type": "output_text", "text": call if isinstance(call, str) else "SECRET answer"}]
    item = {"type": "message", "role": "assistant", "id": f"msg_{name}", "content": content}
    if isinstance(call, tuple):
        item = {"type": "function_call", "call_id": f"call_{name}", "name": call[0]}
        item |= {"namespace": _NAMESPACES.get(call[0]), "arguments": json.dumps(call[1])}
    yield {"type": "response.created", "response": {"id": name}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": name}}


def _google(call):
    part = (
        {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": "SECRET answer"}
    )
    yield {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
