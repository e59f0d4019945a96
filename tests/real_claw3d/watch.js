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
  const [x, y] = ["x", "y"].map((axis) => {
    const values = points.map((point) => point[axis]);
    return (Math.min(...values) + Math.max(...values)) / 4;
  });
  const [width, height] = [innerWidth, innerHeight];
  camera.setViewOffset(width, height, x * width, -y * height, width, height);
};
