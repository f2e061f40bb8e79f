/* The arrows that show a section's slopes. */

/** @import {Frame, Point, Section, Shape} from "./types.js" */
import { boundsOf, gridEdges } from "./shapes.js";
import { memberName, pixelSize, positionOf, readingOf } from "./state.js";
import { toStage, view } from "./view.js";

/** Slopes are mostly a fraction of a pixel, so the arrows are longer by one of these. */
const GAINS = [50, 20, 10, 5, 2, 1];
/** Each section's latest. @type {Map<string, number>} */
const gains = new Map();

/**
 * One that makes a typical arrow less than half a cell long. The latest is kept while it is near
 * that, so that noise does not make the arrows jump.
 * @param {string} name
 * @param {number} typical A slope, in cells.
 */
function chooseGain(name, typical) {
  const latest = gains.get(name) ?? 0;
  const isNear = latest * typical > 0.15 && latest * typical < 0.6;
  const gain = isNear ? latest : (GAINS.find((own) => own * typical < 0.5) ?? 1);
  gains.set(name, gain);
  return gain;
}

/**
 * Gives the middle of each cell, or of a single ROI. Hello does not say where a label is, so that
 * takes its centroid.
 * @param {Section} section
 * @param {Shape} shape
 * @param {Frame | null} frame
 * @returns {(index: number) => Point | null}
 */
function startsOf(section, shape, frame) {
  if (section.labels) return (i) => positionOf(memberName(section, i), ["x", "y"], frame);
  const [columns, rows] = section.grid ?? [1, 1];
  const [x, y, width, height] = shape.numbers;
  const { left, top, right, bottom } = boundsOf(shape);
  const xs = [left, ...gridEdges(x, width, columns), right];
  const ys = [top, ...gridEdges(y, height, rows), bottom];
  return (i) => {
    const [column, row] = [i % columns, Math.floor(i / columns)];
    return { x: (xs[column] + xs[column + 1]) / 2, y: (ys[row] + ys[row + 1]) / 2 };
  };
}

/**
 * @param {Path2D} path
 * @param {Point} from On the stage, as the next.
 * @param {Point} by
 */
function addArrow(path, from, by) {
  const [x, y] = [from.x + by.x, from.y + by.y];
  const head = Math.min(0.4, 6 / Math.hypot(by.x, by.y));
  path.moveTo(from.x, from.y);
  path.lineTo(x, y);
  path.moveTo(x - head * (by.x - by.y / 2), y - head * (by.y + by.x / 2));
  path.lineTo(x, y);
  path.lineTo(x - head * (by.x + by.y / 2), y - head * (by.y - by.x / 2));
}

/**
 * The arrows on the stage, and how many times too long they are. Null if there is none.
 * @param {Section} section
 * @param {Shape} shape
 * @param {Frame | null} frame
 */
export function arrowsOf(section, shape, frame) {
  if (!section.fields.some(({ name }) => name === "slope_x")) return null;
  const startOf = startsOf(section, shape, frame);
  const slopes = [];
  for (let i = 0; i < section.count; i++) {
    const member = memberName(section, i);
    const [x, y] = [readingOf(member, "slope_x", frame), readingOf(member, "slope_y", frame)];
    const start = startOf(i);
    if (start && typeof x === "number" && typeof y === "number")
      slopes.push({ start, x: x / pixelSize(), y: y / pixelSize() });
  }
  if (slopes.length === 0) return null;

  const squares = slopes.reduce((sum, { x, y }) => sum + x * x + y * y, 0);
  const cellArea = (section.box[2] * section.box[3]) / section.count;
  const gain = chooseGain(section.name, Math.sqrt(squares / slopes.length / cellArea));
  const path = new Path2D();
  for (const { start, x, y } of slopes)
    addArrow(path, toStage(start), { x: x * gain * view.scale, y: y * gain * view.scale });
  return { path, gain };
}
