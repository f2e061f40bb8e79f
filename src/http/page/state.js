/* What the page knows, and who is told when it changes. */

/** @import {Condition, Config, Frame, Hello, Keys, Section, Shape, Status} from "./types.js" */
import { shapeIn } from "./shapes.js";

export const state = {
  condition: /** @type {Condition} */ ("connecting"),
  /** Why the daemon is away, if it said. */
  reason: "",
  hello: /** @type {Hello | null} */ (null),
  frame: /** @type {Frame | null} */ (null),
  /** That of the frame in the picture. */
  pictureSeq: 0,
  status: /** @type {Status | null} */ (null),
  config: /** @type {Config} */ ({ measures: [], restart_needed: [], edits: [], set_aside: [] }),
  /** The daemon's ROI sections. @type {Map<string, Keys>} */
  rois: new Map(),
  calcs: /** @type {Map<string, Keys>} */ (new Map()),
  rules: /** @type {Map<string, Keys>} */ (new Map()),
  /** Sections that are being dragged or saved. They hide the daemon's. @type {Map<string, Keys>} */
  drafts: new Map(),
  selected: /** @type {string | null} */ (null),
  /** Which cell or label of the selected section the readings are of. */
  member: 0,
  tool: "select",
  /** The shape that is being drawn. */
  sketch: /** @type {Shape | null} */ (null),
};

/**
 * `setup` is any of hello, config, the sections, drafts and the selection. `run` is a new daemon, and
 * `break` a hole in the frames.
 * @typedef {"condition" | "setup" | "frame" | "picture" | "status" | "view" | "tool" | "plots" | "waterfall" | "run" | "break"} Topic
 */
const topics = new EventTarget();

/**
 * @param {Topic[]} names
 * @param {() => void} listener
 */
export function on(names, listener) {
  for (const name of names) topics.addEventListener(name, listener);
}

/** @param {Topic} name */
export function announce(name) {
  topics.dispatchEvent(new Event(name));
}

export function roiNames() {
  return [...new Set([...state.rois.keys(), ...state.drafts.keys()])];
}

/** @param {string} name */
export function keysOf(name) {
  return state.drafts.get(name) ?? state.rois.get(name) ?? {};
}

/** @type {Map<string, Section>} */
let sections = new Map();

/** @param {Hello} hello */
export function setHello(hello) {
  state.hello = hello;
  sections = new Map(hello.rois.map((section) => [section.name, section]));
}

/** @param {string | null} name */
export function sectionOf(name) {
  return name === null ? undefined : sections.get(name);
}

/**
 * A calc's keys as they were written. An object puts those of digits first, so the order is hello's.
 * @param {string} name
 * @param {Keys} keys
 */
export function inWrittenOrder(name, keys) {
  const order = sectionOf(name)?.fields.map((field) => field.name) ?? [];
  return Object.entries(keys).sort(
    ([first], [second]) => order.indexOf(first) - order.indexOf(second),
  );
}

/**
 * @param {string} name
 * @returns {Shape | null} Null for a mask or labels before a camera has been seen.
 */
export function shapeOf(name) {
  const box = sectionOf(name)?.box;
  return shapeIn(keysOf(name)) ?? (box ? { kind: "box", numbers: box } : null);
}

/**
 * The name under which a frame has one cell or label of a section.
 * @param {Section} section
 * @param {number} index
 */
export function memberName({ name, grid, labels }, index) {
  if (grid) return `${name}.${Math.floor(index / grid[0])}.${index % grid[0]}`;
  return labels ? `${name}.${labels[index]}` : name;
}

/**
 * The box of one cell or label. Hello has it only if an array's shape depends on it.
 * @param {Section} section
 * @param {number} index
 */
export function boxOf(section, index) {
  return section.boxes?.[index] ?? section.box;
}

/**
 * @param {string} member
 * @param {string} field
 */
export function readingOf(member, field, frame = state.frame) {
  const rois = frame?.rois ?? {};
  return Object.hasOwn(rois, member) ? rois[member][field] : undefined;
}

/** The side of a pixel, in the unit of the fields. */
export function pixelSize() {
  return state.hello?.calibration?.pixel_size ?? 1;
}

/**
 * The place in the frame, in pixels, that two fields give. Null if they have no value.
 * @param {string} member
 * @param {string[]} fields
 */
export function positionOf(member, fields, frame = state.frame) {
  const [x, y] = fields.map((field) => readingOf(member, field, frame));
  if (typeof x !== "number" || typeof y !== "number") return null;
  const [left, top] = state.hello?.calibration?.origin ?? [0, 0];
  return { x: left + x / pixelSize(), y: top + y / pixelSize() };
}

/**
 * A cell or label that has light in the latest frame. If a field tells its brightness, it is the
 * first of the brighter ones. Otherwise it is the one nearest the middle that has a value.
 * @param {Section | undefined} section
 */
export function litMemberOf(section) {
  if (!section) return 0;
  const names = section.fields.map(({ name }) => name);
  const brightness = ["weight", "mean"].find((name) => names.includes(name));
  const cells = Array.from({ length: section.count }, (_, index) => {
    const value = readingOf(memberName(section, index), brightness ?? names[0]);
    return { index, value: typeof value === "number" ? value : Number.NaN };
  }).filter(({ value }) => !Number.isNaN(value));
  if (brightness) {
    const values = Float64Array.from(cells, ({ value }) => value).sort();
    const half = (values[0] + values[values.length - 1]) / 2;
    return cells.find(({ value }) => value >= half)?.index ?? 0;
  }
  const [columns, rows] = section.grid ?? [1, 1];
  const distance = (/** @type {{index: number}} */ { index }) =>
    Math.hypot((index % columns) - (columns - 1) / 2, Math.floor(index / columns) - (rows - 1) / 2);
  return cells.sort((a, b) => distance(a) - distance(b)).at(0)?.index ?? 0;
}

/** @param {string | null} name */
export function select(name, member = litMemberOf(sectionOf(name))) {
  state.selected = name;
  state.member = member;
  announce("setup");
}

const COLOURS = ["#4fd6c8", "#ffb454", "#f78bd0", "#7cb7ff", "#b5e861", "#c3a1ff", "#ff8f70"];
/** @type {Map<string, string>} */
const colours = new Map();

/**
 * An ROI keeps its colour while others come and go.
 * @param {string} name
 */
export function colourOf(name) {
  const colour = colours.get(name) ?? COLOURS[colours.size % COLOURS.length];
  colours.set(name, colour);
  return colour;
}
