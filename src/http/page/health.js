/* The latency of each stage, and the frames that were dropped or lack a plugin's results. */

import { byId, make } from "./dom.js";
import { formatCount, NO_VALUE } from "./format.js";
import { on, state } from "./state.js";

/** From a microsecond to a second. */
const DECADES = 6;
const QUANTILES = /** @type {const} */ (["p50", "p99", "p999", "max"]);
const CPU_STAGES = ["capture", "batch_wait", "compute", "send", "total"];
const CUDA_STAGES = ["capture", "batch_wait", "upload", "compute", "download", "send", "total"];
/** These come last, in this order. The first two come only with a delay_ms. */
const LAST_STAGES = ["held", "age", "total"];
/** @type {Record<string, string>} */
const MEANINGS = {
  held: "How long delay_ms held a frame that was ready",
  age: "From the capture until the frame left, delay_ms included",
  total: "From the capture until the frame left, less any delay_ms",
};

const UNREAD = "no client got a delayed frame";

/** @type {Record<string, number>} */
let before = {};

/** The further stages, such as plugins, of the last second that had frames. @type {string[]} */
let otherStages = [];

/**
 * A stage that did not run keeps its row, or the picture above would change its size.
 * @param {string[]} usual
 * @param {string[]} reported
 */
function stagesOf(usual, reported) {
  if (reported.includes("compute"))
    otherStages = reported.filter((stage) => !usual.includes(stage));
  const all = new Set([...usual, ...otherStages, ...reported]);
  return [...all].sort((a, b) => LAST_STAGES.indexOf(a) - LAST_STAGES.indexOf(b));
}

function showLatency() {
  const latencies = state.status?.latency_us ?? {};
  const usual = state.hello?.backend === "cuda" ? CUDA_STAGES : CPU_STAGES;
  const stages = stagesOf(usual, Object.keys(latencies));
  const whole = stages.includes("age") ? "age" : "total";
  const rows = stages.map((stage) => {
    const label = stage === "total" && whole === "age" ? "total less delay" : stage;
    const bar = make("div");
    const cells = QUANTILES.map((quantile) => {
      const us = latencies[stage]?.[quantile];
      bar.style.setProperty(`--${quantile}`, `${(100 * Math.log10(us || 1)) / DECADES}%`);
      return make("td", {}, us === undefined ? NO_VALUE : formatCount(us));
    });
    // A delayed frame is timed when a client gets it, and the page is not such a client.
    const isUnread = stage === "total" && "send" in latencies && !("total" in latencies);
    return make(
      "tr",
      { className: stage === whole ? "whole" : "" },
      make("th", { title: MEANINGS[stage] ?? stage }, make("div", {}, label)),
      ...(isUnread
        ? [make("td", { className: "scale", colSpan: 1 + cells.length }, UNREAD)]
        : [make("td", { className: "scale" }, bar), ...cells]),
    );
  });
  byId("latency").replaceChildren(...rows);
}

function showDrops() {
  const counts = { ...state.status?.dropped };
  if (state.status?.plugin_errors) counts.plugin_errors = state.status.plugin_errors;
  const rows = Object.entries(counts).map(([cause, count]) => {
    const rise = count - (before[cause] ?? count);
    const className = rise > 0 ? "rising" : count > 0 ? "some" : "";
    const cells = [rise > 0 ? `+${formatCount(rise)}` : "", formatCount(count)].map((text) =>
      make("td", {}, text),
    );
    return make("tr", { className }, make("th", {}, cause), ...cells);
  });
  before = counts;
  byId("drops").replaceChildren(...rows);
}

export function startHealth() {
  on(["status", "setup"], showLatency);
  on(["status", "run"], showDrops);
}
