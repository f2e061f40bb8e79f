/* What a field is, going by its dtype and shape, and its values as numbers and as text. */

/** @import {Field, Value} from "./types.js" */
import { formatValue } from "./format.js";

/**
 * A page that stays open may meet a daemon of the first release, which sends no shapes. Only these
 * two of its arrays had more than one axis.
 * @type {Map<string, (number | string)[]>}
 */
const FIRST_BOX_SHAPES = new Map([
  ["rgba_line", ["width", 4]],
  ["pixels", ["height", "width"]],
]);

/**
 * An axis is a length, or "width" or "height" where it follows each ROI's box.
 * @param {Field} field
 * @returns {(number | string)[]}
 */
function axesOf({ name, length, shape, box_shape }) {
  return box_shape ?? shape ?? FIRST_BOX_SHAPES.get(name) ?? (length > 1 ? [length] : []);
}

/** @param {Field} field */
export function isScalar(field) {
  return axesOf(field).length === 0;
}

/** @param {Field} field */
export function isRgbaLine(field) {
  const axes = axesOf(field);
  return field.dtype === "|u1" && axes.length === 2 && axes[1] === 4;
}

/**
 * Any other array of several axes. It may be as large as the frame.
 * @param {Field} field
 */
export function isImage(field) {
  return axesOf(field).length > 1 && !isRgbaLine(field);
}

/**
 * @param {Field} field
 * @param {number[]} box The ROI's own.
 */
export function shapeInBox(field, [, , width, height]) {
  return axesOf(field).map((axis) =>
    axis === "width" ? width : axis === "height" ? height : +axis,
  );
}

/** @param {string} base64 */
export function bytesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

/**
 * An array's elements in one flat list. Undefined for a single number, or without a value.
 * @param {Field} field
 * @param {Value | undefined} value
 */
export function elementsOf({ dtype }, value) {
  if (typeof value !== "string") return Array.isArray(value) ? value : undefined;
  const bytes = bytesOf(value);
  return [...(dtype === "<u2" ? new Uint16Array(bytes.buffer) : bytes)];
}

/**
 * A number, or the size of an array.
 * @param {Field} field
 * @param {number[]} box The ROI's own.
 * @param {Value | undefined} value
 */
export function formatReading(field, box, value) {
  const shape = shapeInBox(field, box);
  if (isRgbaLine(field)) return `${shape[0]} RGBA`;
  if (shape.length > 1) return shape.join("×");
  if (shape.length === 0) return formatValue(value);
  return shape[0] === 1 ? "1 value" : `${shape[0]} values`;
}
