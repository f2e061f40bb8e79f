/* Reads the pixel under the pointer, with all its bits. */

/** @import {Point} from "./types.js" */
import { read } from "./api.js";
import { byId, setText } from "./dom.js";
import { NO_VALUE } from "./format.js";
import { pixelAt } from "./shapes.js";
import { state } from "./state.js";
import { frameSize, stagePoint, toFrame } from "./view.js";

const PERIOD_MS = 200;
const output = byId("pixel");

/** On the stage. @type {Point | null} */
let pointer = null;
let isPolling = false;

function pixelUnderPointer() {
  if (!pointer || document.hidden || state.condition !== "streaming") return null;
  const { x, y } = pixelAt(toFrame(pointer));
  const { width, height } = frameSize();
  return x >= 0 && y >= 0 && x < width && y < height ? { x, y } : null;
}

async function poll() {
  isPolling = true;
  while (pointer) {
    const pixel = pixelUnderPointer();
    if (pixel) {
      const answer = await read(`pixel?x=${pixel.x}&y=${pixel.y}`).catch(() => null);
      setText(output, `x ${pixel.x}  y ${pixel.y}  value ${answer?.value ?? NO_VALUE}`);
    } else {
      setText(output, "");
    }
    await new Promise((resolve) => setTimeout(resolve, PERIOD_MS));
  }
  isPolling = false;
  // A finger hides what it points at, so its reading stays.
  if (matchMedia("(hover: hover)").matches) setText(output, "");
}

export function startProbe() {
  const overlay = byId("overlay");
  /** @param {PointerEvent} event */
  const point = (event) => {
    pointer = stagePoint(event);
    if (!isPolling) void poll();
  };
  overlay.addEventListener("pointerdown", point);
  overlay.addEventListener("pointermove", point);
  overlay.addEventListener("pointerleave", () => {
    pointer = null;
  });
}
