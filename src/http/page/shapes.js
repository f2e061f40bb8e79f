/* The geometry of ROIs, in the frame's coordinates: a pixel's centre is at whole numbers, and its
 * edges half a pixel from there. Shapes are never changed in place. */

/** @import {Bounds, Keys, Point, Shape} from "./types.js" */

export const SHAPE_KEYS = /** @type {const} */ (["rect", "ellipse", "ring", "polygon"]);

/** Where a handle is on the bounds, as fractions. The corners come first. */
const GRIPS = [0, 1, 0.5].flatMap((y) => [0, 1, 0.5].map((x) => ({ x, y }))).slice(0, -1);

/** @param {number} value */
const toHalves = (value) => Math.round(2 * value) / 2;

/**
 * @param {Keys} keys
 * @returns {Shape | null}
 */
export function shapeIn(keys) {
  const kind = SHAPE_KEYS.find((key) => keys[key]);
  if (!kind) return null;
  const numbers = keys[kind]
    .split(/[\s,]+/)
    .filter(Boolean)
    .map(Number);
  return { kind, numbers };
}

/**
 * @param {Keys} keys
 * @param {Shape} shape
 * @returns {Keys}
 */
export function withShape(keys, { kind, numbers }) {
  const words = numbers.map((number) => String(Math.round(1000 * number) / 1000));
  const separator = (/** @type {number} */ i) =>
    i === 0 ? "" : kind === "polygon" && i % 2 ? " " : ", ";
  return { ...keys, [kind]: words.map((word, i) => separator(i) + word).join("") };
}

/**
 * @param {Shape} polygon
 * @returns {Point[]}
 */
export function cornersOf({ numbers }) {
  return Array.from({ length: numbers.length >> 1 }, (_, i) => ({
    x: numbers[2 * i],
    y: numbers[2 * i + 1],
  }));
}

/**
 * @param {Point[]} corners
 * @returns {Shape}
 */
export function polygonOf(corners) {
  return { kind: "polygon", numbers: corners.flatMap(({ x, y }) => [x, y]) };
}

/** @param {Point} point */
export function pixelAt({ x, y }) {
  return { x: Math.floor(x + 0.5), y: Math.floor(y + 0.5) };
}

/**
 * @param {Point} a
 * @param {Point} b
 */
export function distance(a, b) {
  return Math.hypot(a.x - b.x, a.y - b.y);
}

/**
 * @param {Shape} shape
 * @returns {Bounds}
 */
export function boundsOf(shape) {
  const [x, y, a, b] = shape.numbers;
  if (shape.kind === "ellipse") return { left: x - a, top: y - b, right: x + a, bottom: y + b };
  if (shape.kind === "ring") return { left: x - b, top: y - b, right: x + b, bottom: y + b };
  if (shape.kind !== "polygon")
    return { left: x - 0.5, top: y - 0.5, right: x + a - 0.5, bottom: y + b - 0.5 };
  const xs = shape.numbers.filter((_, i) => i % 2 === 0);
  const ys = shape.numbers.filter((_, i) => i % 2 === 1);
  return {
    left: Math.min(...xs),
    top: Math.min(...ys),
    right: Math.max(...xs),
    bottom: Math.max(...ys),
  };
}

/**
 * The rect or ellipse that is nearest to these bounds, which may be inside out.
 * @param {Shape["kind"]} kind
 * @param {Bounds} bounds
 * @returns {Shape}
 */
function filling(kind, bounds) {
  const [left, right] = [bounds.left, bounds.right].sort((a, b) => a - b);
  const [top, bottom] = [bounds.top, bounds.bottom].sort((a, b) => a - b);
  if (kind === "ellipse") {
    const radii = [right - left, bottom - top].map((size) => Math.max(size / 2, 0.5));
    return { kind, numbers: [(left + right) / 2, (top + bottom) / 2, ...radii] };
  }
  const [x, y, endX, endY] = [left, top, right, bottom].map((edge) => Math.round(edge + 0.5));
  return { kind, numbers: [x, y, Math.max(endX - x, 1), Math.max(endY - y, 1)] };
}

/**
 * What a drag from one pixel to another draws. A rect has both of them in it.
 * @param {"rect" | "ellipse"} kind
 * @param {Point} from
 * @param {Point} to
 */
export function spanning(kind, from, to) {
  const { left, top, right, bottom } = boundsOf(polygonOf([pixelAt(from), pixelAt(to)]));
  const edge = kind === "rect" ? 0.5 : 0;
  return filling(kind, {
    left: left - edge,
    top: top - edge,
    right: right + edge,
    bottom: bottom + edge,
  });
}

/**
 * By whole pixels, so that the shape keeps its own.
 * @param {Shape} shape
 * @param {Point} offset
 * @returns {Shape}
 */
export function moved({ kind, numbers }, offset) {
  const steps = [Math.round(offset.x), Math.round(offset.y)];
  return {
    kind,
    numbers: numbers.map((number, i) =>
      i < 2 || kind === "polygon" ? number + steps[i % 2] : number,
    ),
  };
}

