/* Draws the ROIs and their centroids over the picture. */

/** @import {Frame, Point, Section, Shape} from "./types.js" */
import { beforePaint, find, freshContext } from "./dom.js";
import { boundsOf, cellOf, cornersOf, gridEdges, handlesOf } from "./shapes.js";
import { arrowsOf } from "./slopes.js";
import {
  colourOf,
  keysOf,
  memberName,
  on,
  pixelSize,
  positionOf,
  readingOf,
  roiNames,
  sectionOf,
  shapeOf,
  state,
} from "./state.js";
import { toStage, view } from "./view.js";

const SHADOW = "#000000a0";
const MOST_NAMES = 64;
const RECENT_US = 2e6;
// A beam's window at its full size, as in src/measure/beam/search.c.
const WINDOW_SIGMAS = 5;
const CELL_SIDE = 8;
const canvas = find("overlay", HTMLCanvasElement);

/** Newest first. @type {Frame[]} */
let recent = [];

/** Pictures and results come apart, and a centroid should lie on the beam that is shown. */
function frameNearPicture() {
  const lag = (/** @type {Frame} */ { seq }) => Math.abs(seq - state.pictureSeq);
  // A frame of an earlier layout may be in another unit.
  const current = recent.filter(({ layout }) => layout === state.hello?.layout);
  return current.sort((a, b) => lag(a) - lag(b)).at(0) ?? null;
}

/**
 * @param {Path2D} path
 * @param {Point[]} points In the frame.
 */
function addLine(path, ...points) {
  points.map(toStage).forEach(({ x, y }, i) => {
    if (i === 0) path.moveTo(x, y);
    else path.lineTo(x, y);
  });
}

/** @param {Shape} shape */
function outlineOf(shape) {
  const path = new Path2D();
  const [x, y, a, b] = shape.numbers;
  const centre = toStage({ x, y });
  if (shape.kind === "polygon") {
    addLine(path, ...cornersOf(shape));
    path.closePath();
  } else if (shape.kind === "ellipse" || shape.kind === "ring") {
    for (const [radiusX, radiusY] of shape.kind === "ring"
      ? [
          [a, a],
          [b, b],
        ]
      : [[a, b]]) {
      path.moveTo(centre.x + radiusX * view.scale, centre.y);
      path.ellipse(
        centre.x,
        centre.y,
        Math.abs(radiusX) * view.scale,
        Math.abs(radiusY) * view.scale,
        0,
        0,
        2 * Math.PI,
      );
    }
  } else {
    path.rect(centre.x - view.scale / 2, centre.y - view.scale / 2, a * view.scale, b * view.scale);
  }
  return path;
}

/**
 * With a dark edge, so that it shows on white too.
 * @param {CanvasRenderingContext2D} context
 * @param {Path2D} path
 * @param {string} colour
 * @param {number} width
 */
function stroke(context, path, colour, width) {
  Object.assign(context, { strokeStyle: SHADOW, lineWidth: width + 1.5 }).stroke(path);
  Object.assign(context, { strokeStyle: colour, lineWidth: width }).stroke(path);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Shape} rect
 * @param {number[]} grid
 * @param {string} colour
 */
function drawGrid(context, rect, [columns, rows], colour) {
  const [x, y, width, height] = rect.numbers;
  if (Math.min(width / columns, height / rows) * view.scale < 4) return;
  const { left, top, right, bottom } = boundsOf(rect);
  const path = new Path2D();
  for (const edge of gridEdges(x, width, columns))
    addLine(path, { x: edge, y: top }, { x: edge, y: bottom });
  for (const edge of gridEdges(y, height, rows))
    addLine(path, { x: left, y: edge }, { x: right, y: edge });
  Object.assign(context, { strokeStyle: `${colour}60`, lineWidth: 1 }).stroke(path);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string | undefined} pupil The section's key.
 * @param {string} colour
 */
