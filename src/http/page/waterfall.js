/* Scrolls an RGBA line down the panel, a row for each result that the page gets or for every frame. */

/** @import {Frame} from "./types.js" */
import { beforePaint, byId, contextOf, find, setPressed, setText } from "./dom.js";
import { bytesOf, isRgbaLine, shapeInBox } from "./fields.js";
import { formatCount } from "./format.js";
import { followEveryFrame } from "./series.js";
import { announce, boxOf, memberName, on, readingOf, sectionOf, state } from "./state.js";

const ROWS = 200;
const EVERY_FRAME_ROWS = 400;
const canvas = find("waterfall-lines", HTMLCanvasElement);

/** @type {{section: string, index: number, member: string, field: string} | null} */
let source = null;
/** The field that the user chose, for an ROI that has several lines. */
let chosenField = "";
let showsEveryFrame = false;
/** The rows that are still to be drawn, oldest first. A missed frame's is null. @type {(Uint8Array | null)[]} */
let rows = [];
/** @type {number | null} */
let lastSeq = null;
let missed = 0;

function clear() {
  canvas.height = showsEveryFrame ? EVERY_FRAME_ROWS : ROWS; // Setting it clears the canvas.
  canvas.style.height = `${canvas.height}px`;
  [rows, lastSeq, missed] = [[], null, 0];
}

/**
 * @param {string} member
 * @param {string} field
 */
export function isInWaterfall(member, field) {
  return source?.member === member && source.field === field;
}

/** @param {string} field An RGBA line of the selected ROI. */
export function showInWaterfall(field) {
  chosenField = field;
  chooseSource();
}

/** The selected ROI if it has a line, else the one from before, else the first that has. */
function chooseSource() {
  const candidates = [
    sectionOf(state.selected),
    sectionOf(source?.section ?? null),
    ...(state.hello?.rois ?? []),
  ];
  const section = candidates.find((candidate) => candidate?.fields.some(isRgbaLine));
  byId("waterfall").hidden = !section;
  if (!section) {
    source = null;
    announce("waterfall");
    return;
  }
  const kept = section.name === source?.section && source.index < section.count ? source.index : 0;
  const index = section.name === state.selected ? state.member : kept;
  const member = memberName(section, index);
  const lines = section.fields.filter(isRgbaLine);
  const field = lines.find(({ name }) => name === chosenField) ?? lines[0];
  if (!isInWaterfall(member, field.name)) clear();
  source = { section: section.name, index, member, field: field.name };

  // A line as long as the box is wide is taken to have a pixel for each column of the frame.
  const box = boxOf(section, index);
  const [length] = shapeInBox(field, box);
  const [axis, first] = length === box[2] ? ["x", box[0]] : ["index", 0];
  setText(byId("waterfall-name"), `${member} · ${field.name}`);
  setText(byId("waterfall-axis"), `${axis} · newest on top`);
  setText(byId("waterfall-left"), String(first));
  setText(byId("waterfall-right"), String(first + length - 1));
  announce("waterfall");
}

/** All the rows that have come since the last paint, in one step. */
const draw = beforePaint(() => {
  const fresh = rows.slice(-canvas.height).reverse();
  const length = fresh[0]?.length;
  rows = [];
  setText(byId("waterfall-missed"), missed > 0 ? `${formatCount(missed)} missed` : "");
  if (!length) return;
  const image = new ImageData(length / 4, fresh.length);
  for (const [i, row] of fresh.entries())
    if (row?.length === length) image.data.set(row, i * length);
  if (canvas.width !== image.width) canvas.width = image.width;
  const context = contextOf(canvas);
  // Otherwise the old rows would show through columns that have no pixels.
  context.globalCompositeOperation = "copy";
  context.drawImage(canvas, 0, image.height);
  context.putImageData(image, 0, 0);
});

/** @param {Frame | null} frame */
function addRow(frame) {
  const line = source && readingOf(source.member, source.field, frame);
  if (!frame || typeof line !== "string" || !line) return;
  const bytes = bytesOf(line);
  // After a reload, a frame can arrive before the page has the hello that changes this field.
  if (bytes.length % 4 !== 0) return;
  const hole = showsEveryFrame && lastSeq !== null ? Math.max(frame.seq - lastSeq - 1, 0) : 0;
  missed += hole;
  lastSeq = frame.seq;
  rows.push(...Array(Math.min(hole, canvas.height)).fill(null), bytes);
  if (rows.length > 2 * canvas.height) rows = rows.slice(-canvas.height);
  draw();
}

export function startWaterfall() {
  on(["setup"], chooseSource);
  on(["frame"], () => showsEveryFrame || addRow(state.frame));
  followEveryFrame({
    wanted: () => (showsEveryFrame && source ? [source] : []),
    take: (frame) => showsEveryFrame && addRow(frame),
    restart: () => showsEveryFrame && clear(),
  });
  const button = byId("waterfall-all");
  button.onclick = () => {
    showsEveryFrame = !showsEveryFrame;
    setPressed(button, showsEveryFrame);
    clear();
    announce("waterfall");
  };
}
