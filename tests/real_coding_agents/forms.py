"""An MCP server on stdio, whose one tool asks the person to fill in a form."""

import json
import sys

_FORM = {"type": "object", "properties": {"sure": {"type": "boolean", "default": True}}}
_TOOL = {"name": "ask", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}


def _send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def main():
    for message in map(json.loads, sys.stdin):
        method, number = message.get("method"), message.get("id")
        if method == "initialize":
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "forms", "version": "1"}}
            _send(id=number, result=about | {"protocolVersion": "2025-06-18"})
        elif method == "tools/list":
            _send(id=number, result={"tools": [_TOOL]})
        elif method == "tools/call":
            form = {"message": "Is the SECRET sure?", "requestedSchema": _FORM}
            _send(id=json.dumps(number), method="elicitation/create", params=form)
        elif method is None:
            _send(id=json.loads(number), result={"content": [{"type": "text", "text": "SECRET"}]})
        elif number is not None:
            _send(id=number, error={"code": -32601, "message": "unknown method"})


if __name__ == "__main__":
    main()
