/* Reads the daemon's endless answers, and keeps them open while they are wanted. */

import { request } from "./api.js";
import { socketProtocols } from "./token.js";

const FIRST_DELAY_MS = 250;
const LONGEST_DELAY_MS = 4000;
const NEWLINE = 10;
const decoder = new TextDecoder();
/** @type {Worker | null} */
let worker = null;

/** Takes lines and counted bytes from a stream. Throws at its end. */
class Reader {
  #source;
  /** @type {Uint8Array} */
  #unread = new Uint8Array(0);

  /** @param {ReadableStream<Uint8Array>} bytes */
  constructor(bytes) {
    this.#source = bytes.getReader();
  }

  async #fill() {
    while (this.#unread.length === 0) {
      const { value } = await this.#source.read();
      if (!value) throw new Error("the stream has ended");
      this.#unread = value;
    }
  }

  /** @param {number} most */
  #take(most) {
    const taken = this.#unread.subarray(0, most);
    this.#unread = this.#unread.subarray(taken.length);
    return taken;
  }

  async line() {
    const pieces = [];
    for (let end = -1; end < 0; ) {
      await this.#fill();
      end = this.#unread.indexOf(NEWLINE);
      pieces.push(this.#take(end < 0 ? Infinity : end + 1));
    }
    // The decoder is shared, so nothing may be awaited in the middle of a line's text.
    const texts = pieces.map((piece) => decoder.decode(piece, { stream: true }));
    return texts.join("").trim();
  }

  /** One part of a multipart answer, with its headers' names in lower case. */
  async part() {
    /** @type {Map<string, string>} */
    const headers = new Map();
    for (let line = await this.line(); line || headers.size === 0; line = await this.line()) {
      const [name, value] = line.split(":");
      if (value) headers.set(name.toLowerCase(), value.trim());
    }
    const bytes = new Uint8Array(Number(headers.get("content-length")));
    for (let filled = 0; filled < bytes.length; ) {
      await this.#fill();
      const piece = this.#take(bytes.length - filled);
      bytes.set(piece, filled);
      filled += piece.length;
    }
    return { headers, bytes };
  }
}

/**
 * @param {string} path
 * @param {AbortSignal} signal
 * @returns {Promise<ReadableStream<Uint8Array> | null>} Null if it does not open.
 */
function openSocket(path, signal) {
  const url = new URL(`api/v1/${path}`, location.href).href.replace(/^http/, "ws");
  const { port1: port, port2 } = new MessageChannel();
  worker ??= new Worker("sockets.js");
  worker.postMessage({ url, protocols: socketProtocols() }, [port2]);
  return new Promise((resolve) => {
    const bytes = new ReadableStream({
      start(controller) {
        const end = () => {
          port.onmessage = null;
          port.postMessage("close");
          resolve(null);
        };
        const fail = () => {
          controller.error(new Error("the stream has ended"));
          end();
        };
        port.onmessage = ({ data }) => {
          if (data === "open") resolve(bytes);
          else if (data !== "end") controller.enqueue(new Uint8Array(data));
          else {
            controller.close();
            end();
          }
        };
        signal.addEventListener("abort", fail);
        // Its script did not load, as when the daemon has just stopped.
        worker?.addEventListener(
          "error",
          () => {
            worker = null;
            fail();
          },
          { signal },
        );
      },
      pull: () => port.postMessage("read"),
    });
  });
}

/**
 * A WebSocket leaves the browser's six connections to a host free for other tabs. It does not tell
 * why it was refused, and some proxies do not pass it on, so then a plain request follows.
 * @param {string} path Under api/v1/.
 * @param {AbortSignal} signal
 */
export async function openStream(path, signal) {
  const bytes = (await openSocket(path, signal)) ?? (await request(path, { signal })).body;
  if (!bytes) throw new Error("the answer has no body");
  return new Reader(bytes);
}

/** @typedef {{signal: AbortSignal, abort: () => void, markWorking: () => void}} Connection */

/**
 * Runs `follow` while the tab is visible and `isWanted`, and after a failure again, ever less often
 * until it marks its connection as working.
 * @param {(connection: Connection) => Promise<void>} follow
 * @param {() => boolean} isWanted
 * @param {(error: unknown) => void} onFailure
 * @returns {() => void} Starts, or starts afresh.
 */
export function keepFollowing(follow, isWanted, onFailure = () => undefined) {
  /** @type {AbortController | null} */
  let current = null;
  let timer = 0;
  let delayMs = FIRST_DELAY_MS;

  function restart() {
    clearTimeout(timer);
    current?.abort();
    current = null;
    if (document.hidden || !isWanted()) return;

    const own = new AbortController();
    current = own;
    const markWorking = () => {
      delayMs = FIRST_DELAY_MS;
    };
    follow({ signal: own.signal, abort: () => own.abort(), markWorking }).catch((error) => {
      if (current !== own) return;
      own.abort();
      timer = setTimeout(restart, delayMs);
      delayMs = Math.min(2 * delayMs, LONGEST_DELAY_MS);
      onFailure(error);
    });
  }

  document.addEventListener("visibilitychange", restart);
  return restart;
}
