/* What the mouse, a pen and fingers do on the picture. */

/** @import {Point, Shape} from "./types.js" */
import { addRoi, revertRoi, saveRoi, setDraft } from "./changes.js";
import { byId, setPressed, setText } from "./dom.js";
import * as shapes from "./shapes.js";
import { announce, keysOf, roiNames, sectionOf, select, shapeOf, state } from "./state.js";
import { frameSize, intoFrame, stagePoint, toFrame, toStage, view, zoomBy } from "./view.js";

/** In CSS pixels: a press that travels less is a click. */
const SLOP = 4;
/** @type {Record<string, string>} */
const HINTS = {
  rect: "Drag from corner to corner.",
  ellipse: "Drag across the ellipse.",
  polygon: "Mark each corner, and then the first one again.",
};
const overlay = byId("overlay");
const message = byId("picture-message");

/**
 * What a press does. Points are on the stage.
 * @typedef {object} Action
 * @property {string} cursor
 * @property {(to: Point, from: Point) => void} [drag]
 * @property {() => void} [drop]
 * @property {() => void} [click]
 * @property {() => void} [cancel]
 */

/** @type {Map<number, Point>} */
const pointers = new Map();
/** @type {{action: Action, start: Point, last: Point, isDrag: boolean} | null} */
let press = null;
/** Those of the polygon that is being drawn. @type {Point[]} */
let corners = [];
/** The double click that closes a polygon must not also edit it. */
let pressesSincePolygon = 0;

/** @param {Shape | null} shape */
function setSketch(shape) {
  state.sketch = shape;
  announce("tool");
}

/** @param {string} tool */
export function setTool(tool) {
  cancelPress();
  state.tool = tool;
  corners = [];
  for (const button of byId("tools").querySelectorAll("button"))
    setPressed(button, button.value === tool);
  setText(byId("hint"), HINTS[tool] ?? "");
  overlay.style.cursor = tool === "select" ? "" : "crosshair";
  setSketch(null);
}

/** @returns {boolean} Whether there was one. */
export function cancelPress() {
  const cancelled = press;
  press = null;
  if (cancelled?.isDrag) cancelled.action.cancel?.();
  return cancelled !== null;
}

function finishSketch() {
  if (state.sketch) addRoi(state.sketch, message);
  setTool("select");
}

export function closePolygon() {
  if (corners.length < 3) return;
  state.sketch = shapes.polygonOf(corners);
  finishSketch();
}

export function takeBackCorner() {
  corners.pop();
  setSketch(shapes.polygonOf(corners));
}

/** @param {Point} point On the stage. */
function pixelUnder(point) {
  return shapes.pixelAt(intoFrame(toFrame(point)));
}

/**
 * @param {Point} point
 * @param {number} reach
 */
function addCorner(point, reach) {
  /** @param {Point | undefined} corner */
  const isAt = (corner) =>
    corner && shapes.distance(toStage(corner), point) <= Math.max(reach, view.scale / 2);
  if (isAt(corners[0]) || isAt(corners.at(-1))) return closePolygon();
  corners.push(pixelUnder(point));
  setSketch(shapes.polygonOf(corners));
}

/**
 * @param {string} name
 * @param {string} cursor
 * @param {(to: Point) => Shape} shapeFor
 * @returns {Action}
 */
function reshaping(name, cursor, shapeFor) {
  const before = keysOf(name);
  let after = before;
  return {
    cursor,
    drag: (to) => {
      if (state.selected !== name) select(name);
      after = shapes.withShape(before, shapeFor(to));
      setDraft(name, after);
    },
    drop: () =>
      JSON.stringify(after) === JSON.stringify(before)
        ? revertRoi(name)
        : saveRoi(name, after, message),
    cancel: () => revertRoi(name),
  };
}

/**
 * @param {Shape} shape
 * @param {Point} point
 * @param {number} reach
 * @returns {number} The nearest handle within reach, or -1.
 */
function handleAt(shape, point, reach) {
  const { left, top, right, bottom } = shapes.boundsOf(shape);
  // The middle of a small shape has to stay free for moving it.
  const inside = Math.min(reach, (Math.max(right - left, bottom - top) * view.scale) / 4);
  const distances = shapes
    .handlesOf(shape)
    .map((handle) => shapes.distance(toStage(handle), point));
  const least = Math.min(...distances);
  return least <= (shapes.touches(shape, toFrame(point), 0) ? inside : reach)
    ? distances.indexOf(least)
    : -1;
}

/**
 * The smallest, so that one inside another can be reached.
 * @param {Point} point
 * @param {number} reach
 */
function roiAt(point, reach) {
  const touched = roiNames().flatMap((name) => {
    const shape = shapeOf(name);
    if (!shape || !shapes.touches(shape, toFrame(point), reach / 2 / view.scale)) return [];
    const { left, top, right, bottom } = shapes.boundsOf(shape);
    return [{ name, shape, area: (right - left) * (bottom - top) }];
  });
  return touched.sort((a, b) => a.area - b.area).at(0);
}

/** @type {Action} */
const PANNING = { cursor: "", drag: (to, from) => zoomBy(1, from, to) };

/**
 * @param {Point} start
 * @param {number} reach
 * @param {boolean} isTouch
 * @returns {Action}
 */
