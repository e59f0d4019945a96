// Pictures for the 3D scene. A 2D canvas draws any glyph or note with the fonts at hand.

import { Color, SRGBColorSpace } from "three";
import type { Appearance } from "./store";

type Pen = CanvasRenderingContext2D;
type Painter = (appearance: Appearance) => HTMLCanvasElement;

const FONT = "system-ui, sans-serif";
const DARK = "#10141c";
const BUBBLE_CHARACTERS = 28;
// Each sign, as a path on a canvas of 256 by 256.
const OUTLINES = {
  square: "M36 36H220V220H36Z",
  triangle: "M128 20 238 222H18Z",
  diamond: "M128 18 238 128 128 238 18 128Z",
  circle: "M28 128a100 100 0 1 0 200 0a100 100 0 1 0-200 0Z",
};

/** The state's colour as a light. The YAML's colours are dark, to be read on white. */
export function glowOf(appearance: Appearance | undefined): string | undefined {
  if (!appearance) return undefined;
  const color = new Color(appearance.color);
  const { h, s, l } = color.getHSL({ h: 0, s: 0, l: 0 }, SRGBColorSpace);
  return `#${color.setHSL(h, s, Math.max(l, Math.min(l + 0.16, 0.6)), SRGBColorSpace).getHexString()}`;
}

/** Black or white, whichever can be read on the state's colour. */
export function inkOf({ color }: Appearance): string {
  const { r, g, b } = new Color(color);
  return 0.2126 * r + 0.7152 * g + 0.0722 * b > 0.25 ? DARK : "#fff";
}

function blank(width: number, height: number): Pen {
  const pen = Object.assign(document.createElement("canvas"), { width, height }).getContext("2d")!;
  return Object.assign(pen, { textAlign: "center", textBaseline: "middle", lineJoin: "round" });
}

/** A rounded box that fits its text, with room below for a tail. */
function plate(text: string, fill: string, frame: string, ink: string, tail = 0): Pen {
  const font = `600 44px ${FONT}`;
  const width = Object.assign(blank(1, 1), { font }).measureText(text).width + 48;
  const pen = Object.assign(blank(width, 72 + tail), { font, lineWidth: 6, strokeStyle: frame });
  pen.fillStyle = frame;
  pen.fill(new Path2D(`M${width / 2 - tail} 68h${2 * tail}l${-tail} ${tail + 4}Z`));
  pen.roundRect(3, 3, width - 6, 66, 18);
  pen.fillStyle = fill;
  pen.fill();
  pen.stroke();
  pen.fillStyle = ink;
  pen.fillText(text, width / 2, 38);
  return pen;
}

const badge: Painter = (it) =>
  plate(`${it.glyph} ${it.label}`, it.color, glowOf(it)!, inkOf(it)).canvas;

const bubble: Painter = (it) => {
  const letters = [...(it.note || it.description || it.label).replace(/\s+/g, " ")];
  const ending = letters.length > BUBBLE_CHARACTERS ? "…" : "";
  const text = letters.slice(0, BUBBLE_CHARACTERS).join("").trimEnd() + ending;
  return plate(text, DARK, glowOf(it)!, "#fff", 16).canvas;
};

const sign: Painter = (it) => {
  const pen = blank(256, 256);
  const outline = new Path2D(OUTLINES[it.sign ?? "circle"]);
  // A dark edge and a light one, so that the shape shows against any floor or wall.
  Object.assign(pen, { strokeStyle: DARK, lineWidth: 32 }).stroke(outline);
  Object.assign(pen, { fillStyle: it.color }).fill(outline);
  Object.assign(pen, { strokeStyle: "#fff", lineWidth: 12 }).stroke(outline);
  Object.assign(pen, { fillStyle: inkOf(it), font: `700 120px ${FONT}` });
  // A symbol's ink seldom lies in the middle of its line.
  const ink = pen.measureText(it.glyph);
  const rise = (ink.actualBoundingBoxAscent - ink.actualBoundingBoxDescent) / 2;
  pen.fillText(it.glyph, 128, (it.sign === "triangle" ? 156 : 128) + rise, 150);
  return pen.canvas;
};

const pool: Painter = (it) => {
  const pen = blank(256, 256);
  const light = pen.createRadialGradient(128, 128, 60, 128, 128, 128);
  light.addColorStop(0, glowOf(it)!);
  light.addColorStop(1, `${glowOf(it)}00`);
  pen.fillStyle = light;
  pen.fillRect(0, 0, 256, 256);
  // The sign's shape tells this light from one of a like colour.
  const outline = new Path2D(it.sign ? OUTLINES[it.sign] : "");
  Object.assign(pen, { strokeStyle: "#fff", lineWidth: 8 }).stroke(outline);
  return pen.canvas;
};

export const PAINTERS = { badge, bubble, sign, pool };
