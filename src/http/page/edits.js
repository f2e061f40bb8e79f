/* Shows where saved edits differ from the files, and discards them. */

/** @import {Edit} from "./types.js" */
import { change } from "./api.js";
import { attempt, byId, make, rebuild, setText } from "./dom.js";
import { refresh } from "./link.js";
import { on, state } from "./state.js";

/** @param {Edit} edit */
function lineFor({ key, value, replaces, place }) {
  const line = make("div", {}, key, " ", make("ins", {}, value ?? "(default)"));
  if (typeof replaces === "string")
    line.append(make("small", {}, "overrides ", make("del", {}, replaces), ` at ${place}`));
  return line;
}

function show() {
  const { edits } = state.config;
  byId("edits").hidden = edits.length === 0;
  byId("edit-count").hidden = edits.length === 0;
  setText(byId("edit-count"), edits.length === 1 ? "1 edit" : `${edits.length} edits`);
  rebuild(byId("edit-list"), edits, () => {
    /** @type {Map<string, HTMLElement>} */
    const items = new Map();
    for (const edit of edits) {
      const item = items.get(edit.section) ?? make("li", {}, make("b", {}, `[${edit.section}]`));
      item.append(lineFor(edit));
      items.set(edit.section, item);
    }
    return [...items.values()];
  });
}

export function startEdits() {
  on(["setup"], show);
  byId("edit-count").onclick = () => byId("edits").scrollIntoView({ behavior: "smooth" });
  byId("discard").onclick = async () => {
    await attempt(byId("edits-message"), () => change("DELETE", "edits"));
    await refresh();
  };
}
