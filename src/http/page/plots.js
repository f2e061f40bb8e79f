/* Live plots: a number against time, and an array's elements against their index. */

/** @import {Section} from "./types.js" */
import { drawChart } from "./chart.js";
import { beforePaint, byId, make, makeUnit, setText } from "./dom.js";
import { elementsOf, formatReading, isImage, isRgbaLine } from "./fields.js";
import {
  announce,
  boxOf,
  colourOf,
  litMemberOf,
  memberName,
  on,
  readingOf,
  sectionOf,
  state,
} from "./state.js";

const WINDOW_S = 15;
const FIRST_PLOTS = ["slope_x", "slope_y", "d_major", "d_minor", "x", "y", "ridge", "mean"];
const list = byId("plot-list");

/**
 * @typedef {object} Plot
 * @property {string} section
 * @property {number} index Of the cell or label in its section.
 * @property {string} member
 * @property {string} field
 * @property {number[]} timesS
 * @property {(number | null)[]} values
 * @property {HTMLElement} figure
 * @property {HTMLElement} latest
 * @property {HTMLElement} unit
 * @property {HTMLCanvasElement} canvas
 */

/** @type {Plot[]} */
let plots = [];
let hasChosen = false;

/** The names of the fields that have a plot. */
export function plottedFields() {
  return new Set(plots.map(({ field }) => field));
}

/**
 * @param {string} member
 * @param {string} field
 */
export function isPlotted(member, field) {
  return plots.some((plot) => plot.member === member && plot.field === field);
}

/** @param {Plot[]} chosen */
function setPlots(chosen) {
  plots = chosen;
  list.replaceChildren(...plots.map(({ figure }) => figure));
  announce("plots");
}

/**
 * @param {Section} section
 * @param {number} index
 * @param {string} field
 */
export function togglePlot(section, index, field) {
  const member = memberName(section, index);
  if (isPlotted(member, field)) {
    setPlots(plots.filter((plot) => plot.member !== member || plot.field !== field));
    return;
  }
  const [latest, unit, canvas] = [make("data"), makeUnit(""), make("canvas")];
  const onclick = () => togglePlot(section, index, field);
  const close = make("button", { ariaLabel: "Remove this plot", onclick }, "×");
  const title = make("span", {}, make("bdi", {}, member), ` · ${field}`);
  const figure = make(
    "figure",
    { ariaLabel: `${member} ${field}` },
    make("figcaption", {}, title, latest, unit, close),
    make("div", {}, canvas),
  );
  figure.style.setProperty("--colour", colourOf(section.name));
  const source = { section: section.name, index, member, field };
  setPlots([...plots, { ...source, timesS: [], values: [], figure, latest, unit, canvas }]);
}

/**
 * The plot's field in the current layout, if it is still there and can be plotted.
 * @param {Plot} plot
 */
function fieldOf({ section, field }) {
  return sectionOf(section)?.fields.find((own) => own.name === field && !isRgbaLine(own));
}

/**
 * The place of the plot's cell or label in the current layout, or -1.
 * @param {Plot} plot
 */
function indexOf({ section: name, member }) {
  const section = sectionOf(name);
  for (let i = 0; section && i < section.count; i++) {
    if (memberName(section, i) === member) return i;
  }
  return -1;
}

/** Drops the plots of what is no longer measured, and starts with some of what is. */
function followLayout() {
  const first = state.hello?.rois[0];
  if (!first) return;
  for (const plot of plots) plot.index = indexOf(plot);
  const kept = plots.filter((plot) => plot.index >= 0 && fieldOf(plot));
  if (kept.length < plots.length) {
    setPlots(kept);
    hasChosen = kept.length > 0;
  }
  if (hasChosen || (first.count > 1 && !state.frame)) return;
  hasChosen = true;
  const fields = first.fields
    .filter((own) => !isRgbaLine(own) && !isImage(own))
    .map(({ name }) => name);
  const favoured = FIRST_PLOTS.filter((field) => fields.includes(field));
  for (const field of (favoured.length ? favoured : fields).slice(0, 2))
    togglePlot(first, litMemberOf(first), field);
}

/** @param {boolean} isBreak */
function record(isBreak) {
  if (!state.frame) return;
  const nowS = state.frame.mono_us / 1e6;
  for (const { member, field, timesS, values } of plots) {
    const value = readingOf(member, field);
    if (isBreak && values.at(-1) === null) continue;
    timesS.push(nowS);
    values.push(typeof value === "number" && !isBreak ? value : null);
    const expired = timesS.findIndex((timeS) => timeS >= nowS - WINDOW_S);
    timesS.splice(0, expired);
    values.splice(0, expired);
  }
}

function draw() {
  for (const plot of plots) {
    const { timesS, values, canvas } = plot;
    const [section, field] = [sectionOf(plot.section), fieldOf(plot)];
    if (!section || !field) continue;
    const value = readingOf(plot.member, field.name);
    const elements = elementsOf(field, value);
    const colour = colourOf(section.name);
    setText(plot.latest, formatReading(field, boxOf(section, plot.index), value));
    setText(plot.unit, field.unit ?? "");
    if (elements) {
      const to = Math.max(elements.length - 1, 1);
      drawChart(canvas, { values: elements, positionOf: (i) => i, from: 0, to, unit: "", colour });
    } else {
      const nowS = timesS.at(-1) ?? 0;
      drawChart(canvas, {
        values,
        positionOf: (i) => timesS[i] - nowS,
        from: -WINDOW_S,
        to: 0,
        unit: " s",
        colour,
      });
    }
  }
}

export function startPlots() {
  const redraw = beforePaint(draw);
  on(["setup"], followLayout);
  on(["frame"], () => record(false));
  on(["break"], () => record(true));
  on(["run"], () => {
    for (const plot of plots) Object.assign(plot, { timesS: [], values: [] });
  });
  on(["frame", "plots"], redraw);
  new ResizeObserver(redraw).observe(list);
}