function drawPupil(context, pupil, colour) {
  if (!pupil) return;
  const [x, y, radius, inner = 0] = pupil.split(/[\s,]+/).map(Number);
  context.setLineDash([6, 4]);
  stroke(context, outlineOf({ kind: "ring", numbers: [x, y, inner, radius] }), colour, 1);
  context.setLineDash([]);
}

/**
 * Two standard deviations around a centroid.
 * @param {string} member
 * @param {Point} centre On the stage.
 * @param {Frame | null} frame
 */
function spreadOf(member, centre, frame) {
  const path = new Path2D();
  const [x, y, covariance] = ["sigma_x", "sigma_y", "cov_xy"].map((field) =>
    readingOf(member, field, frame),
  );
  if (typeof x !== "number" || typeof y !== "number" || typeof covariance !== "number") return path;
  const mean = (x * x + y * y) / 2;
  const excess = Math.hypot((x * x - y * y) / 2, covariance);
  const [long, short] = [mean + excess, mean - excess].map(
    (variance) => (2 * Math.sqrt(Math.max(variance, 0)) * view.scale) / pixelSize(),
  );
  path.ellipse(
    centre.x,
    centre.y,
    long,
    short,
    Math.atan2(2 * covariance, x * x - y * y) / 2,
    0,
    2 * Math.PI,
  );
  return path;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Section} section
 */
function drawCentroids(context, section) {
  const colour = colourOf(section.name);
  const pitch = Math.sqrt((section.box[2] * section.box[3]) / section.count) * view.scale;
  const arm = Math.min(Math.max(pitch / 5, 1), 8);
  const { clientWidth, clientHeight } = canvas;
  const frame = frameNearPicture();
  const crosses = new Path2D();
  context.fillStyle = colour;
  for (let i = 0; i < section.count; i++) {
    const member = memberName(section, i);
    const centroid = positionOf(member, ["x", "y"], frame);
    if (!centroid) continue;
    const { x, y } = toStage(centroid);
    if (section.name === state.selected && i === state.member) {
      context.setLineDash([3, 4]);
      stroke(context, spreadOf(member, { x, y }, frame), colour, 1);
      context.setLineDash([]);
    }
    if (x < 0 || y < 0 || x > clientWidth || y > clientHeight) continue;
    if (arm < 3 && section.count > 1) {
      // Thousands of dots are much cheaper than a path of thousands of crosses.
      context.fillRect(x - 1, y - 1, 2, 2);
    } else {
      crosses.moveTo(x - arm, y);
      crosses.lineTo(x + arm, y);
      crosses.moveTo(x, y - arm);
      crosses.lineTo(x, y + arm);
    }
  }
  stroke(context, crosses, colour, 1.5);
}

/**
 * Each beam's ellipse with its axes, and its window.
 * @param {CanvasRenderingContext2D} context
 * @param {Section} section
 */
function drawBeams(context, section) {
  if (!section.fields.some(({ name }) => name === "beam_x")) return;
  const frame = frameNearPicture();
  const [beams, windows] = [new Path2D(), new Path2D()];
  for (let i = 0; i < section.count; i++) {
    const member = memberName(section, i);
    const centre = positionOf(member, ["beam_x", "beam_y"], frame);
    if (!centre) continue;
    const [major, minor, degrees] = ["d_major", "d_minor", "beam_angle_deg"].map((field) =>
      Number(readingOf(member, field, frame)),
    );
    const { x, y } = toStage(centre);
    const placing = new DOMMatrix().translate(x, y).rotate(degrees).scale(view.scale);
    const radii = [major, minor].map((diameter) => diameter / 2 / pixelSize());
    const [a, b] = radii;
    const beam = new Path2D(`M${-a} 0H${a}M0 ${-b}V${b}M${a} 0`);
    beam.ellipse(0, 0, a, b, 0, 0, 2 * Math.PI);
    beams.addPath(beam, placing);

    const [long, short] = radii.map((own) => Math.hypot((WINDOW_SIGMAS * own) / 2, CELL_SIDE));
    const around = new Path2D();
    around.ellipse(0, 0, long, short, 0, 0, 2 * Math.PI);
    windows.addPath(around, placing);
  }
  stroke(context, beams, colourOf(section.name), 1.5);
  context.setLineDash([6, 4]);
  stroke(context, windows, colourOf(section.name), 1);
  context.setLineDash([]);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} name
 * @param {Shape} shape
 * @param {string} text
 */
