"""What the viewer brings into view, in a real browser."""

from playwright.sync_api import expect

from statemachine import render_svg
from statemachine.diagram.gallery import VIEWER
from tests.browsers import launched
from tests.support import Agent, shipped


def test_it_follows_the_region_that_moved_and_opens_a_card_at_its_whole_width():
    agent = Agent(definition := shipped("attention"))
    with launched() as browser:
        page = browser.new_page(viewport={"width": 520, "height": 300})
        page.set_content('<body style="margin: 0"><diagram-viewer style="height: 100vh">')
        page.add_script_tag(path=VIEWER)

        def show(**options):
            drawing = render_svg(definition, agent.now, **options)
            page.locator("diagram-viewer").evaluate("(it, text) => it.show(text)", drawing)

        agent.send("thought.drafted", surface="text", text="Hello")
        show()
        expect(page.locator(".sm-now", has_text="holding")).to_be_in_viewport(ratio=1)
        agent.send("text.message", author="ann", text="hello", mention=True)
        show()
        expect(page.locator(".sm-now", has_text="active")).to_be_in_viewport(ratio=1)
        show(card=True)
        expect(page.locator("text", has_text="● ACTIVE").last).to_be_in_viewport(ratio=1)
        edges = page.locator("g.node").evaluate_all(
            "all => all.map(it => it.getBoundingClientRect().right)"
        )
        assert 400 < max(edges) <= 520
