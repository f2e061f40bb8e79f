/* The daemon's name, condition and facts, and the actions on it as a whole. */

/** @import {Condition} from "./types.js" */
import { change, request, withToken } from "./api.js";
import { attempt, byId, find, make, rebuild, setText } from "./dom.js";
import { formatCount, NO_VALUE } from "./format.js";
import { refresh, unlock } from "./link.js";
import { on, state } from "./state.js";

const NOTICE_MS = 4000;
const MOST_RULES = 8;
/** @type {Record<Condition, string[]>} */
const WORDS = {
  connecting: ["Connecting", ""],
  streaming: ["Live", ""],
  stalled: ["Camera stalled", "The daemon is running, but no frames are arriving."],
  reconnecting: ["Camera away", "The daemon is running, and is waiting for its camera."],
  away: ["Daemon away", "The page will carry on when it is back."],
  locked: ["Locked", "This daemon shows nothing without its token."],
};
const message = byId("header-message");

function showCondition() {
  const { condition, reason, hello } = state;
  const [title, detail] = WORDS[condition];
  const name = hello?.name ?? "roicast";
  document.body.dataset.condition = condition;
  document.title = condition === "streaming" ? `${name} · roicast` : `${title} · ${name}`;
  setText(byId("name"), name);
  setText(byId("condition"), title);
  setText(byId("veil-title"), title);
  byId("veil-detail").replaceChildren(make("p", {}, reason), make("p", {}, detail));
  byId("veil").hidden = condition === "streaming";
  byId("unlock").hidden = condition !== "locked";
}

function showFacts() {
  const { hello, status } = state;
  const facts = Object.entries({
    frame: hello?.width && `${hello.width}×${hello.height}`,
    format: hello?.format,
    rate: hello?.fps && `${Number(hello.fps.toFixed(2))} Hz`,
    "back end": hello?.backend,
    measured: status && formatCount(status.frames),
  });
  rebuild(byId("facts"), facts, () =>
    facts.map(([name, value]) =>
      make("div", {}, make("dt", {}, name), make("dd", {}, value || NO_VALUE)),
    ),
  );
  const keys = state.config.restart_needed;
  setText(
    byId("restart"),
    keys.length ? `These take effect when the daemon is restarted: ${keys.join(", ")}` : "",
  );
}

function showRules() {
  const raised = (state.hello?.rules ?? [])
    .filter(({ name }) => state.status?.rules[name] === "raised")
    .map(({ name, when }) => `${name} (${when})`);
  const more = raised.length > MOST_RULES ? `, and ${raised.length - MOST_RULES} more` : "";
  const list = raised.slice(0, MOST_RULES).join(", ");
  setText(byId("raised"), raised.length ? `Raised: ${list}${more}` : "");
}

/**
 * Through a blob, because a link cannot carry the token.
 * @param {string} path
 * @param {string} name
 */
async function download(path, name) {
  const href = URL.createObjectURL(await (await withToken(() => request(path))).blob());
  const time = new Date().toISOString().replace(/[-:]|\.\d+/g, "");
  make("a", { href, download: `${name}-${time}.pgm` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

async function reload() {
  await change("POST", "reload");
  await refresh();
  message.classList.add("success");
  setText(message, "The configuration is reloaded.");
  setTimeout(() => message.classList.contains("success") && setText(message, ""), NOTICE_MS);
}

/**
 * @param {string} id
 * @param {() => Promise<void>} action
 */
function offer(id, action) {
  const button = find(id, HTMLButtonElement);
  button.onclick = async () => {
    button.disabled = true;
    await attempt(message, action);
    button.disabled = false;
  };
}

export function startHeader() {
  on(["condition", "setup"], showCondition);
  on(["status", "setup"], showFacts);
  on(["status", "setup"], showRules);
  byId("unlock").onclick = unlock;
  offer("reload", reload);
  offer("snapshot", () => download("snapshot", "snapshot"));
  offer("average", async () => {
    const input = find("average-frames", HTMLInputElement);
    const frames = input.valueAsNumber;
    if (input.reportValidity()) await download(`snapshot?frames=${frames}`, `average-of-${frames}`);
  });
}
