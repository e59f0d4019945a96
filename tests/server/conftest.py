import pytest
from starlette.testclient import TestClient

from statemachine import Engine, ManualClock
from statemachine.server import create_app
from tests.server.served import Served
from tests.support import START


@pytest.fixture
def serve(tmp_path):
    """Starts real processes, which must all stop cleanly."""
    started = []

    def start(*args, **environment):
        started.append(Served(tmp_path, *args, **environment))
        return started[-1]

    yield start
    statuses = [served.stop() for served in started if served.process.poll() is None]
    assert not any(statuses)
    assert [served.log for served in started if "Traceback" in served.log] == []


@pytest.fixture
def clock():
    return ManualClock(START)


@pytest.fixture
def engine(office, clock):
    with Engine(office, clock=clock, store=":memory:") as engine:
        yield engine


@pytest.fixture
def client(engine):
    return TestClient(create_app(engine), base_url="http://127.0.0.1:8750")


@pytest.fixture(scope="module")
def browser():
    from tests.browsers import launched  # `make test-lowest` has no Playwright.

    with launched() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Opens a page that must raise no error and ask nothing of another host."""
    context, errors, requests, homes = browser.new_context(), [], [], []
    context.on("weberror", lambda error: errors.append(error.error))
    context.on("request", lambda request: requests.append(request.url))

    def open_page(served, path=""):
        homes.append(served.url)
        page = context.new_page()
        page.goto(served.url + path)
        return page

    yield open_page
    context.close()
    assert errors == []
    ours = ("data:", *homes)
    assert [url for url in requests if not url.removeprefix("blob:").startswith(ours)] == []
