// three.js shows each scene and renderer to its developer tools, which is how a test can reach them.
// Without a graphics card a frame takes a second, so frames are painted only for a photograph.

localStorage.setItem("claw3d:onboarding:completed", "true");
window.__THREE_DEVTOOLS__ = new EventTarget();
__THREE_DEVTOOLS__.addEventListener("observe", ({detail: renderer}) => {
  const render = renderer.render?.bind(renderer);
  if (render) renderer.render = (scene, camera) => {
    if (camera.isOrthographicCamera && scene.children.length > 9) {
      window.scene = scene;
      window.paint = () => {
        renderer.setPixelRatio(1.5);
        // Claw3D lowers its resolution on a slow machine, which would wipe the picture.
        renderer.setPixelRatio = renderer.setSize = () => {};
        render(scene, camera);
      };
    } else render(scene, camera);
  };
});
const now = Date.now;
let skipped = 0;
Date.now = () => now() + skipped;
window.skip = (frames) => {
  const { advance } = scene.__r3f.root.getState();
  for (; frames > 0; frames--, skipped += 16) advance(performance.now());
};
window.avatarOf = (name) => {
  let avatar;
  scene.traverse((it) => {
    if (it.text !== name) return;
    it.traverseAncestors((up) => up.__r3f?.handlers.onContextMenu && (avatar = up));
  });
  return avatar;
};
window.stride = (avatar) => {
  const counts = new Map();
  for (let frame = 0; frame < 3000; frame++) {
    const { x, z } = avatar.position;
    skip(1);
    const step = Number(Math.hypot(avatar.position.x - x, avatar.position.z - z).toFixed(5));
    if (step > 1e-4) counts.set(step, (counts.get(step) ?? 0) + 1);
  }
  return [...counts].sort((left, right) => right[1] - left[1])[0][0];
};
window.drawn = () => {
  const found = [];
  window.scene?.traverseVisible((it) => found.push(it.text ?? it.name));
  return found.filter(Boolean);
};
window.frameBadges = () => {
  const { camera } = scene.__r3f.root.getState();
  camera.clearViewOffset();
  const points = [];
  scene.traverse((it) => {
    if (it.name.endsWith(" badge")) points.push(it.getWorldPosition(it.position.clone()).project(camera));
  });
  if (points.length === 0) return;
  const [x, y] = ["x", "y"].map((axis) => {
    const values = points.map((point) => point[axis]);
    return (Math.min(...values) + Math.max(...values)) / 4;
  });
  const [width, height] = [innerWidth, innerHeight];
  camera.setViewOffset(width, height, x * width, -y * height, width, height);
};
// Claw3D's own record of where each avatar is, which a hook of one of the canvas's ancestors holds.
window.walkers = () => {
  const holder = document.querySelector("canvas").parentElement;
  for (let fiber = holder[Object.keys(holder).find((key) => key.startsWith("__reactFiber"))]; fiber; fiber = fiber.return) {
    for (let hook = fiber.memoizedState; hook; hook = hook.next) {
      const held = hook.memoizedState?.current;
      if (Array.isArray(held) && held[0]?.targetX !== undefined) return held;
    }
  }
};
window.bunch = (isFrozen) => walkers().forEach((walker, index) => Object.assign(walker, {
  x: 800 + 14 * (index % 4), y: 420 + 14 * Math.floor(index / 4), path: [], state: "standing",
  bumpedUntil: isFrozen ? Infinity : undefined, collisionCooldownUntil: 0,
}));
// The names of each two badges, signs or bubbles that cover one another.
window.covered = () => {
  const { camera } = scene.__r3f.root.getState();
  const boxes = [];
  scene.traverseVisible((it) => {
    if (!/ (badge|sign|bubble)$/.test(it.name)) return;
    const { x, y } = camera.worldToLocal(it.getWorldPosition(it.position.clone()));
    const [{ width, height }, scale] = [it.geometry.parameters, it.getWorldScale(it.position.clone()).x];
    boxes.push({ name: it.name, x, y, width: width * scale, height: height * scale });
  });
  const meet = (a, b) => Math.abs(a.x - b.x) < (a.width + b.width) / 2 - 0.01 && Math.abs(a.y - b.y) < (a.height + b.height) / 2 - 0.01;
  return boxes.flatMap((a, index) => boxes.slice(0, index).filter((b) => meet(a, b)).map((b) => [a.name, b.name]));
};
