// Keeps the text of each diagram readable where it stands, and opens it in the viewer on a click.
(() => {
  // An SVG is sized in points, and its smallest text is 12 pt.
  const POINTS_PER_PX = 0.75;
  const SMALLEST_SCALE = 11 / 12;

  const dialog = document.body.appendChild(document.createElement("dialog"));
  dialog.id = "picture-viewer";
  dialog.ariaLabel = "Diagram";

  async function open(address, description) {
    const image = Object.assign(new Image(), { src: address, alt: description });
    await image.decode();
    const [viewer, close] = [document.createElement("diagram-viewer"), document.createElement("button")];
    Object.assign(close, { textContent: "Close", onclick: () => dialog.close() });
    viewer.append(image);
    dialog.replaceChildren(viewer, close);
    dialog.showModal();
    // A page in a file cannot read its images, so the viewer measures an empty sheet of that size.
    const size = [image.naturalWidth, image.naturalHeight].map((px) => px * POINTS_PER_PX).join(" ");
    viewer.show(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${size}" data-fit="width"/>`);
  }

  for (const image of document.querySelectorAll('.md-typeset img[src$=".svg"]')) {
    const link = image.closest("a") ?? Object.assign(document.createElement("a"), { href: image.src });
    if (!link.contains(image)) {
      image.replaceWith(link);
      link.append(image);
    }
    link.classList.add("picture");
    image.decode().then(() => {
      const points = image.naturalWidth * POINTS_PER_PX;
      image.style.width = `clamp(${Math.ceil(points * SMALLEST_SCALE)}px, 100%, ${points * 1.1}px)`;
    });
  }

  for (const link of document.querySelectorAll('.md-typeset a[href$=".svg"]')) {
    link.onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      open(link.href, link.querySelector("img")?.alt ?? link.textContent);
    };
  }
})();
