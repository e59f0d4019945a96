"""A real browser: Chromium, or Firefox where STATEMACHINE_TEST_FIREFOX gives its path."""

import os
from contextlib import contextmanager

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.support import chromium

FIREFOX = os.environ.get("STATEMACHINE_TEST_FIREFOX")
DESKTOP, PHONE = {"width": 1280, "height": 720}, {"width": 360, "height": 640}
expect.set_options(timeout=20_000)


@contextmanager
def launched():
    path = FIREFOX or chromium()
    with sync_playwright() as playwright:
        if FIREFOX:
            # This channel speaks WebDriver BiDi, so it needs no patched build.
            browser = playwright.firefox.launch(executable_path=path, channel="moz-firefox")
        else:
            browser = playwright.chromium.launch(executable_path=path)
        yield browser
        browser.close()


def serious_findings(page):
    found = Axe().run(page).response["violations"]
    return [
        (item["id"], node["target"], node["failureSummary"])
        for item in found
        for node in item["nodes"]
        if item["impact"] in ("serious", "critical")
    ]
