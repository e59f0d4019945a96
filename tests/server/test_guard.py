import errno
import os
import socket
import sys

import httpx
import pytest
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.testclient import TestClient

from statemachine.errors import InputError
from statemachine.server import create_app
from statemachine.server.guard import Token
from statemachine.server.socket_owner import can_tell_owners, is_ours

EVENT = {"agent": "alice"}


@pytest.fixture
def locked(engine):
    return TestClient(create_app(engine, token="open-sesame"), base_url="http://office.example")


@pytest.mark.parametrize("host", ["localhost:8750", "127.0.0.1", "[::1]:8750", "LOCALHOST"])
def test_loopback_names_are_served(client, host):
    assert client.get("/api/agents", headers={"host": host}).status_code == 200


@pytest.mark.parametrize("host", ["other.example", "127.0.0.1.other.example", "", "[", "a:b"])
@pytest.mark.parametrize("path", ["/", "/api/agents", "/healthz"])
def test_another_name_for_this_machine_is_refused(client, host, path):
    assert client.get(path, headers={"host": host}).status_code == 403


def test_a_host_may_list_its_own_names(engine):
    client = TestClient(create_app(engine, hosts=["Office.example"]), "http://office.example")
    assert client.get("/api/agents").status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "http://other.example"},
        {"origin": "http://127.0.0.1:3000"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site"},
    ],
)
def test_another_site_can_neither_read_nor_send(client, engine, headers):
    assert client.get("/api/agents", headers=headers).status_code == 403
    assert client.post("/api/events", json=EVENT, headers=headers).status_code == 403
    assert engine.snapshots() == []


def test_the_page_itself_can(client):
    headers = {"origin": "http://127.0.0.1:8750", "sec-fetch-site": "same-origin"}
    assert client.post("/api/events", json=EVENT, headers=headers).status_code == 200


def test_another_site_may_load_the_badge(client):
    answer = client.get("/page/agent-state-badge.js", headers={"sec-fetch-site": "cross-site"})
    assert "customElements.define" in answer.text


def test_every_api_route_needs_the_token(locked):
    paths = [*locked.get("/openapi.json").json()["paths"], "/api/page/roster", "/api/page/session"]
    statuses = {path: locked.get(path).status_code for path in paths}
    assert statuses.pop("/healthz") == 200
    assert set(statuses.values()) == {401}


@pytest.mark.parametrize(
    ("given", "status"),
    [
        ("Bearer open-sesame", 200),
        ("bearer  open-sesame", 200),
        ("Bearer open", 401),
        ("open-sesame", 401),
        ("Bearer sésame".encode(), 401),
    ],
)
def test_only_the_right_token_admits(locked, given, status):
    assert locked.get("/api/agents", headers={"authorization": given}).status_code == status


def test_the_page_trades_the_token_for_a_cookie(locked):
    traded = locked.post("/api/page/session", headers={"authorization": "Bearer open-sesame"})
    cookie = traded.headers["set-cookie"]
    assert ("HttpOnly" in cookie, "strict" in cookie, "open-sesame" in cookie) == (
        True,
        True,
        False,
    )
    assert locked.get("/api/agents").status_code == 200
    assert locked.get("/api/agents", headers={"origin": "http://other.example"}).status_code == 403


@pytest.fixture
def reader(engine):
    app = create_app(engine, token="open-sesame", read_token="just-looking")
    return TestClient(
        app, "http://office.example", headers={"authorization": "Bearer just-looking"}
    )


def test_the_read_token_reads_and_changes_nothing(reader, engine):
    assert reader.get("/api/office/presence").status_code == 200
    for path in ("/api/events", "/api/page/workbench", "/api/page/session"):
        answer = reader.post(path, json=EVENT)
        assert (answer.status_code, answer.json()) == (403, {"error": "this token only reads"})
    assert (engine.snapshots(), dict(reader.cookies)) == ([], {})
    full = {"authorization": "Bearer open-sesame"}
    assert reader.post("/api/events", json=EVENT, headers=full).status_code == 200


def test_the_read_token_admits_every_get_route_and_no_other(reader, engine):
    engine.send("alice", "agent.configured")
    statuses = {
        f"{method} {path}": reader.request(
            method, path.format(agent="alice", program="codex")
        ).status_code
        for path, methods in reader.app.openapi()["paths"].items()
        for method in methods
        if path != "/api/stream"
    }
    assert {"get /api/steps", "get /api/agents/{agent}/forecast"} < set(statuses)
    assert statuses == {route: 200 if route.startswith("get") else 403 for route in statuses}


@pytest.mark.parametrize(("client", "is_admitted"), [("127.0.0.1", True), ("192.0.2.7", False)])
def test_the_read_token_opens_a_socket_only_for_this_machine(client, is_admitted):
    scope = {
        "type": "websocket",
        "client": (client, 1),
        "headers": [(b"host", b"localhost:8750")],
        "query_string": b"token=just-looking",
    }
    assert Token("open-sesame", "just-looking").admits(HTTPConnection(scope)) == is_admitted


