/* Follows a few fields in every frame, for the waterfall and the spectra. They share one stream. */

/** @import {Frame, Message} from "./types.js" */
/** @import {Connection} from "./streams.js" */
import { Refusal } from "./api.js";
import { byId, setText } from "./dom.js";
import { on, state } from "./state.js";
import { keepFollowing, openStream } from "./streams.js";

/**
 * @typedef {object} Follower
 * @property {() => {section: string, field: string}[]} wanted
 * @property {(frame: Frame) => void} take Its `seq` tells whether frames were missed.
 * @property {() => void} restart The next frame does not follow the last.
 */

/** @type {Follower[]} */
const followers = [];
const message = byId("series-message");
let query = "";

/** @param {string[]} names */
function listOf(names) {
  return [...new Set(names)].sort().map(encodeURIComponent).join(",");
}

/** @param {Connection} connection */
async function follow({ signal, markWorking }) {
  const reader = await openStream(`results?hz=all&${query}`, signal);
  setText(message, "");
  for (const follower of followers) follower.restart();
  for (;;) {
    /** @type {Message} */
    const next = JSON.parse(await reader.line());
    if (next.type !== "frame") continue;
    markWorking();
    for (const follower of followers) follower.take(next);
  }
}

const reopen = keepFollowing(
  follow,
  () => query !== "" && state.condition === "streaming",
  (error) => error instanceof Refusal && setText(message, `Not every frame: ${error.message}`),
);

function followWishes() {
  const wanted = followers.flatMap((follower) => follower.wanted());
  const rois = listOf(wanted.map(({ section }) => section));
  const next = rois && `rois=${rois}&fields=${listOf(wanted.map(({ field }) => field))}`;
  if (next === query) return;
  query = next;
  setText(message, "");
  reopen();
}

/** @param {Follower} follower It announces "plots" or "waterfall" when it wants other fields. */
export function followEveryFrame(follower) {
  followers.push(follower);
}

export function startSeries() {
  on(["plots", "waterfall"], followWishes);
  on(["condition"], reopen);
}
