/* Scrolls an RGBA line down the panel, a row for each result that the page gets. */

import { byId, contextOf, find, setText } from "./dom.js";
import { bytesOf, isRgbaLine, shapeInBox } from "./fields.js";
import { announce, boxOf, memberName, on, readingOf, sectionOf, state } from "./state.js";

const ROWS = 200;
const canvas = find("waterfall-lines", HTMLCanvasElement);

/** @type {{section: string, index: number, member: string, field: string} | null} */
let source = null;
/** The field that the user chose, for an ROI that has several lines. */
let chosenField = "";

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
  announce("waterfall");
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
    return;
  }
  const kept = section.name === source?.section && source.index < section.count ? source.index : 0;
  const index = section.name === state.selected ? state.member : kept;
  const member = memberName(section, index);
  const lines = section.fields.filter(isRgbaLine);
  const field = lines.find(({ name }) => name === chosenField) ?? lines[0];
  if (!isInWaterfall(member, field.name)) canvas.height = ROWS; // Setting it clears the canvas.
  source = { section: section.name, index, member, field: field.name };

  // A line as long as the box is wide is taken to have a pixel for each column of the frame.
  const box = boxOf(section, index);
  const [length] = shapeInBox(field, box);
  const [axis, first] = length === box[2] ? ["x", box[0]] : ["index", 0];
  setText(byId("waterfall-name"), `${member} · ${field.name}`);
  setText(byId("waterfall-axis"), `${axis} · newest on top`);
  setText(byId("waterfall-left"), String(first));
  setText(byId("waterfall-right"), String(first + length - 1));
}

function addRow() {
  const line = source && readingOf(source.member, source.field);
  if (typeof line !== "string" || !line) return;
  const bytes = bytesOf(line);
  // After a reload, a frame can arrive before the page has the hello that changes this field.
  if (bytes.length % 4 !== 0) return;
  const row = new ImageData(bytes.length / 4, 1);
  row.data.set(bytes);
  if (canvas.width !== row.width) canvas.width = row.width;
  const context = contextOf(canvas);
  // Otherwise the old rows would show through columns that have no pixels.
  context.globalCompositeOperation = "copy";
  context.drawImage(canvas, 0, 1);
  context.putImageData(row, 0, 0);
}

export function startWaterfall() {
  on(["setup"], chooseSource);
  on(["frame"], addRow);
}
