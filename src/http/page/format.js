/* Numbers as they are read on the page. */

/** @import {Value} from "./types.js" */

export const NO_VALUE = "–";

/** @param {number} count */
export function formatCount(count) {
  return count.toLocaleString("en-US");
}

/**
 * About six digits, so that a changing reading keeps its width.
 * @param {Value | undefined} value
 */
export function formatValue(value) {
  if (typeof value !== "number") return NO_VALUE;
  const size = Math.abs(value);
  if (size >= 1e8 || (size > 0 && size < 1e-3)) return value.toExponential(3).replace("+", "");
  if (Number.isInteger(value) || size >= 1e5) return value.toFixed(0);
  return value.toFixed(size >= 1e4 ? 1 : size >= 100 ? 2 : 3);
}
