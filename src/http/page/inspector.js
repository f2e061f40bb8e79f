/* The list of ROIs, and the form for the selected one. */

/** @import {Keys} from "./types.js" */
import { deleteRoi, renameRoi, saveRoi } from "./changes.js";
import { byId, find, make, rebuild, setPressed, setText, setValue } from "./dom.js";
import { zoomToSelected } from "./keyboard.js";
import { SHAPE_KEYS } from "./shapes.js";
import { colourOf, keysOf, on, roiNames, select, state } from "./state.js";

/**
 * A key is offered where it is set, and where the section has one of the keys or measures in `uses`.
 * Every section has "colour" if the frames do.
 * @type {{key: string, uses: string[], example: string, choices?: string[]}[]}
 */
const OPTIONS = [
  { key: "rect", uses: [], example: "x, y, width, height" },
  { key: "ellipse", uses: [], example: "cx, cy, rx, ry" },
  { key: "ring", uses: [], example: "cx, cy, inner, outer" },
  { key: "polygon", uses: [], example: "x y, x y, x y" },
  { key: "grid", uses: ["rect"], example: "such as 4x4" },
  { key: "pupil", uses: ["grid"], example: "cx, cy, radius" },
  { key: "channel", uses: ["colour"], example: "luma", choices: ["luma", "red", "green", "blue"] },
  { key: "threshold", uses: ["centroid", "ridge", "slopes"], example: "100, or 20%" },
  {
    key: "background",
    uses: ["stats", "centroid", "ridge", "slopes"],
    example: "100, or border 2",
  },
  { key: "motion_threshold", uses: ["motion"], example: "0" },
  { key: "bins", uses: ["histogram"], example: "256" },
  { key: "range", uses: ["rgba_line", "histogram"], example: "0, full scale" },
  { key: "colormap", uses: ["rgba_line"], example: "gray", choices: ["gray", "viridis"] },
];

const list = byId("roi-list");
const nameInput = find("roi-name", HTMLInputElement);
const message = byId("roi-message");

/**
 * The section's measurements, spelled as the daemon lists them. It ignores the case of A to Z.
 * @param {Keys} keys
 */
function measuresIn(keys) {
  const { measures } = state.config;
  /** @param {string} word */
  const fold = (word) => word.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
  return (keys.measure || "stats")
    .split(/[ \t\n,]+/)
    .filter(Boolean)
    .map((word) =>
      measures.includes(word) ? word : (measures.find((name) => fold(name) === fold(word)) ?? word),
    );
}

/**
 * The usual options, and then any other key that the section has.
 * @param {Keys} keys
 * @returns {typeof OPTIONS}
 */
function optionsFor(keys) {
  const known = ["measure", ...OPTIONS.map(({ key }) => key)];
  const others = Object.keys(keys).filter((key) => !known.includes(key));
  return [...OPTIONS, ...others.map((key) => ({ key, uses: [], example: "" }))];
}

/**
 * @param {string} name
 * @param {string} key
 * @param {string} value Empty for the default.
 */
function setKey(name, key, value) {
  const keys = { ...keysOf(name), [key]: value };
  if (!value) delete keys[key];
  saveRoi(name, keys, message);
}

/**
 * @param {string} name
 * @param {string} measure
 */
function toggleMeasure(name, measure) {
  const before = measuresIn(keysOf(name));
  const after = before.includes(measure)
    ? before.filter((other) => other !== measure)
    : [...before, measure];
  if (after.length === 0) setText(message, "An ROI needs at least one measurement.");
  else setKey(name, "measure", after.join(", "));
}

/** @param {string} name */
function editsOf(name) {
  return state.config.edits.filter(({ section }) => section === `roi ${name}`);
}

function showList() {
  const names = roiNames();
  rebuild(list, names, () =>
    names.map((name) => {
      const button = make(
        "button",
        { value: name, ariaLabel: name, onclick: () => select(name) },
        make("bdi", {}, name),
      );
      button.style.setProperty("--colour", colourOf(name));
      return button;
    }),
  );
  const edited = new Set(state.config.edits.map(({ section }) => section));
  for (const button of list.querySelectorAll("button")) {
    setPressed(button, button.value === state.selected);
    button.classList.toggle("edited", edited.has(`roi ${button.value}`));
  }
}

/** @param {string} name */
function showKeys(name) {
  const form = byId("roi-keys");
  const keys = keysOf(name);
  const options = optionsFor(keys);
  rebuild(form, [name, options], () =>
    options.map(({ key, example, choices }) => {
      const input = choices
        ? make("select", {}, ...choices.map((choice) => make("option", {}, choice)))
        : make("input", {
            placeholder: example,
            title: example,
            spellcheck: false,
            autocapitalize: "off",
          });
      input.name = key;
      input.onchange = () => setKey(name, key, input.value.trim());
      return make("label", {}, make("span", {}, key), input);
    }),
  );
  const present = [...Object.keys(keys), ...measuresIn(keys)];
  if (state.config.channels?.includes("red")) present.push("colour");
  form.querySelectorAll("label").forEach((label, i) => {
    const { key, uses, choices } = options[i];
    label.hidden = !(key in keys || uses.some((use) => present.includes(use)));
    setValue(
      /** @type {HTMLInputElement} */ (label.control),
      (choices ? keys[key]?.toLowerCase() : keys[key]) ?? choices?.[0] ?? "",
    );
  });
}

/** @param {string} name */
function showMeasures(name) {
  const chips = byId("roi-measures");
  const { measures } = state.config;
  rebuild(chips, [name, measures], () =>
    measures.map((value) =>
      make("button", { value, onclick: () => toggleMeasure(name, value) }, make("bdi", {}, value)),
    ),
  );
  const chosen = measuresIn(keysOf(name));
  for (const button of chips.querySelectorAll("button"))
    setPressed(button, chosen.includes(button.value));
}

/** @type {string | null} */
let shown = null;

function show() {
  const name = state.selected;
  showList();
  if (name !== shown) setText(message, "");
  shown = name;
  byId("inspector").hidden = name === null;
  if (name === null) return;
  setValue(nameInput, name);
  // Only the file can give a mask or labels to a name.
  nameInput.readOnly = !SHAPE_KEYS.some((key) => key in keysOf(name));
  showKeys(name);
  showMeasures(name);
  const overridden = editsOf(name)
    .filter(({ place }) => place)
    .map(({ key }) => key);
  setText(
    byId("roi-override"),
    overridden.length ? `A saved edit overrides the file's ${overridden.join(", ")}.` : "",
  );
}

export function startInspector() {
  on(["setup"], show);
  byId("roi-zoom").onclick = zoomToSelected;
  byId("roi-delete").onclick = () => {
    if (shown !== null) deleteRoi(shown, message);
  };
  nameInput.onchange = async () => {
    const name = nameInput.value.trim();
    if (shown !== null && name && name !== shown) await renameRoi(shown, name, message);
    show();
  };
}
