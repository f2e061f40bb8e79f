/* Draws one line with its axes. */

import { freshContext } from "./dom.js";

const MARGIN = { left: 50, top: 7, right: 12, bottom: 17 };
const GRID_COLOUR = "#1f2a36";
const LABEL_COLOUR = "#8898aa";

/**
 * Round numbers from `low` to `high`, about `count` of them, with their labels.
 * @param {number} low
 * @param {number} high
 * @param {number} count
 */
function ticksOf(low, high, count, leastStep = 0) {
  const rough = Math.max((high - low) / count, leastStep);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power * 1.3 >= rough) ?? 10);
  const decimals = Math.max(0, -Math.floor(Math.log10(step)));
  const largest = Math.max(Math.abs(low), Math.abs(high));
  const [unit, suffix] = largest >= 1e10 ? [1e9, "G"] : largest >= 1e7 ? [1e6, "M"] : [1, ""];
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => {
    const value = (first + i) * step;
    return {
      value,
      label: suffix ? `${value / unit}${suffix}` : value.toFixed(Math.min(decimals, 12)),
    };
  });
}

/** @param {(number | null)[]} values */
function rangeOf(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (value !== null) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  if (low > high) return [0, 1];
  const room = high > low ? Math.max(0.08 * (high - low), 1e-9 * Math.abs(high)) : 1;
  return [low - room, high + room];
}

/**
 * @typedef {object} Line
 * @property {(number | null)[]} values A null breaks the line.
 * @property {(index: number) => number} positionOf
 * @property {number} from The position at the left edge.
 * @property {number} to
 * @property {string} unit Of the positions.
 * @property {string} colour
 * @property {boolean} [isLogarithmic] The values are powers of ten.
 */

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Line} line
 */
export function drawChart(canvas, { values, positionOf, from, to, unit, colour, isLogarithmic }) {
  const context = freshContext(canvas);
  const [low, high] = rangeOf(values);
  const tickCount = Math.max((canvas.clientHeight - 24) / 32, 2);
  const heightTicks = ticksOf(low, high, tickCount, isLogarithmic ? 1 : 0);
  for (const tick of isLogarithmic ? heightTicks : [])
    tick.label = Math.abs(tick.value) > 3 ? `1e${tick.value}` : String(Number(`1e${tick.value}`));
  context.font = "10px ui-monospace, Menlo, Consolas, monospace";
  const left = Math.max(
    MARGIN.left,
    ...heightTicks.map(({ label }) => context.measureText(label).width + 8),
  );
  const width = canvas.clientWidth - left - MARGIN.right;
  const height = canvas.clientHeight - MARGIN.top - MARGIN.bottom;
  if (width <= 0 || height <= 0) return;
  /** @param {number} position */
  const toX = (position) => left + ((position - from) / (to - from)) * width;
  /** @param {number} value */
  const toY = (value) => MARGIN.top + ((high - value) / (high - low)) * height;

  for (const { value, label } of heightTicks) {
    Object.assign(context, { fillStyle: GRID_COLOUR }).fillRect(
      left,
      Math.round(toY(value)),
      width,
      1,
    );
    Object.assign(context, { fillStyle: LABEL_COLOUR, textAlign: "right" }).fillText(
      label,
      left - 6,
      toY(value) + 4,
    );
  }
  for (const { value, label } of ticksOf(from, to, width / 64, 1)) {
    Object.assign(context, { fillStyle: GRID_COLOUR }).fillRect(
      Math.round(toX(value)),
      MARGIN.top,
      1,
      height,
    );
    Object.assign(context, { fillStyle: LABEL_COLOUR, textAlign: "center" }).fillText(
      label + unit,
      Math.min(toX(value), canvas.clientWidth - context.measureText(label + unit).width / 2),
      canvas.clientHeight - 3,
    );
  }

  Object.assign(context, {
    strokeStyle: colour,
    fillStyle: colour,
    lineWidth: 1.4,
    lineJoin: "bevel",
  });
  context.beginPath();
  values.forEach((value, i) => {
    if (value === null) return;
    const [x, y] = [toX(positionOf(i)), toY(value)];
    if (typeof values[i - 1] === "number") context.lineTo(x, y);
    else if (typeof values[i + 1] === "number") context.moveTo(x, y);
    else context.fillRect(x - 1, y - 1, 2, 2);
  });
  context.stroke();
}
