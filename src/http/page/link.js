/* Follows the daemon: its results, its configuration, and whether it is there. */

/** @import {Condition, Config, Hello, Keys, Message} from "./types.js" */
/** @import {Connection} from "./streams.js" */
import { needsToken, Refusal, read } from "./api.js";
import { isImage } from "./fields.js";
import { plottedFields } from "./plots.js";
import { announce, on, sectionOf, select, setHello, state } from "./state.js";
import { keepFollowing, openStream } from "./streams.js";
import { askForToken } from "./token.js";

const SILENCE_MS = 4000;
const MOST_HZ = 20;
const NUMBERS_PER_SECOND = 200000;
/** The daemon takes 8 KiB of headers. Rather than send a longer list, ask for all fields. */
const MOST_LIST_BYTES = 4000;
/** Not every change by another client brings a new layout. */
const STATUSES_PER_REFRESH = 5;

let query = "";
let refreshesStarted = 0;
let refreshShown = 0;
let statuses = 0;
/** Only a frame tells which cell has light, so the first one chooses it. */
let hasHadFrame = false;

/**
 * Leaves out the images that are not plotted, and slows down for large records.
 * @param {Hello | null} hello
 */
function queryFor(hello) {
  const fields = (hello?.rois ?? []).flatMap(({ fields, count }) =>
    fields.map((field) => ({ ...field, count })),
  );
  const names = plottedFields();
  for (const field of fields) if (!isImage(field)) names.add(field.name);
  // The list must not be empty, so it always has a name that no field can have.
  const list = [".", ...[...names].sort()].map(encodeURIComponent).join(",");
  const shown = fields.filter(({ name }) => names.has(name) || list.length > MOST_LIST_BYTES);
  const numbers = shown.reduce((sum, { length, count }) => sum + length * count, 1);
  const hz = [MOST_HZ, 10, 5, 2, 1].find((rate) => rate * numbers <= NUMBERS_PER_SECOND) ?? 0.5;
  return shown.length === fields.length ? `hz=${hz}` : `hz=${hz}&fields=${list}`;
}

function followQuery() {
  if (query && query !== queryFor(state.hello)) reconnect();
}

/**
 * @param {Condition} condition
 * @param {string} reason
 */
function setCondition(condition, reason = "") {
  if (state.condition === condition && state.reason === reason) return;
  Object.assign(state, { condition, reason });
  announce("break");
  announce("condition");
}

async function load() {
  const number = ++refreshesStarted;
  /** @type {[Hello, Record<string, Keys>, Config]} */
  const [hello, rois, config] = await Promise.all([read("hello"), read("rois"), read("config")]);
  const hasCalcs = config.reference !== undefined;
  /** @type {Record<string, Keys>[]} */
  const [calcs, rules] = hasCalcs ? await Promise.all([read("calcs"), read("rules")]) : [{}, {}];
  if (number < refreshShown) return;
  refreshShown = number;

  const isFirst = !state.hello?.width;
  if (state.hello?.run !== hello.run) {
    Object.assign(state, { frame: null, status: null });
    announce("run");
  }
  setHello(hello);
  state.config = config;
  state.rois = new Map(Object.entries(rois));
  state.calcs = new Map(Object.entries(calcs));
  state.rules = new Map(Object.entries(rules));
  // Without any section the daemon measures the whole frame.
  if (state.rois.size === 0) {
    for (const { name, box } of hello.rois.slice(0, 1))
      state.rois.set(name, { rect: box.join(", ") });
  }
  const { selected } = state;
  if (selected !== null && !state.rois.has(selected) && !state.drafts.has(selected))
    state.selected = null;
  if (isFirst) state.selected ??= [...state.rois.keys()][0] ?? null;
  if (state.member >= (sectionOf(state.selected)?.count ?? 1)) state.member = 0;
  announce("setup");
}

/** Reads the configuration again. Never fails: the stream is what notices a daemon that is away. */
export async function refresh() {
  await load().catch(() => undefined);
  followQuery();
}

/** @param {Message} message */
function take(message) {
  if (message.type === "hello") {
    if (message.run !== state.hello?.run || message.layout !== state.hello.layout) void refresh();
  } else if (message.type === "frame") {
    state.frame = message;
    if (!hasHadFrame && state.member === 0) select(state.selected);
    hasHadFrame = true;
    if (state.condition === "connecting") setCondition("streaming");
    announce("frame");
  } else if (message.type === "status") {
    state.status = message;
    setCondition(message.source);
    announce("status");
    if (++statuses % STATUSES_PER_REFRESH === 0) void refresh();
  } else if (message.type === "end") {
    setCondition("away", message.error ?? "It has stopped.");
  }
}

/** @param {Connection} connection */
async function follow({ signal, abort, markWorking }) {
  query = "";
  await load();
  signal.throwIfAborted();
  query = queryFor(state.hello);
  let watchdog = setTimeout(abort, SILENCE_MS);
  try {
    const reader = await openStream(`results?${query}`, signal);
    if (state.condition === "away") setCondition("connecting");
    announce("break");
    for (;;) {
      /** @type {Message} */
      const message = JSON.parse(await reader.line());
      if (message.type === "status") {
        markWorking();
        clearTimeout(watchdog);
        watchdog = setTimeout(abort, SILENCE_MS);
      }
      take(message);
    }
  } finally {
    clearTimeout(watchdog);
  }
}

/** @param {unknown} error */
function noteFailure(error) {
  if (needsToken(error)) {
    setCondition("locked");
    void unlock();
  } else {
    setCondition("away", error instanceof Refusal ? error.message : state.reason);
  }
}

export async function unlock() {
  if (!(await askForToken())) return;
  setCondition("connecting");
  reconnect();
}

export const reconnect = keepFollowing(follow, () => state.condition !== "locked", noteFailure);

export function startLink() {
  on(["plots"], followQuery);
  reconnect();
}
