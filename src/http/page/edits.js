/* Shows where saved edits differ from the files, and discards them. */

/** @import {Edit} from "./types.js" */
import { change } from "./api.js";
import { byId, make, rebuild, setText } from "./dom.js";
import { editedPaths, inTurn, undoably } from "./history.js";
import { refresh } from "./link.js";
import { on, state } from "./state.js";

/** @param {Edit} edit */
function lineFor({ key, value, replaces, place }) {
  const line = make("div", {}, key, " ", make("ins", {}, value ?? "(default)"));
  if (typeof replaces === "string")
    line.append(make("small", {}, "overrides ", make("del", {}, replaces), ` at ${place}`));
  return line;
}

/** @param {string[]} sections */
function warningFor(sections) {
  if (sections.length === 0) return "";
  const names = sections.slice(0, 5).map((section) => `[${section}]`);
  if (sections.length > names.length) names.push(`and ${sections.length - names.length} more`);
  return `Saved edits that no longer fit the frame, and those that need them, are kept but set aside: ${names.join(", ")}`;
}

function show() {
  const { edits, set_aside: setAside } = state.config;
  setText(byId("set-aside"), warningFor(setAside.map(({ section }) => section)));
  byId("edits").hidden = edits.length + setAside.length === 0;
  byId("edit-count").hidden = edits.length === 0;
  setText(byId("edit-count"), edits.length === 1 ? "1 edit" : `${edits.length} edits`);
  rebuild(byId("edit-list"), [edits, setAside], () => {
    /** @type {Map<string, HTMLElement>} */
    const items = new Map();
    for (const edit of edits) {
      const item = items.get(edit.section) ?? make("li", {}, make("b", {}, `[${edit.section}]`));
      item.append(lineFor(edit));
      items.set(edit.section, item);
    }
    for (const { section, reason } of setAside) {
      const line = make(
        "div",
        {},
        make("span", { className: "set-aside" }, "Set aside"),
        make("small", {}, reason),
      );
      items.set(section, make("li", {}, make("b", {}, `[${section}]`), line));
    }
    return [...items.values()];
  });
}

export function startEdits() {
  on(["setup"], show);
  byId("edit-count").onclick = () => byId("edits").scrollIntoView({ behavior: "smooth" });
  byId("discard").onclick = () =>
    inTurn(byId("edits-message"), async () => {
      await refresh();
      const discard = () => change("DELETE", "edits");
      await undoably("discarding the edits", editedPaths(state.config), discard);
    });
}
