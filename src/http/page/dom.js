/* Makes and finds elements. Data reaches the document only as text. */

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function find(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no ${type.name} #${id}`);
  return found;
}

/** @param {string} id */
export function byId(id) {
  return find(id, HTMLElement);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<Omit<HTMLElementTagNameMap[Tag], "innerHTML" | "outerHTML">>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/**
 * Leaves the same text alone, so that it can be selected and is not announced again.
 * @param {Node} node
 * @param {string} text
 */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

/**
 * A unit is the user's text, so it is isolated from the direction of the text around it.
 * @param {string | undefined} unit
 */
export function makeUnit(unit) {
  return make("bdi", { className: "unit", title: unit ?? "" }, unit ?? "");
}

/**
 * @param {Element} button
 * @param {boolean} isPressed
 */
export function setPressed(button, isPressed) {
  button.setAttribute("aria-pressed", String(isPressed));
}

/** @type {WeakMap<Element, string>} */
const builtFrom = new WeakMap();

/**
 * Replaces the children only when `description` has changed, which would lose focus and clicks.
 * @param {Element} parent
 * @param {unknown} description
 * @param {() => Node[]} build
 */
export function rebuild(parent, description, build) {
  const text = JSON.stringify(description);
  if (builtFrom.get(parent) === text) return;
  builtFrom.set(parent, text);
  parent.replaceChildren(...build());
}

/** @type {WeakSet<EventTarget>} */
const beingTyped = new WeakSet();
addEventListener("input", ({ target }) => target && beingTyped.add(target), true);
for (const type of ["change", "focusout"]) {
  addEventListener(type, ({ target }) => target && beingTyped.delete(target), true);
}

/** @param {EventTarget} input */
export function isBeingTyped(input) {
  return beingTyped.has(input);
}

/**
 * Shows the daemon's value, unless the user is in the middle of entering another.
 * @param {HTMLInputElement | HTMLSelectElement} input
 * @param {string} value
 */
export function setValue(input, value) {
  if (!beingTyped.has(input) && input.value !== value) input.value = value;
}

/**
 * Runs what the user asked for, and shows in `place` why it failed.
 * @param {HTMLElement} place
 * @param {() => Promise<unknown>} action
 * @returns {Promise<boolean>} Whether it succeeded.
 */
export async function attempt(place, action) {
  setText(place, "");
  place.classList.remove("success");
  try {
    await action();
    return true;
  } catch (error) {
    setText(place, error instanceof Error ? error.message : String(error));
    place.scrollIntoView({ block: "nearest" });
    return false;
  }
}

/**
 * @param {() => void} draw
 * @returns {() => void} Asks for `draw` to run once before the next paint.
 */
export function beforePaint(draw) {
  let isAsked = false;
  return () => {
    if (isAsked) return;
    isAsked = true;
    requestAnimationFrame(() => {
      isAsked = false;
      draw();
    });
  };
}

/** @param {HTMLCanvasElement} canvas */
export function contextOf(canvas) {
  const context = canvas.getContext("2d");
  if (!context) throw new Error("this browser cannot draw on a canvas");
  return context;
}

/**
 * Clears a canvas and gives it the screen's resolution. Its units are then CSS pixels.
 * @param {HTMLCanvasElement} canvas
 */
export function freshContext(canvas) {
  const width = Math.round(canvas.clientWidth * devicePixelRatio);
  const height = Math.round(canvas.clientHeight * devicePixelRatio);
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const context = contextOf(canvas);
  context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  context.clearRect(0, 0, canvas.clientWidth + 1, canvas.clientHeight + 1);
  return context;
}
