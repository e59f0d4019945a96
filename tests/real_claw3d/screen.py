"""Claw3D's office in Chromium, with stand-ins for all that it would fetch from the internet."""

import subprocess

from tests.support import ROOT

PICTURES = ROOT / "build" / "claw3d"
# three.js shows each scene and renderer to its developer tools, which is how a test can reach them.
# Without a graphics card a frame takes a second, so frames are painted only for a photograph.
_WATCH = """
localStorage.setItem("claw3d:onboarding:completed", "true");
window.__THREE_DEVTOOLS__ = new EventTarget();
__THREE_DEVTOOLS__.addEventListener("observe", ({detail: renderer}) => {
  const render = renderer.render?.bind(renderer);
  if (render) renderer.render = (scene, camera) => {
    if (camera.isOrthographicCamera && scene.children.length > 9) {
      window.scene = scene;
      window.paint = () => (renderer.setPixelRatio(1.5), render(scene, camera));
    } else render(scene, camera);
  };
});
const now = Date.now;
let skipped = 0;
Date.now = () => now() + skipped;
window.skip = (frames) => {
  for (; frames > 0; frames--, skipped += 16) scene.__r3f.root.getState().advance(performance.now());
};
window.stride = (name) => {
  let avatar;
  scene.traverse((it) => it.text === name && it.traverseAncestors((up) => up.__r3f?.handlers.onContextMenu && (avatar = up)));
  const counts = new Map();
  for (let frame = 0; frame < 3000; frame++) {
    const before = avatar.position.clone();
    skip(1);
    const step = Number(avatar.position.distanceTo(before).toFixed(5));
    if (step > 1e-4) counts.set(step, (counts.get(step) ?? 0) + 1);
  }
  return [...counts].sort((left, right) => right[1] - left[1])[0][0];
};
window.drawn = () => {
  const found = [];
  window.scene?.traverseVisible((it) => found.push(it.text ?? it.name));
  return found.filter(Boolean);
};
"""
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
        self.page.add_init_script(_WATCH)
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
        return self.page.evaluate("stride", name)

    def pan(self, right, down):
        self.page.evaluate(
            """([right, down]) => {
                const {camera} = scene.__r3f.root.getState();
                camera.setViewOffset(1440, 900, right, down, 1440, 900);
            }""",
            [right, down],
        )

    def zoom(self, notches):
        """Turns the wheel, away from the office if `notches` is negative."""
        self.page.locator("canvas").first.evaluate(
            """(canvas, notches) => Array.from({length: Math.abs(notches)}, () =>
                canvas.dispatchEvent(new WheelEvent("wheel", {deltaY: -notches, bubbles: true})))""",
            notches,
        )

    def photograph(self, name):
        self.page.evaluate("skip(3), paint()")
        self.page.screenshot(path=PICTURES / f"{name}.png")
