/* The camera's controls. */

/** @import {Control} from "./types.js" */
import { change, read } from "./api.js";
import { byId, make, rebuild, setValue } from "./dom.js";
import { inTurn, pathOf, undoably } from "./history.js";
import { refresh } from "./link.js";
import { on, state } from "./state.js";

const list = byId("controls");

/** @type {Control[]} */
let controls = [];
let loadsStarted = 0;
let changesPending = 0;

/**
 * @param {Control} control
 * @returns {(HTMLInputElement | HTMLSelectElement | HTMLButtonElement)[]}
 */
function inputsFor({ name, type, min, max, step, menu, read_only }) {
  if (type === "boolean") return [make("input", { type: "checkbox" })];
  if (type === "button") return [make("button", {}, "Press")];
  if (type === "menu") {
    return [
      make(
        "select",
        {},
        ...(menu ?? []).map((item) => make("option", { value: String(item.value) }, item.name)),
      ),
    ];
  }
  if (type !== "integer" && type !== "float") return [make("input", { spellcheck: false })];
  const limits = { min: String(min), max: String(max), step: String(step || "any") };
  const number = make("input", { type: "number", ...limits });
  if (read_only) return [number];
  const slider = make("input", { type: "range", ariaLabel: `${name} slider`, ...limits });
  slider.oninput = () => {
    if (type === "float") slider.value = Number(slider.value).toPrecision(4);
    number.value = slider.value;
  };
  return [number, slider];
}

/** @param {Control} control */
function rowFor(control) {
  const { name, type } = control;
  const inputs = inputsFor(control);
  const message = make("p", { className: "message", role: "alert" });
  /** @param {string} value */
  const send = async (value) => {
    changesPending++;
    const path = pathOf("controls", name);
    const set = () => change("PUT", path, { value });
    await inTurn(message, () => undoably(`the change to ${name}`, [path], set));
    changesPending--;
    // One control can change others, and a refused one has to be put back.
    await Promise.all([load(), refresh()]);
  };
  for (const input of inputs) {
    if (type === "button") input.onclick = () => send("1");
    else
      input.onchange = () =>
        send(type === "boolean" ? String(Number(input.matches(":checked"))) : input.value);
  }
  inputs[0].id = `control-${name}`;
  const label = make(
    "label",
    { htmlFor: inputs[0].id, title: `Default: ${control.default}` },
    name,
  );
  return make("div", { className: "control" }, label, ...inputs, message);
}

function show() {
  byId("camera").hidden = controls.length === 0;
  const kinds = controls.map(({ name, type, min, max, step, menu }) => [
    name,
    type,
    min,
    max,
    step,
    menu,
  ]);
  rebuild(list, kinds, () => controls.map(rowFor));
  controls.forEach(({ name, type, value, read_only, inactive }, i) => {
    const row = list.children[i];
    row.classList.toggle(
      "edited",
      state.config.edits.some(
        ({ section, key }) => section === "controls" && key === name.toLowerCase(),
      ),
    );
    for (const input of /** @type {NodeListOf<HTMLInputElement>} */ (
      row.querySelectorAll("input, select, button")
    )) {
      input.disabled = read_only || inactive || state.condition !== "streaming";
      if (changesPending > 0 || row.querySelector(":active")) continue;
      if (type === "boolean") input.checked = Boolean(value);
      else if (type === "bitmask" && value !== null) setValue(input, `0x${value.toString(16)}`);
      else if (type !== "button") setValue(input, String(value ?? ""));
    }
  });
}

async function load() {
  const number = ++loadsStarted;
  const answer = state.condition === "streaming" ? await read("controls").catch(() => null) : null;
  if (number !== loadsStarted) return;
  // A GenICam camera has many that can only be read, and a string's value is not given.
  controls = /** @type {typeof controls} */ (answer?.controls ?? controls)
    .filter(({ type, read_only }) => !(read_only && type === "string"))
    .sort((a, b) => Number(a.read_only) - Number(b.read_only));
  show();
}

export function startControls() {
  let config = state.config;
  on(["condition"], load);
  on(["setup"], () => {
    if (config !== state.config) void load();
    config = state.config;
  });
}
