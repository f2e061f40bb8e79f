/* Changes to ROIs. Each shows at once as a draft, and they reach the daemon one at a time. */

/** @import {Keys, Shape} from "./types.js" */
import { change, Refusal } from "./api.js";
import { attempt } from "./dom.js";
import { refresh } from "./link.js";
import { withShape } from "./shapes.js";
import { announce, keysOf, roiNames, select, state } from "./state.js";

/** @type {Promise<unknown>} */
let queue = Promise.resolve();

/**
 * @param {HTMLElement} place Where a refusal is shown.
 * @param {() => Promise<unknown>} action
 */
function inTurn(place, action) {
  const turn = queue.then(() => attempt(place, action));
  queue = turn;
  return turn;
}

/** @param {string} name */
function pathOf(name) {
  return `rois/${encodeURIComponent(name)}`;
}

/**
 * @param {string} name
 * @param {Keys | null} keys Null shows the daemon's section again.
 */
export function setDraft(name, keys) {
  if (keys) state.drafts.set(name, keys);
  else state.drafts.delete(name);
  if (state.selected === name && !keys && !state.rois.has(name)) state.selected = null;
  announce("setup");
}

/** The latest that was asked for, of each section that is on its way. @type {Map<string, Keys>} */
const unsaved = new Map();

/**
 * Drops a draft that was only shown, and goes back to what was last asked for.
 * @param {string} name
 */
export function revertRoi(name) {
  setDraft(name, unsaved.get(name) ?? null);
}

/**
 * @param {string} name
 * @param {Keys} keys
 * @param {HTMLElement} place
 */
export function saveRoi(name, keys, place) {
  unsaved.set(name, keys);
  setDraft(name, keys);
  void inTurn(place, async () => {
    // A key that is held down nudges faster than the daemon saves.
    if (unsaved.get(name) !== keys) return;
    try {
      await change("PUT", pathOf(name), keys);
      await refresh();
    } finally {
      if (unsaved.get(name) === keys) unsaved.delete(name);
      if (state.drafts.get(name) === keys) setDraft(name, null);
    }
  });
}

/**
 * @param {Shape} shape
 * @param {HTMLElement} place
 */
export function addRoi(shape, place) {
  // A section that an edit has turned off, or that is set aside, still has its name.
  const taken = new Set([
    ...[...roiNames(), ...state.calcs.keys()].map((name) => `roi ${name}`),
    ...[...state.config.edits, ...state.config.set_aside].map(({ section }) => section),
  ]);
  let number = 1;
  while (taken.has(`roi ${shape.kind}${number}`)) number++;
  const name = `${shape.kind}${number}`;
  saveRoi(name, withShape({ measure: "stats, centroid" }, shape), place);
  select(name);
}

/**
 * @param {string} name
 * @param {HTMLElement} place
 */
export function deleteRoi(name, place) {
  void inTurn(place, async () => {
    await change("DELETE", pathOf(name));
    await refresh();
  });
}

/**
 * @param {string} name
 * @param {string} newName
 * @param {HTMLElement} place
 */
export function renameRoi(name, newName, place) {
  return inTurn(place, async () => {
    if (roiNames().includes(newName)) throw new Error(`There is already an ROI named ${newName}.`);
    await change("PUT", pathOf(newName), keysOf(name));
    try {
      await change("DELETE", pathOf(name));
    } catch (error) {
      // The whole frame, which is measured while there is no ROI, has no section to delete.
      if (!(error instanceof Refusal && error.status === 404)) {
        await change("DELETE", pathOf(newName));
        throw error;
      }
    }
    await refresh();
    select(newName);
  });
}
