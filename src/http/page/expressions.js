/* The [calc] and [rule] sections with their live values, their editor, and the reference picture. */

import { change, request, withToken } from "./api.js";
import { attempt, beforePaint, byId, find, make, rebuild, setPressed, setText } from "./dom.js";
import { formatValue, NO_VALUE } from "./format.js";
import { inTurn, pathOf, undoably } from "./history.js";
import { refresh } from "./link.js";
import { isPlotted, togglePlot } from "./plots.js";
import { inWrittenOrder, on, readingOf, sectionOf, state } from "./state.js";

/** @typedef {"calc" | "rule"} Kind */

const REFERENCES = { file: "from the file", live: "taken live" };
const form = find("expression-form", HTMLFormElement);
const nameInput = find("expression-name", HTMLInputElement);
const keysInput = find("expression-keys", HTMLTextAreaElement);
const message = byId("expression-message");

/** What the editor holds. @type {{kind: Kind, isNew: boolean}} */
let editing = { kind: "calc", isNew: true };
/** Each brings one row up to date. @type {(() => void)[]} */
let updates = [];

/** @param {Kind} kind */
function sectionsOf(kind) {
  return kind === "calc" ? state.calcs : state.rules;
}

/**
 * @param {Kind} kind
 * @param {string} name
 */
function entriesOf(kind, name) {
  const keys = sectionsOf(kind).get(name) ?? {};
  return kind === "calc" ? inWrittenOrder(name, keys) : Object.entries(keys);
}

/**
 * @param {Kind} kind
 * @param {string} name
 */
function linesOf(kind, name) {
  return entriesOf(kind, name).map(([key, value]) => `${key} = ${value}`);
}

/** @param {string} text */
function keysIn(text) {
  /** @type {Map<string, string>} */
  const keys = new Map();
  for (const line of text.split("\n").filter((own) => own.trim())) {
    const [, key, value] = /^\s*(\w+)\s*=(?!=)(.*)$/.exec(line) ?? [];
    if (!key) throw new Error(`Write each line as KEY = VALUE, not as: ${line}`);
    if (keys.has(key.toLowerCase())) throw new Error(`${key} is given twice.`);
    keys.set(key.toLowerCase(), value.trim());
  }
  return keys;
}

/**
 * A start for a new section, on a field that there is.
 * @param {Kind} kind
 */
function exampleFor(kind) {
  const roi = sectionOf(state.selected) ?? state.hello?.rois[0];
  const field = roi?.fields.find(({ length }) => length === 1)?.name;
  const name = `${roi?.name ?? "beam"}.${field ?? "max"}`;
  const value = roi?.grid || roi?.labels ? `mean(${name})` : name;
  return kind === "calc" ? `smooth = moving_mean(${value}, 100)` : `when = ${value} > 1000`;
}

/**
 * @param {Kind} kind
 * @param {string} name Empty for a new section.
 */
function edit(kind, name = "") {
  const keys = sectionsOf(kind).get(name);
  editing = { kind, isNew: !keys };
  setText(byId("expression-kind"), kind);
  setText(message, "");
  nameInput.value = name;
  nameInput.readOnly = !editing.isNew;
  keysInput.value = keys ? linesOf(kind, name).join("\n") : exampleFor(kind);
  byId("expression-delete").hidden = editing.isNew;
  form.hidden = false;
  form.scrollIntoView({ block: "nearest" });
  (keys ? keysInput : nameInput).focus();
}

/** Puts the caret where the daemon's message says that the mistake is. */
function pointAtMistake() {
  const [, key, column] = /^[^:]*\.(\w+): column (\d+):/.exec(message.textContent ?? "") ?? [];
  const start = key && new RegExp(`^\\s*${key}\\s*=\\s*`, "im").exec(keysInput.value);
  if (!start) return;
  const at = start.index + start[0].length + Number(column) - 1;
  keysInput.focus();
  keysInput.setSelectionRange(at, at + 1);
}

