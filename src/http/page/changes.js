/* Changes to ROIs. Each shows at once as a draft, and they reach the daemon one at a time. */

/** @import {Keys, Shape} from "./types.js" */
import { change, Refusal } from "./api.js";
import { inTurn, pathOf, undoably } from "./history.js";
import { withShape } from "./shapes.js";
import { announce, keysOf, roiNames, select, state } from "./state.js";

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
      const path = pathOf("rois", name);
      await undoably(`the change to ${name}`, [path], () => change("PUT", path, keys));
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
  const path = pathOf("rois", name);
  void inTurn(place, () => undoably(`deleting ${name}`, [path], () => change("DELETE", path)));
}

/**
 * @param {string} name
 * @param {string} newName
 * @param {HTMLElement} place
 */
export function renameRoi(name, newName, place) {
  const [path, newPath] = [pathOf("rois", name), pathOf("rois", newName)];
  async function rename() {
    await change("PUT", newPath, keysOf(name));
    try {
      await change("DELETE", path);
    } catch (error) {
      // The whole frame, which is measured while there is no ROI, has no section to delete.
      if (!(error instanceof Refusal && error.status === 404)) {
        await change("DELETE", newPath);
        throw error;
      }
    }
  }
  return inTurn(place, async () => {
    if (roiNames().includes(newName)) throw new Error(`There is already an ROI named ${newName}.`);
    await undoably(`renaming ${name}`, [path, newPath], rename);
    select(newName);
  });
}
