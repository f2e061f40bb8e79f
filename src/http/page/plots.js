/* Live plots: a number against time, and an array against its index. */

import { drawChart } from "./chart.js";
import { beforePaint, byId, make, setText } from "./dom.js";
import { formatValue } from "./format.js";
import { announce, colourOf, memberName, on, readingOf, sectionOf, state } from "./state.js";

const WINDOW_S = 15;
const FIRST_PLOTS = ["x", "y", "ridge", "mean"];
const list = byId("plot-list");

/**
 * @typedef {object} Plot
 * @property {string} section
 * @property {string} member
 * @property {string} field
 * @property {number[]} timesS
 * @property {(number | null)[]} values
 * @property {HTMLElement} figure
 * @property {HTMLElement} latest
 * @property {HTMLCanvasElement} canvas
 */

/** @type {Plot[]} */
let plots = [];
let hasChosen = false;

/**
 * These two are bytes in base64.
 * @param {string} field
 */
export function canPlot(field) {
  return field !== "rgba_line" && field !== "pixels";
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
 * @param {string} section
 * @param {string} member
 * @param {string} field
 */
export function togglePlot(section, member, field) {
  if (isPlotted(member, field)) {
    setPlots(plots.filter((plot) => plot.member !== member || plot.field !== field));
    return;
  }
  const [latest, canvas] = [make("data"), make("canvas")];
  const onclick = () => togglePlot(section, member, field);
  const close = make("button", { ariaLabel: "Remove this plot", onclick }, "×");
  const title = make("span", {}, make("bdi", {}, member), ` · ${field}`);
  const figure = make(
    "figure",
    { ariaLabel: `${member} ${field}` },
    make("figcaption", {}, title, latest, close),
    make("div", {}, canvas),
  );
  figure.style.setProperty("--colour", colourOf(section));
  setPlots([...plots, { section, member, field, timesS: [], values: [], figure, latest, canvas }]);
}

/** @param {Plot} plot */
function isMeasured({ section: name, member, field }) {
  const section = sectionOf(name);
  if (!section?.fields.some((candidate) => candidate.name === field)) return false;
  for (let i = 0; i < section.count; i++) {
    if (memberName(section, i) === member) return true;
  }
  return false;
}

/** Drops the plots of what is no longer measured, and starts with some of what is. */
function followLayout() {
  const first = state.hello?.rois[0];
  if (!first) return;
  const kept = plots.filter(isMeasured);
  if (kept.length < plots.length) {
    setPlots(kept);
    hasChosen = kept.length > 0;
  }
  if (hasChosen) return;
  hasChosen = true;
  const fields = first.fields.map(({ name }) => name).filter(canPlot);
  const favoured = FIRST_PLOTS.filter((field) => fields.includes(field));
  for (const field of (favoured.length ? favoured : fields).slice(0, 2))
    togglePlot(first.name, memberName(first, 0), field);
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
  for (const { section, member, field, timesS, values, latest, canvas } of plots) {
    const value = readingOf(member, field);
    const colour = colourOf(section);
    setText(latest, formatValue(value));
    if (Array.isArray(value)) {
      const to = Math.max(value.length - 1, 1);
      drawChart(canvas, { values: value, positionOf: (i) => i, from: 0, to, unit: "", colour });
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