function selecting(start, reach, isTouch) {
  const { selected } = state;
  const shape = selected === null ? null : shapeOf(selected);
  const handle = shape ? handleAt(shape, start, reach) : -1;
  if (selected !== null && shape && handle >= 0) {
    return reshaping(selected, "crosshair", (to) =>
      shapes.resized(shape, handle, intoFrame(toFrame(to))),
    );
  }

  const hit = roiAt(start, reach);
  if (!hit) return { ...PANNING, click: () => select(null) };
  const origin = toFrame(start);
  const grid = sectionOf(hit.name)?.grid;
  const click = () => select(hit.name, grid ? shapes.cellAt(hit.shape, grid, origin) : 0);
  // A move is saved, so it must not happen to someone who meant to pan.
  const { width, height } = frameSize();
  const isFixed =
    hit.shape.kind === "box" || hit.area >= width * height || (isTouch && hit.name !== selected);
  if (isFixed) return { ...PANNING, click };
  /** @param {Point} to */
  const shapeFor = (to) =>
    shapes.moved(hit.shape, { x: toFrame(to).x - origin.x, y: toFrame(to).y - origin.y });
  return { ...reshaping(hit.name, "move", shapeFor), click };
}

/**
 * @param {PointerEvent} event
 * @returns {Action}
 */
function actionFor(event) {
  const start = stagePoint(event);
  const isTouch = event.pointerType === "touch";
  const reach = isTouch ? 18 : 8;
  const { tool } = state;
  if (event.button === 1 || event.shiftKey) return PANNING;
  if (tool === "polygon")
    return { ...PANNING, cursor: "crosshair", click: () => addCorner(start, reach) };
  if (tool !== "rect" && tool !== "ellipse") return selecting(start, reach, isTouch);
  const origin = pixelUnder(start);
  return {
    cursor: "crosshair",
    drag: (to) => setSketch(shapes.spanning(tool, origin, pixelUnder(to))),
    drop: finishSketch,
    cancel: () => setSketch(null),
  };
}

/** @param {PointerEvent} event */
function onDown(event) {
  if (event.button > 1 || !state.hello?.width) return;
  const start = stagePoint(event);
  pressesSincePolygon = state.tool === "polygon" ? 0 : pressesSincePolygon + 1;
  overlay.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, start);
  setText(message, "");
  cancelPress();
  if (pointers.size === 1) press = { action: actionFor(event), start, last: start, isDrag: false };
}

/**
 * @param {Point} from
 * @param {Point} to
 * @param {Point} other The finger that has not moved.
 */
function pinch(from, to, other) {
  /** @param {Point} point */
  const middle = ({ x, y }) => ({ x: (x + other.x) / 2, y: (y + other.y) / 2 });
  zoomBy(
    (shapes.distance(to, other) || 1) / (shapes.distance(from, other) || 1),
    middle(from),
    middle(to),
  );
}

/** @param {PointerEvent} event */
function onMove(event) {
  const point = stagePoint(event);
  const before = pointers.get(event.pointerId);
  if (!before) {
    overlay.style.cursor = actionFor(event).cursor;
    if (corners.length > 0) setSketch(shapes.polygonOf([...corners, pixelUnder(point)]));
    return;
  }
  pointers.set(event.pointerId, point);
  const other = [...pointers.values()].find((place) => place !== point);
  if (other) {
    pinch(before, point, other);
  } else if (press && (press.isDrag || shapes.distance(press.start, point) >= SLOP)) {
    press.isDrag = true;
    press.action.drag?.(point, press.last);
    press.last = point;
  }
}

/** @param {PointerEvent} event */
function onUp(event) {
  pointers.delete(event.pointerId);
  if (event.type === "pointercancel") cancelPress();
  const ended = press;
  press = null;
  if (ended?.isDrag) ended.action.drop?.();
  else ended?.action.click?.();
}

/**
 * Takes a corner of the selected polygon away, or adds one to an edge.
 * @param {MouseEvent} event
 */
function onDoubleClick(event) {
  const { selected } = state;
  const shape = selected === null ? null : shapeOf(selected);
  if (selected === null || shape?.kind !== "polygon" || pressesSincePolygon < 2) return;
  const point = stagePoint(event);
  const points = shapes.cornersOf(shape);
  const corner = handleAt(shape, point, 2 * SLOP);
  const edge = shapes.edgeNear(points, toFrame(point), (2 * SLOP) / view.scale);
  if (corner >= 0 && points.length > 3) points.splice(corner, 1);
  else if (corner < 0 && edge >= 0) points.splice(edge + 1, 0, pixelUnder(point));
  else return;
  saveRoi(selected, shapes.withShape(keysOf(selected), shapes.polygonOf(points)), message);
}

/** @param {WheelEvent} event */
function onWheel(event) {
  event.preventDefault();
  const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 32);
  // A pinch on a touchpad arrives as small steps with the control key.
  zoomBy(2 ** (-pixels / (event.ctrlKey ? 100 : 300)), stagePoint(event));
}

export function startGestures() {
  overlay.addEventListener("pointerdown", onDown);
  overlay.addEventListener("pointermove", onMove);
  overlay.addEventListener("pointerup", onUp);
  overlay.addEventListener("pointercancel", onUp);
  overlay.addEventListener("dblclick", onDoubleClick);
  overlay.addEventListener("wheel", onWheel, { passive: false });
  for (const button of byId("tools").querySelectorAll("button"))
    button.onclick = () => setTool(button.value);
  setTool("select");
}
