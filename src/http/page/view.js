/* Zoom and pan: where the frame lies on the stage. Stage coordinates are CSS pixels. */

/** @import {Bounds, Point} from "./types.js" */
import { byId, setText } from "./dom.js";
import { announce, on, state } from "./state.js";

const MARGIN = 8;
const LARGEST_SCALE = 64;
export const ZOOM_STEP = 1.6;
const stage = byId("stage");

/** `x` and `y` are where the centre of the first pixel is. */
export const view = { scale: 1, x: 0, y: 0 };
let isFitted = true;

/** @param {Point} point */
export function toStage({ x, y }) {
  return { x: view.x + x * view.scale, y: view.y + y * view.scale };
}

/** @param {Point} point */
export function toFrame({ x, y }) {
  return { x: (x - view.x) / view.scale, y: (y - view.y) / view.scale };
}

/** @param {MouseEvent} event */
export function stagePoint({ clientX, clientY }) {
  const { left, top } = stage.getBoundingClientRect();
  return { x: clientX - left, y: clientY - top };
}

export function frameSize() {
  return { width: state.hello?.width ?? 1, height: state.hello?.height ?? 1 };
}

/** @param {Point} point */
export function intoFrame({ x, y }) {
  const { width, height } = frameSize();
  return {
    x: Math.min(Math.max(x, -0.5), width - 0.51),
    y: Math.min(Math.max(y, -0.5), height - 0.51),
  };
}

function stageCentre() {
  return { x: stage.clientWidth / 2, y: stage.clientHeight / 2 };
}

function fittingScale({ width, height } = frameSize()) {
  const scale = Math.min(
    (stage.clientWidth - 2 * MARGIN) / width,
    (stage.clientHeight - 2 * MARGIN) / height,
  );
  return Math.max(scale, 0.001);
}

/**
 * Puts a point of the frame at a point of the stage, as far as the frame stays under its centre.
 * @param {Point} point
 * @param {Point} place
 * @param {number} wantedScale
 */
function pin(point, place, wantedScale) {
  const fitting = fittingScale();
  const scale = Math.min(Math.max(wantedScale, fitting / 2), Math.max(LARGEST_SCALE, fitting));
  Object.assign(view, { scale, x: place.x - point.x * scale, y: place.y - point.y * scale });
  const centre = stageCentre();
  const middle = intoFrame(toFrame(centre));
  Object.assign(view, { x: centre.x - middle.x * scale, y: centre.y - middle.y * scale });
  setText(byId("zoom-fit"), state.hello?.width ? `${Math.round(100 * scale)}%` : "Fit");
  announce("view");
}

export function fit() {
  const { width, height } = frameSize();
  isFitted = true;
  pin({ x: (width - 1) / 2, y: (height - 1) / 2 }, stageCentre(), fittingScale());
}

/**
 * Zooms about `from`, and pans that to `to`.
 * @param {number} factor
 */
export function zoomBy(factor, from = stageCentre(), to = from) {
  isFitted = false;
  pin(toFrame(from), to, view.scale * factor);
}

/** @param {Bounds} bounds */
export function zoomTo({ left, top, right, bottom }) {
  const scale = fittingScale({ width: 2 * (right - left), height: 2 * (bottom - top) });
  if (scale <= fittingScale()) return fit();
  isFitted = false;
  pin({ x: (left + right) / 2, y: (top + bottom) / 2 }, stageCentre(), scale);
}

export function startView() {
  const follow = () => (isFitted ? fit() : zoomBy(1));
  new ResizeObserver(follow).observe(stage);
  let size = "";
  on(["setup"], () => {
    const before = size;
    size = JSON.stringify(frameSize());
    if (size !== before) fit();
  });
  byId("zoom-fit").onclick = fit;
  byId("zoom-in").onclick = () => zoomBy(ZOOM_STEP);
  byId("zoom-out").onclick = () => zoomBy(1 / ZOOM_STEP);
}
