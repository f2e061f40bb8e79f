/* Requests to the daemon. A failure is an Error whose message is fit to show. */

import { askForToken, authorization, showTokenFile } from "./token.js";

const READ_TIMEOUT_MS = 8000;
const CHANGE_TIMEOUT_MS = 30000;

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
export function needsToken(error) {
  return error instanceof Refusal && error.status === 401;
}

/**
 * @param {string} path Under api/v1/.
 * @param {RequestInit} options
 */
export async function request(path, options = {}) {
  const headers = authorization();
  if (options.body) headers["Content-Type"] = "application/json";
  const response = await fetch(`api/v1/${path}`, { ...options, headers, cache: "no-store" }).catch(
    () => {
      throw new Error("The daemon does not answer.");
    },
  );
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  if (typeof body?.token_file === "string") showTokenFile(body.token_file);
  throw new Refusal(response.status, body?.error ?? `The answer was HTTP ${response.status}.`);
}

/** @param {string} path */
export async function read(path) {
  return (await request(path, { signal: AbortSignal.timeout(READ_TIMEOUT_MS) })).json();
}

/**
 * For what the user asked for: it is tried again with each token that they enter.
 * @param {() => Promise<Response>} send
 */
export async function withToken(send) {
  for (;;) {
    try {
      return await send();
    } catch (error) {
      if (!needsToken(error) || !(await askForToken())) throw error;
    }
  }
}

/**
 * A Map keeps its order, where an object would put the keys of digits first.
 * @param {object} content
 */
function jsonOf(content) {
  if (!(content instanceof Map)) return JSON.stringify(content);
  const members = [...content].map((pair) => pair.map((part) => JSON.stringify(part)).join(":"));
  return `{${members.join(",")}}`;
}

/**
 * @param {"PUT" | "POST" | "DELETE"} method
 * @param {string} path
 * @param {object} [content]
 */
export async function change(method, path, content) {
  const body = content && jsonOf(content);
  const send = () =>
    request(path, { method, body, signal: AbortSignal.timeout(CHANGE_TIMEOUT_MS) });
  return (await withToken(send)).json();
}
