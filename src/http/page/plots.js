/* Live plots: a number against time or as a spectrum, and an array's elements against their index. */

/** @import {Frame, Section} from "./types.js" */
import { drawChart } from "./chart.js";
import { beforePaint, byId, make, makeUnit, setPressed, setText } from "./dom.js";
import { elementsOf, formatReading, isImage, isRgbaLine, isScalar } from "./fields.js";
import { formatCount, formatValue, NO_VALUE } from "./format.js";
import { followEveryFrame } from "./series.js";
import { Spectrum } from "./spectrum.js";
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
/** How far a spectrum's axis reaches below its highest bin. */
const MOST_DECADES = 6;
const SPECTRUM_PERIOD_MS = 200;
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
 * @property {Spectrum | null} spectrum Null unless that is what it shows.
 * @property {number} spectrumDueMs
 * @property {HTMLElement} figure
 * @property {HTMLElement} note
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
  const note = make("small", { className: "axis" });
  const toggle = make("button", { ariaPressed: "false", title: "From every frame" }, "Spectrum");
  toggle.hidden = !section.fields.some((own) => own.name === field && isScalar(own));
  const title = make("span", {}, make("bdi", {}, member), ` · ${field}`);
  const figure = make(
    "figure",
    { ariaLabel: `${member} ${field}` },
    make("figcaption", {}, title, latest, unit, toggle, close),
    make("div", {}, canvas),
    note,
  );
  figure.style.setProperty("--colour", colourOf(section.name));
  const source = { section: section.name, index, member, field };
  const parts = { figure, note, latest, unit, canvas };
  /** @type {Plot} */
  const plot = { ...source, ...parts, timesS: [], values: [], spectrum: null, spectrumDueMs: 0 };
  toggle.onclick = () => {
    plot.spectrum = plot.spectrum ? null : new Spectrum();
    setPressed(toggle, plot.spectrum !== null);
    setText(note, "");
    announce("plots");
  };
  setPlots([...plots, plot]);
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

/** @param {Frame} frame */
function addToSpectra(frame) {
  for (const { spectrum, member, field } of plots)
    spectrum?.add(frame.seq, frame.mono_us / 1e6, readingOf(member, field, frame));
}

/**
 * @param {Plot} plot
 * @param {string} colour
 */
function drawSpectrum(plot, colour) {
  if (performance.now() < plot.spectrumDueMs) return;
  plot.spectrumDueMs = performance.now() + SPECTRUM_PERIOD_MS;
  const result = plot.spectrum?.compute();
  const { amplitudes = [], binHz = 1, frames = 2, missing = 0, peak = null } = result ?? {};
  const floor = (peak?.amplitude ?? 0) / 10 ** MOST_DECADES;
  drawChart(plot.canvas, {
    values: amplitudes.map((own, i) => (peak && i > 0 ? Math.log10(Math.max(own, floor)) : null)),
    positionOf: (i) => i * binHz,
    from: 0,
    to: (binHz * frames) / 2,
    unit: " Hz",
    colour,
    isLogarithmic: true,
  });
  setText(plot.latest, peak ? formatValue(peak.amplitude) : NO_VALUE);
  const notes = [
    peak ? `peak at ${(peak.bin * binHz).toFixed(2)} Hz` : "no peak",
    `${formatCount(frames)} frames`,
    ...(missing > 0 ? [`${formatCount(missing)} interpolated`] : []),
  ];
  setText(plot.note, result ? notes.join(" · ") : "waiting for values");
}

function draw() {
  for (const plot of plots) {
    const { timesS, values, canvas } = plot;
    const [section, field] = [sectionOf(plot.section), fieldOf(plot)];
    if (!section || !field) continue;
    const value = readingOf(plot.member, field.name);
    const elements = elementsOf(field, value);
    const colour = colourOf(section.name);
    setText(plot.unit, field.unit ?? "");
    if (plot.spectrum) {
      drawSpectrum(plot, colour);
      continue;
    }
    setText(plot.latest, formatReading(field, boxOf(section, plot.index), value));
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
  followEveryFrame({
    wanted: () => plots.filter(({ spectrum }) => spectrum),
    take: addToSpectra,
    restart() {
      for (const plot of plots) plot.spectrum &&= new Spectrum();
    },
  });
  on(["frame", "plots"], redraw);
  new ResizeObserver(redraw).observe(list);
}