/**
 * @param {Shape} shape
 * @returns {Point[]}
 */
export function handlesOf(shape) {
  if (shape.kind === "box") return [];
  if (shape.kind === "polygon") return cornersOf(shape);
  const [x, y, ...radii] = shape.numbers;
  if (shape.kind === "ring") return radii.map((radius) => ({ x: x + radius, y }));
  const { left, top, right, bottom } = boundsOf(shape);
  return GRIPS.map((grip) => ({
    x: left + grip.x * (right - left),
    y: top + grip.y * (bottom - top),
  }));
}

/**
 * @param {Shape} shape
 * @param {number} handle An index into `handlesOf`.
 * @param {Point} to
 * @returns {Shape}
 */
export function resized(shape, handle, to) {
  if (shape.kind === "polygon") {
    return polygonOf(cornersOf(shape).map((corner, i) => (i === handle ? pixelAt(to) : corner)));
  }
  if (shape.kind === "ring") {
    const [x, y, inner, outer] = shape.numbers;
    const radius = toHalves(distance({ x, y }, to));
    const radii =
      handle === 0
        ? [Math.max(Math.min(radius, outer - 0.5), 0), outer]
        : [inner, Math.max(radius, inner + 0.5)];
    return { kind: "ring", numbers: [x, y, ...radii] };
  }
  const bounds = boundsOf(shape);
  const grip = GRIPS[handle];
  const { x, y } = shape.kind === "ellipse" ? pixelAt(to) : to;
  if (grip.x !== 0.5) bounds[grip.x ? "right" : "left"] = x;
  if (grip.y !== 0.5) bounds[grip.y ? "bottom" : "top"] = y;
  return filling(shape.kind, bounds);
}

/**
 * @param {Point} point
 * @param {Point} a
 * @param {Point} b
 */
function distanceToEdge(point, a, b) {
  const along =
    ((point.x - a.x) * (b.x - a.x) + (point.y - a.y) * (b.y - a.y)) / (distance(a, b) ** 2 || 1);
  const part = Math.min(Math.max(along, 0), 1);
  return distance(point, { x: a.x + part * (b.x - a.x), y: a.y + part * (b.y - a.y) });
}

/**
 * @param {Point[]} corners
 * @param {Point} point
 * @param {number} reach
 * @returns {number} The corner that starts an edge within reach, or -1.
 */
export function edgeNear(corners, point, reach) {
  return corners.findIndex(
    (a, i) => distanceToEdge(point, a, corners[(i + 1) % corners.length]) <= reach,
  );
}

/**
 * @param {Shape} shape
 * @param {Point} point
 * @param {number} reach How far outside still counts.
 */
export function touches(shape, point, reach) {
  const [x, y, a, b] = shape.numbers;
  if (shape.kind === "ellipse")
    return Math.hypot((point.x - x) / (a + reach), (point.y - y) / (b + reach)) <= 1;
  if (shape.kind === "ring")
    return Math.abs(distance({ x, y }, point) - (a + b) / 2) <= (b - a) / 2 + reach;
  if (shape.kind === "polygon") {
    const corners = cornersOf(shape);
    const crossed = corners.filter((from, i) => {
      const to = corners[(i + 1) % corners.length];
      const isBeside = from.y > point.y !== to.y > point.y;
      return (
        isBeside && point.x < from.x + ((point.y - from.y) / (to.y - from.y)) * (to.x - from.x)
      );
    });
    return crossed.length % 2 === 1 || edgeNear(corners, point, reach) >= 0;
  }
  const { left, top, right, bottom } = boundsOf(shape);
  return Math.max(left - point.x, point.x - right, top - point.y, point.y - bottom) <= reach;
}

/**
 * The edges between a grid's columns, or between its rows.
 * @param {number} start
 * @param {number} size
 * @param {number} cells
 */
export function gridEdges(start, size, cells) {
  return Array.from(
    { length: cells - 1 },
    (_, i) => start + Math.floor(((i + 1) * size) / cells) - 0.5,
  );
}

/**
 * @param {Shape} rect
 * @param {number[]} grid
 * @param {Point} point
 */
export function cellAt({ numbers: [x, y, width, height] }, [columns, rows], point) {
  const column = gridEdges(x, width, columns).filter((edge) => edge <= point.x).length;
  return gridEdges(y, height, rows).filter((edge) => edge <= point.y).length * columns + column;
}

/**
 * @param {Shape} rect
 * @param {number[]} grid
 * @param {number} cell
 * @returns {Shape}
 */
export function cellOf(rect, [columns, rows], cell) {
  const [x, y, width, height] = rect.numbers;
  const { left, top, right, bottom } = boundsOf(rect);
  const xs = [left, ...gridEdges(x, width, columns), right].slice(cell % columns);
  const ys = [top, ...gridEdges(y, height, rows), bottom].slice(Math.floor(cell / columns));
  return filling("rect", { left: xs[0], top: ys[0], right: xs[1], bottom: ys[1] });
}