/** @param {"PUT" | "DELETE"} method */
async function send(method) {
  const { kind, isNew } = editing;
  const name = nameInput.value.trim();
  const isDone = await inTurn(message, async () => {
    if (isNew && sectionsOf(kind).has(name)) throw new Error(`There is already a ${kind} ${name}.`);
    const keys = method === "PUT" ? keysIn(keysInput.value) : undefined;
    const path = pathOf(`${kind}s`, name);
    const label = `${keys ? "the change to" : "deleting"} ${name}`;
    await undoably(label, [path], () => change(method, path, keys));
  });
  if (isDone) form.hidden = true;
  else pointAtMistake();
}

/**
 * @param {Kind} kind
 * @param {string} name
 * @param {Node[]} rest
 */
function makeHeading(kind, name, ...rest) {
  const onclick = () => edit(kind, name);
  const button = make("button", { ariaLabel: `Edit ${kind} ${name}`, onclick }, "Edit");
  return make("h3", {}, make("small", {}, kind), make("bdi", {}, name), ...rest, button);
}

/**
 * @param {string} name
 * @param {string} key
 * @param {string} expression
 */
function makeValue(name, key, expression) {
  const value = make("data");
  const onclick = () => {
    const section = sectionOf(name);
    if (section) togglePlot(section, 0, key);
  };
  const button = make(
    "button",
    { ariaLabel: `Plot ${name}.${key}`, title: expression, onclick },
    make("span", {}, key),
    value,
    make("code", {}, expression),
  );
  updates.push(() => {
    setText(value, formatValue(readingOf(name, key)));
    setPressed(button, isPlotted(name, key));
  });
  return button;
}

/** @param {string} name */
function makeRule(name) {
  const badge = make("data");
  updates.push(() => {
    const states = state.status?.rules ?? {};
    badge.value = Object.hasOwn(states, name) ? states[name] : "";
    setText(badge, badge.value || NO_VALUE);
  });
  const lines = linesOf("rule", name).map((line) => make("code", {}, line));
  return make("li", {}, makeHeading("rule", name, badge), ...lines);
}

function show() {
  const calcs = [...state.calcs.keys()].map((name) => ({ name, keys: entriesOf("calc", name) }));
  const rules = [...state.rules];
  rebuild(byId("expression-list"), [calcs, rules], () => {
    updates = [];
    const items = calcs.map(({ name, keys }) => {
      const values = keys.map(([key, text]) => makeValue(name, key, text));
      return make("li", {}, makeHeading("calc", name), ...values);
    });
    return [...items, ...rules.map(([name]) => makeRule(name))];
  });
  const { reference } = state.config;
  setText(byId("reference-source"), reference ? REFERENCES[reference] : "none");
  byId("reference-clear").hidden = reference !== "live";
}

/**
 * An average may take longer than other changes, so it has no time limit.
 * @param {HTMLButtonElement} button
 * @param {"POST" | "DELETE"} method
 */
async function changeReference(button, method) {
  const frames = find("reference-frames", HTMLInputElement);
  if (method === "POST" && !frames.reportValidity()) return;
  const path = method === "POST" ? `reference?frames=${frames.valueAsNumber}` : "reference";
  button.disabled = true;
  await attempt(byId("reference-message"), () => withToken(() => request(path, { method })));
  await refresh();
  button.disabled = false;
}

export function startExpressions() {
  on(["setup"], show);
  on(
    ["setup", "frame", "status", "plots"],
    beforePaint(() => {
      for (const update of updates) update();
    }),
  );
  byId("add-calc").onclick = () => edit("calc");
  byId("add-rule").onclick = () => edit("rule");
  byId("expression-delete").onclick = () => send("DELETE");
  form.onreset = () => {
    form.hidden = true;
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    void send("PUT");
  };
  const take = find("reference-take", HTMLButtonElement);
  const clear = find("reference-clear", HTMLButtonElement);
  take.onclick = () => changeReference(take, "POST");
  clear.onclick = () => changeReference(clear, "DELETE");
}
