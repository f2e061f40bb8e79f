/* The shapes of the daemon's messages, for the type checker. No browser loads this file. */

/** @typedef {{x: number, y: number}} Point */
/** @typedef {{left: number, top: number, right: number, bottom: number}} Bounds */
/** @typedef {Record<string, string>} Keys A section, as the API gives it. */
/** @typedef {number | null | string | (number | null)[]} Value */

/**
 * @typedef {object} Field
 * @property {string} name
 * @property {string} dtype
 * @property {number} length
 * @property {number[]} [shape]
 * @property {(number | string)[]} [box_shape]
 * @property {string} [unit]
 */

/**
 * @typedef {object} Section
 * @property {string} name
 * @property {number[]} box
 * @property {number} count
 * @property {Field[]} fields
 * @property {number[]} [grid]
 * @property {number[]} [labels]
 * @property {number[][]} [boxes]
 */

/**
 * @typedef {object} Hello
 * @property {"hello"} type
 * @property {number} run
 * @property {number} layout
 * @property {string} name
 * @property {number | null} width
 * @property {number | null} height
 * @property {string | null} format
 * @property {number | null} fps
 * @property {string | null} backend
 * @property {{pixel_size: number, origin: number[], unit: string}} [calibration]
 * @property {{name: string, when: string}[]} rules
 * @property {Section[]} rois
 */

/**
 * @typedef {object} Frame
 * @property {"frame"} type
 * @property {number} seq
 * @property {number} layout
 * @property {number} mono_us
 * @property {Record<string, Record<string, Value>>} rois
 */

/**
 * @typedef {object} Status
 * @property {"status"} type
 * @property {"streaming" | "stalled" | "reconnecting"} source
 * @property {number} frames
 * @property {number} late
 * @property {number} early
 * @property {number} plugin_errors
 * @property {Record<string, number>} dropped
 * @property {Record<string, "raised" | "cleared">} rules
 * @property {Record<string, {p50: number, p99: number, p999: number, max: number}>} latency_us
 */

/** @typedef {Hello | Frame | Status | {type: "event"} | {type: "end", error?: string}} Message */
/** @typedef {Status["source"] | "connecting" | "away" | "locked"} Condition */

/**
 * @typedef {object} Edit
 * @property {string} section
 * @property {string} key
 * @property {string | null} value
 * @property {string | null} [replaces]
 * @property {string | null} [place]
 */

/**
 * @typedef {object} Config
 * @property {string[]} measures
 * @property {string[]} [channels] Those that the frames have. The first release leaves it out.
 * @property {string[]} restart_needed
 * @property {"file" | "live" | null} [reference] The first release leaves it out.
 * @property {Edit[]} edits
 * @property {{section: string, reason: string}[]} set_aside
 */

/**
 * @typedef {object} Control
 * @property {string} name
 * @property {"integer" | "float" | "boolean" | "menu" | "button" | "bitmask" | "string"} type
 * @property {number | null} value
 * @property {number} default
 * @property {number} min
 * @property {number} max
 * @property {number} step
 * @property {boolean} read_only
 * @property {boolean} inactive
 * @property {{value: number, name: string}[]} [menu]
 */

/**
 * `numbers` are those of the section's key. A `box` stands for a mask or labels, reads like a rect,
 * and cannot be changed.
 * @typedef {{kind: "rect" | "ellipse" | "ring" | "polygon" | "box", numbers: number[]}} Shape
 */

/**
 * @typedef {object} Recording
 * @property {string} name
 * @property {"starting" | "recording" | "stopping" | "stopped"} state
 * @property {string | null} path
 * @property {string | null} error
 * @property {string | null} warning
 * @property {number} frames
 * @property {number} lost
 * @property {number} bytes
 * @property {number} free_bytes
 * @property {number | null} seconds_left
 */

export {};