function drawName(context, name, shape, text) {
  const { left, top, right, bottom } = boundsOf(shape);
  const [corner, end] = [toStage({ x: left, y: top }), toStage({ x: right, y: bottom })];
  if (end.x < 0 || end.y < 0) return;
  context.font = "11px system-ui, Inter, sans-serif";
  const width = context.measureText(text).width + 10;
  const summit = shape.kind === "polygon" ? cornersOf(shape).find(({ y }) => y === top) : undefined;
  const middle = summit ? toStage(summit).x : (corner.x + end.x) / 2;
  const isSquare = shape.kind === "rect" || shape.kind === "box";
  // Above the shape, or inside it where there is no room.
  const indent = corner.y >= 21 ? 0 : 5;
  const x = Math.max(isSquare ? corner.x : middle - width / 2, 0) + indent;
  const y = indent ? Math.max(corner.y, 0) + indent : corner.y - 21;
  context.fillStyle = "#090d12d0";
  context.fillRect(x, y, width, 16);
  context.fillStyle = colourOf(name);
  context.fillText(text, x + 5, y + 12);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Shape} shape
 * @param {string} colour
 */
function drawHandles(context, shape, colour) {
  const { left, top, right, bottom } = boundsOf(shape);
  const size = Math.max(right - left, bottom - top) * view.scale < 32 ? 3 : 6;
  const path = new Path2D();
  for (const { x, y } of handlesOf(shape).map(toStage))
    path.rect(x - size / 2, y - size / 2, size, size);
  Object.assign(context, { fillStyle: "#ffffff" }).fill(path);
  Object.assign(context, { strokeStyle: colour, lineWidth: 1 }).stroke(path);
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} name
 * @param {boolean} showsName
 */
function drawRoi(context, name, showsName) {
  const shape = shapeOf(name);
  if (!shape) return;
  const section = sectionOf(name);
  const colour = colourOf(name);
  const isSelected = name === state.selected;
  if (section?.grid && shape.kind === "rect") {
    drawGrid(context, shape, section.grid, colour);
    drawPupil(context, keysOf(name).pupil, colour);
    if (isSelected)
      stroke(context, outlineOf(cellOf(shape, section.grid, state.member)), "#ffffff", 1);
  }
  context.setLineDash(shape.kind === "box" ? [6, 4] : []);
  stroke(context, outlineOf(shape), colour, isSelected ? 2 : 1.25);
  context.setLineDash([]);
  if (section && state.condition === "streaming") drawCentroids(context, section);
  const isLive = section && state.condition === "streaming";
  if (isLive) drawBeams(context, section);
  const arrows = isLive ? arrowsOf(section, shape, frameNearPicture()) : null;
  if (arrows) stroke(context, arrows.path, colour, 1.25);
  if (showsName || isSelected)
    drawName(context, name, shape, arrows ? `${name} · slopes ×${arrows.gain}` : name);
  if (isSelected) drawHandles(context, shape, colour);
}

function draw() {
  const context = freshContext(canvas);
  if (!state.hello?.width) return;
  const names = roiNames();
  for (const name of names) drawRoi(context, name, names.length <= MOST_NAMES);
  if (state.sketch) {
    stroke(context, outlineOf(state.sketch), "#ffffff", 1.5);
    if (state.sketch.kind === "polygon") drawHandles(context, state.sketch, SHADOW);
  }
}

export function startOverlay() {
  on(["run"], () => {
    recent = [];
  });
  on(["frame"], () => {
    const { frame } = state;
    if (frame)
      recent = [frame, ...recent].filter(({ mono_us }) => frame.mono_us - mono_us < RECENT_US);
  });
  on(["setup", "frame", "picture", "view", "tool", "condition"], beforePaint(draw));
}
