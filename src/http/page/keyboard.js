/* The keys. They are left to an input or a dialog that has the focus. */

import { deleteRoi, saveRoi } from "./changes.js";
import { byId, isBeingTyped } from "./dom.js";
import { cancelPress, closePolygon, setTool, takeBackCorner } from "./gestures.js";
import { stepThroughHistory } from "./history.js";
import { boundsOf, moved, withShape } from "./shapes.js";
import { keysOf, select, shapeOf, state } from "./state.js";
import { fit, ZOOM_STEP, zoomBy, zoomTo } from "./view.js";

const message = byId("picture-message");

export function zoomToSelected() {
  const shape = state.selected === null ? null : shapeOf(state.selected);
  if (shape) zoomTo(boundsOf(shape));
}

function stepBack() {
  if (cancelPress()) return;
  if (state.tool === "select") select(null);
  else setTool("select");
}

/** @type {Record<string, () => void>} */
const ANYWHERE = {
  v: () => setTool("select"),
  r: () => setTool("rect"),
  e: () => setTool("ellipse"),
  p: () => setTool("polygon"),
  f: zoomToSelected,
  0: fit,
  "+": () => zoomBy(ZOOM_STEP),
  "=": () => zoomBy(ZOOM_STEP),
  "-": () => zoomBy(1 / ZOOM_STEP),
  escape: stepBack,
};

/** @type {Record<string, number[]>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/**
 * @param {KeyboardEvent} event
 * @returns {(() => void) | undefined}
 */
function editFor({ key, shiftKey, repeat }) {
  const erases = key === "Delete" || key === "Backspace";
  if (state.tool === "polygon")
    return erases ? takeBackCorner : key === "Enter" ? closePolygon : undefined;
  const name = state.selected;
  if (name === null) return undefined;
  if (erases && !repeat) return () => deleteRoi(name, message);
  const shape = shapeOf(name);
  if (!ARROWS[key] || !shape || shape.kind === "box") return undefined;
  const [x, y] = ARROWS[key].map((step) => step * (shiftKey ? 10 : 1));
  return () => saveRoi(name, withShape(keysOf(name), moved(shape, { x, y })), message);
}

/**
 * Text that has not been entered yet keeps the browser's own undo.
 * @param {KeyboardEvent} event
 */
function undoOrRedo(event) {
  const { target, shiftKey } = event;
  const key = event.key.toLowerCase();
  if (!(event.ctrlKey || event.metaKey) || event.altKey || (key !== "z" && key !== "y")) return;
  if (!(target instanceof Element) || isBeingTyped(target)) return;
  if (target.closest("dialog[open], #expression-form:not([hidden])")) return;
  event.preventDefault();
  if (!cancelPress()) stepThroughHistory(key === "y" || shiftKey ? "redo" : "undo");
}

export function startKeyboard() {
  addEventListener("keydown", undoOrRedo);
  addEventListener("keydown", (event) => {
    const { target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (!(target instanceof Element) || target.closest("input, select, textarea, dialog")) return;
    // Elsewhere an arrow scrolls, and must not move an ROI for good.
    const mayEdit = target.closest("#picture, #roi-list");
    const action = ANYWHERE[event.key.toLowerCase()] ?? (mayEdit ? editFor(event) : undefined);
    if (!action) return;
    event.preventDefault();
    action();
  });
}
