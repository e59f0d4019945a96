"""Studio beside another source. tests/server/test_studio.py has Studio alone."""

from tests.server.conftest import serve  # noqa: F401
from tests.server.test_studio import studio  # noqa: F401


def test_studio_does_not_vouch_for_the_agents_of_a_source_that_is_down(serve, studio):  # noqa: F811
    served = serve("--studio", studio.url, STUDIO_ACCESS_TOKEN="letmein")
    served.shows("carol", "blocked")
    served.send("bert", "link.lost")
    served.stop()
    again = serve("--studio", studio.url, "--kanban", "absent.db", STUDIO_ACCESS_TOKEN="letmein")
    # Links are restored in one batch, in order of name.
    again.shows("carol", "blocked")
    assert again.agent("bert")["meta"]["stale"]
