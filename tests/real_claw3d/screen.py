"""Claw3D's office in Chromium, with stand-ins for all that it would fetch from the internet."""

import subprocess
from pathlib import Path

from tests.support import ROOT

PICTURES = ROOT / "build" / "claw3d"
_GREY_SKY = b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 32 +X 64\n" + b"\x90\x90\x90\x80" * 32 * 64
_FONT_INDEX = {"id": "latin", "ranges": "0-FFFF", "typeforms": {"sans-serif": {"normal": [400]}}}


def _stand_in(route):
    url = route.request.url
    if url.endswith(".hdr"):
        route.fulfill(body=_GREY_SKY)
    elif "/font-files/" in url:
        route.fulfill(path=subprocess.check_output(["fc-match", "-f%{file}", "sans"], text=True))
    elif "/unicode-font-resolver" in url:
        route.fulfill(json=[1, _FONT_INDEX if "/font-meta/" in url else {}])
    else:
        route.abort()


class Screen:
    def __init__(self, browser, url):
        self.page = browser.new_page(viewport={"width": 1440, "height": 900})
        self.page.set_default_timeout(300_000)
        self.errors = []
        self.page.on("pageerror", lambda error: self.errors.append(error.message))
        self.page.context.route(lambda asked: not asked.startswith((url, "blob:")), _stand_in)
        self.page.add_init_script(path=Path(__file__).with_name("watch.js"))
        self.page.goto(f"{url}/office")

    def drawn(self):
        """The text, or else the name, of each thing that is visible in the 3D scene."""
        return self.page.evaluate("drawn()")

    def draws(self, *names):
        self.page.wait_for_function(
            "names => names.every((name) => drawn().includes(name))", arg=names, polling=100
        )

    def skip(self, frames):
        """Runs Claw3D's animation ahead."""
        self.page.evaluate("skip", frames)

    def stride(self, name):
        """How far an avatar most often moves in a frame."""
        # An avatar has no nameplate while it speaks.
        avatar = self.page.wait_for_function("(name) => avatarOf(name)", arg=name, polling=100)
        return avatar.evaluate("(avatar) => stride(avatar)")

    def zoom(self, notches):
        """Turns the wheel, away from the office if `notches` is negative."""
        self.page.locator("canvas").first.evaluate(
            """(canvas, notches) => Array.from({length: Math.abs(notches)}, () =>
                canvas.dispatchEvent(new WheelEvent("wheel", {deltaY: -notches, bubbles: true})))
            """,
            notches,
        )

    def photograph(self, name):
        """Aims at the middle of the agents, who stand in other places each time."""
        self.page.evaluate("skip(3), frameBadges(), paint()")
        self.page.screenshot(path=PICTURES / f"{name}.png")
