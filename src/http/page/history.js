/* Undo and redo. Changes reach the daemon one at a time, and each leaves a step that holds what it
 * changed, before and after. A step touches nothing else, so the edits of other tabs stay. */

/** @import {Config, Control, Keys} from "./types.js" */
import { change, Refusal, read } from "./api.js";
import { attempt, byId, find } from "./dom.js";
import { refresh } from "./link.js";
import { inWrittenOrder, select, state } from "./state.js";

const MOST_STEPS = 200;
const KINDS = ["rois", "calcs", "rules", "controls"];

/**
 * A section or a control. Its path is that of its route, such as rois/beam.
 * @typedef {object} Item
 * @property {[string, string][] | null} keys Null if there is no such section.
 * @property {boolean} isEdited Whether a saved edit makes it differ from the files.
 */
/** @typedef {{label: string, changes: {path: string, before: Item, after: Item}[]}} Step */

/** @type {Record<"undo" | "redo", Step[]>} */
const steps = { undo: [], redo: [] };
/** @type {Promise<unknown>} */
let queue = Promise.resolve();

/**
 * Runs `action` after those that were asked for earlier.
 * @param {HTMLElement} place Where a refusal is shown.
 * @param {() => Promise<unknown>} action
 */
export function inTurn(place, action) {
  const turn = queue.then(() => attempt(place, action));
  queue = turn;
  return turn;
}

/**
 * @param {string} kind
 * @param {string} name
 */
export function pathOf(kind, name) {
  return `${kind}/${encodeURIComponent(kind === "controls" ? name.toLowerCase() : name)}`;
}

/** The paths that saved edits change. @param {Config} config */
export function editedPaths({ edits }) {
  const paths = edits.map(({ section, key }) => {
    const [kind, name] = section.split(" ");
    return name ? pathOf(`${kind}s`, name) : pathOf(kind, key);
  });
  return [...new Set(paths)];
}

/**
 * @param {string} kind
 * @returns {Promise<[string, Item["keys"]][]>}
 */
async function readKind(kind) {
  const answer = await read(kind);
  if (kind !== "controls") {
    return Object.entries(/** @type {Record<string, Keys>} */ (answer)).map(([name, keys]) => [
      pathOf(kind, name),
      kind === "calcs" ? inWrittenOrder(name, keys) : Object.entries(keys),
    ]);
  }
  return /** @type {Control[]} */ (answer.controls)
    .filter(({ value }) => value !== null)
    .map(({ name, value }) => [pathOf(kind, name), [["value", String(value)]]]);
}

/**
 * Asks the daemon, since another client may have just changed them.
 * @param {string[]} paths
 * @returns {Promise<Item[]>}
 */
async function readItems(paths) {
  const kinds = KINDS.filter((kind) => paths.some((path) => path.startsWith(`${kind}/`)));
  // A camera that is away must not stand in the way of a change to the rest.
  const readOrSkip = (/** @type {string} */ kind) =>
    kind === "controls" ? readKind(kind).catch(() => []) : readKind(kind);
  const [config, lists] = await Promise.all([read("config"), Promise.all(kinds.map(readOrSkip))]);
  const [found, edited] = [new Map(lists.flat()), new Set(editedPaths(config))];
  return paths.map((path) => ({ keys: found.get(path) ?? null, isEdited: edited.has(path) }));
}

/**
 * Without an edit, the files or the camera decide the keys, and may have changed them since.
 * @param {Item} first
 * @param {Item} second
 */
function isSame(first, second) {
  return first.isEdited === second.isEdited && (!first.isEdited || haveSameKeys(first, second));
}

/**
 * @param {Item} first
 * @param {Item} second
 */
function haveSameKeys(first, second) {
  return JSON.stringify(first.keys) === JSON.stringify(second.keys);
}

function showButtons() {
  for (const [id, list] of Object.entries(steps)) {
    const button = find(id, HTMLButtonElement);
    const keys = id === "undo" ? "Ctrl+Z" : "Ctrl+Shift+Z";
    button.disabled = list.length === 0;
    button.title = `${button.ariaLabel} ${list.at(-1)?.label ?? ""} (${keys})`;
  }
}

/**
 * Makes a change that can be undone. Call it in turn.
 * @param {string} label Follows the word "Undo".
 * @param {string[]} paths All that the change may touch.
 * @param {() => Promise<unknown>} action
 */
export async function undoably(label, paths, action) {
  const before = await readItems(paths);
  await action();
  await refresh();
  const after = await readItems(paths);
  const changes = paths
    .map((path, i) => ({ path, before: before[i], after: after[i] }))
    .filter((own) => !isSame(own.before, own.after) || !haveSameKeys(own.before, own.after));
  if (changes.length === 0) return;
  steps.undo = [...steps.undo, { label, changes }].slice(-MOST_STEPS);
  steps.redo = [];
  showButtons();
}

/**
 * @param {string} path
 * @param {Item} wanted
 */
async function restore(path, wanted) {
  if (!wanted.isEdited) {
    await change("DELETE", `edits/${path}`);
    // That gives a control its default, which need not be what the camera had.
    if (!path.startsWith("controls/") || !wanted.keys) return;
    if (haveSameKeys((await readItems([path]))[0], wanted)) return;
  }
  if (wanted.keys) await change("PUT", path, new Map(wanted.keys));
  else if (!path.startsWith("controls/")) await change("DELETE", path);
}

/**
 * One section may need another, so what is refused is tried again after the rest.
 * @param {{path: string, wanted: Item}[]} targets
 */
async function restoreAll(targets) {
  const refused = [];
  let failure;
  for (const target of targets) {
    try {
      await restore(target.path, target.wanted);
    } catch (error) {
      if (!(error instanceof Refusal && error.status === 422)) throw error;
      refused.push(target);
      failure = error;
    }
  }
  if (refused.length === 0) return;
  if (refused.length === targets.length) throw failure;
  await restoreAll(refused);
}

/** @param {"undo" | "redo"} way */
async function takeStep(way) {
  const step = steps[way].at(-1);
  if (!step) return;
  const present = await readItems(step.changes.map(({ path }) => path));
  const targets = step.changes
    .map(({ path, before, after }, i) => {
      const [expected, wanted] = way === "undo" ? [after, before] : [before, after];
      return { path, expected, wanted, now: present[i] };
    })
    .filter(({ now, wanted }) => !isSame(now, wanted) || !haveSameKeys(now, wanted));
  const isOvertaken = targets.some(
    ({ now, expected, wanted }) => !isSame(now, expected) && !isSame(now, wanted),
  );
  if (isOvertaken) {
    steps[way].pop();
    throw new Error(`Cannot ${way} ${step.label}: it has since been changed from elsewhere.`);
  }
  await restoreAll(targets).finally(refresh);
  steps[way].pop();
  steps[way === "undo" ? "redo" : "undo"].push(step);
  const name = [...state.rois.keys()].find((own) =>
    targets.some(({ path }) => path === pathOf("rois", own)),
  );
  if (name !== undefined && name !== state.selected) select(name);
}

/** @param {"undo" | "redo"} way */
export function stepThroughHistory(way) {
  void inTurn(byId("picture-message"), () => takeStep(way).finally(showButtons));
}

export function startHistory() {
  byId("undo").onclick = () => stepThroughHistory("undo");
  byId("redo").onclick = () => stepThroughHistory("redo");
  showButtons();
}
