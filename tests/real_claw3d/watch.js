// three.js shows each scene and renderer to its developer tools, which is how a test can reach them.
// Without a graphics card a frame takes a second, so frames are painted only for a photograph.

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
