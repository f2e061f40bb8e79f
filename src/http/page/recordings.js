/* A bar for each output that records: its button, its size, and the time left on the disk. */

/** @import {Recording} from "./types.js" */
import { change, read } from "./api.js";
import { attempt, byId, make, rebuild, setText } from "./dom.js";
import { formatCount } from "./format.js";
import { on } from "./state.js";

/** @type {[number, string][]} */
const DURATIONS = [
  [86400, "days"],
  [3600, "hours"],
  [60, "minutes"],
];
const list = byId("recordings");
/** Null until a run has been asked. @type {Recording[] | null} */
let recordings = null;
let requests = 0;

/** @param {number} bytes */
function formatSize(bytes) {
  return bytes < 2 ** 30
    ? `${(bytes / 2 ** 20).toFixed(1)} MiB`
    : `${(bytes / 2 ** 30).toFixed(1)} GiB`;
}

/** @param {number} seconds */
function formatDuration(seconds) {
  const [length, unit] = DURATIONS.find(([own]) => seconds >= 2 * own) ?? [1, "seconds"];
  return `${formatCount(Math.round(seconds / length))} ${unit}`;
}

/** @param {Recording} recording */
function isOn({ state }) {
  return state === "recording" || state === "starting";
}

/** @param {string} name */
function makeBar(name) {
  const button = make("button", { type: "button" });
  button.onclick = async () => {
    const method = button.classList.contains("on") ? "DELETE" : "POST";
    button.disabled = true;
    await attempt(byId("header-message"), () => change(method, `recordings/${name}`));
    await update();
    button.disabled = false;
  };
  const parts = ["size", "trouble", "room", "path"].map((className) => make("span", { className }));
  return make("div", { className: "recording" }, button, make("strong", {}, name), ...parts);
}

/**
 * @param {Element} bar
 * @param {Recording} recording
 */
function fill(bar, recording) {
  const { path, error, warning, frames, lost, bytes, seconds_left: left } = recording;
  const free = `${formatSize(recording.free_bytes)} free`;
  bar.querySelector("button")?.classList.toggle("on", isOn(recording));
  const texts = {
    button: isOn(recording) ? "Stop" : "Record",
    ".size": path ? `${formatSize(bytes)}, ${formatCount(frames)} frames` : "",
    ".trouble": [lost ? `${formatCount(lost)} lost` : "", error, warning]
      .filter(Boolean)
      .join("; "),
    ".room": left === null ? free : `${formatDuration(left)} left on the disk (${free})`,
    ".path": path ?? "",
  };
  for (const [selector, text] of Object.entries(texts)) {
    const part = bar.querySelector(selector);
    if (part) setText(part, text);
  }
}

/** The outputs do not change during a run, so a daemon without any is asked only once. */
async function update() {
  if (recordings?.length === 0) return;
  const request = ++requests;
  const answer = await read("recordings").catch(() => null);
  if (!answer || request !== requests) return;
  const found = /** @type {Recording[]} */ (answer.recordings);
  const names = found.map(({ name }) => name);
  recordings = found;
  rebuild(list, names, () => names.map(makeBar));
  for (const [i, recording] of found.entries()) {
    const bar = list.children[i];
    if (bar) fill(bar, recording);
  }
}

export function startRecordings() {
  on(["run"], () => {
    recordings = null;
  });
  on(["run", "status"], update);
}
