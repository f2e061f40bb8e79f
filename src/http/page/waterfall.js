/* Scrolls an ROI's rgba_line down the panel, a row for each result that the page gets. */

import { byId, contextOf, find, setText } from "./dom.js";
import { memberName, on, readingOf, sectionOf, state } from "./state.js";

const ROWS = 200;
const canvas = find("waterfall-lines", HTMLCanvasElement);

/** @type {{section: string, index: number, member: string} | null} */
let source = null;

/** The selected ROI if it has a line, else the one from before, else the first that has. */
function chooseSource() {
  const candidates = [
    sectionOf(state.selected),
    sectionOf(source?.section ?? null),
    ...(state.hello?.rois ?? []),
  ];
  const section = candidates.find((candidate) =>
    candidate?.fields.some(({ name }) => name === "rgba_line"),
  );
  byId("waterfall").hidden = !section;
  if (!section) {
    source = null;
    return;
  }
  const kept = section.name === source?.section && source.index < section.count ? source.index : 0;
  const index = section.name === state.selected ? state.member : kept;
  const member = memberName(section, index);
  if (member !== source?.member) canvas.height = ROWS; // Setting it also clears the canvas.
  source = { section: section.name, index, member };
  const [left, , width] = section.boxes?.[index] ?? section.box;
  setText(byId("waterfall-name"), member);
  setText(byId("waterfall-left"), String(left));
  setText(byId("waterfall-right"), String(left + width - 1));
}

function addRow() {
  const line = source && readingOf(source.member, "rgba_line");
  if (typeof line !== "string" || !line) return;
  const text = atob(line);
  const row = new ImageData(text.length / 4, 1);
  for (let i = 0; i < text.length; i++) row.data[i] = text.charCodeAt(i);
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