@pytest.mark.parametrize(("token", "said"), [(None, "needs a full token"), ("same", "must differ")])
def test_a_read_token_that_would_guard_nothing_is_refused(engine, token, said):
    with pytest.raises(InputError, match=said):
        create_app(engine, token=token, read_token="same")


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["--host", "0.0.0.0"], "set STATEMACHINE_TOKEN"),
        (["--gateway", "ws://OURS?token=x"], "a token goes in the environment"),
        (["--studio", "ftp://OURS"], "expected an address"),
        (["--gateway", "OURS", "--relay", "OURS"], "leave out --gateway"),
        (["--record", "frames.jsonl"], "--record needs"),
        (["--relay-states"], "needs --relay"),
        (["attention", "--demo"], "not an office"),
        (["--retain", "soon"], "--retain"),
        (["--retain", "30"], "30d"),
    ],
)
def test_wrong_usage_starts_nothing(cli, tmp_path, monkeypatch, args, said):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("STATEMACHINE_TOKEN", raising=False)
    with socket.create_server(("127.0.0.1", 0)) as ours:
        address = f"127.0.0.1:{ours.getsockname()[1]}"
        ran = cli("serve", *(arg.replace("OURS", address) for arg in args))
    assert (ran.status, said in ran.err, list(tmp_path.iterdir())) == (2, True, [])


def test_signing_out_ends_that_session_and_its_stream_for_good(serve):
    served = serve(STATEMACHINE_TOKEN="open-sesame")
    other = dict(served.http.post("api/page/session").cookies)
    served.http.cookies.clear()
    ended = dict(served.http.post("api/page/session").cookies)
    with (
        httpx.Client(base_url=served.url, cookies=ended, trust_env=False) as browser,
        browser.stream("GET", "api/stream") as stream,
    ):
        lines = stream.iter_lines()
        assert next(lines) == "retry: 1000"
        browser.delete("api/page/session").raise_for_status()
        served.send("alice")
        assert "alice" not in "".join(lines)
    served.stop()
    again = serve(STATEMACHINE_TOKEN="open-sesame")
    statuses = [
        httpx.get(f"{again.url}api/agents", cookies=cookies, trust_env=False).status_code
        for cookies in (ended, other)
    ]
    assert statuses == [401, 200]


def test_a_made_token_is_needed_for_a_persons_command():
    token = Token(None)
    secret = token.sign_in_link("http://localhost/").removeprefix("http://localhost/#token=")

    def request(*headers):
        return HTTPConnection({"type": "http", "headers": headers})

    token.require(request((b"authorization", f"Bearer {secret}".encode())), "give 'approve'")
    for headers in ([], [(b"authorization", b"Bearer ")]):
        with pytest.raises(HTTPException, match="only a person may give 'approve'"):
            token.require(request(*headers), "give 'approve'")


as_root = pytest.mark.skipif(
    sys.platform != "linux" or os.geteuid() != 0, reason="only root can make another user's socket"
)


def socket_of(uid, family=socket.AF_INET):
    made = socket.socket(family)
    os.fchown(made.fileno(), uid, uid)
    return made


@as_root
@pytest.mark.parametrize(("token", "statuses"), [("", [200, 403, 403]), ("sesame", [200] * 3)])
def test_with_no_token_another_local_user_is_refused(serve, token, statuses):
    served = serve(STATEMACHINE_TOKEN=token)

    def status(uid, more=""):
        with socket_of(uid) as link:
            link.connect(("127.0.0.1", httpx.URL(served.url).port))
            head = f"GET /api/agents HTTP/1.1\nhost: localhost\nauthorization: Bearer {token}\n"
            link.sendall(f"{head}{more}\n".replace("\n", "\r\n").encode())
            return int(link.recv(100).split()[1])

    assert [status(0), status(65534), status(0, "x-forwarded-for: 127.0.0.1\n")] == statuses


@as_root
@pytest.mark.parametrize("uid", [0, 65534])
def test_a_socket_that_was_closed_is_nobodys(uid):
    with socket.create_server(("127.0.0.1", 0)) as listener, socket_of(uid) as link:
        link.connect(listener.getsockname())
        ends = link.getsockname(), link.getpeername()
        assert is_ours(*ends) == (uid == 0)
        link.close()
        assert not is_ours(*ends)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells who owns a socket")
@pytest.mark.parametrize(("cause", "is_checked"), [(errno.EMFILE, True), (errno.EPERM, False)])
def test_running_out_of_files_does_not_let_another_user_in(monkeypatch, cause, is_checked):
    def fail(*args):
        raise OSError(cause, os.strerror(cause))

    monkeypatch.setattr(socket, "socket", fail)
    server = ("127.0.0.1", 8750)
    assert (can_tell_owners(server), is_ours(("127.0.0.1", 50000), server)) == (is_checked, False)


def test_a_request_that_offers_http_2_keeps_its_body(serve):
    offer = {
        "connection": "Upgrade, HTTP2-Settings",
        "upgrade": "h2c",
        "http2-settings": "AAEAAEAA",
    }
    answer = serve().http.post("api/events", json=EVENT, headers=offer)
    assert [snapshot["agent"] for snapshot in answer.json()["snapshots"]] == ["alice"]


def test_endless_headers_are_refused(serve):
    with socket.create_connection(("127.0.0.1", httpx.URL(serve().url).port), 20) as link:
        link.sendall(b"GET /healthz HTTP/1.1\r\nhost: localhost\r\nlong: ".ljust(20_000, b"a"))
        assert link.recv(100).split()[1] in (b"400", b"431")
