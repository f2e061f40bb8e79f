/* Keeps the bearer token, and asks for it. */

import { byId, find, setText } from "./dom.js";

const STORAGE_KEY = "roicast.token";
const dialog = find("token-dialog", HTMLDialogElement);
const input = find("token", HTMLInputElement);

let token = "";
/** @type {Promise<boolean> | null} */
let question = null;

/** @param {string} text */
function remember(text) {
  // fetch throws on a header that is not plain text, which would look like a daemon that is away.
  if (!/^[ -~]+$/.test(text)) return;
  token = text;
  try {
    localStorage.setItem(STORAGE_KEY, token);
  } catch {
    // Where storage is forbidden, the token lasts as long as the page.
  }
}

function takeFromAddress() {
  if (!location.hash.startsWith("#token=")) return;
  // A token in base64 has plus signs, which are not spaces here.
  remember(new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token") ?? "");
  history.replaceState(null, "", location.pathname + location.search);
}

export function startToken() {
  try {
    token = localStorage.getItem(STORAGE_KEY) ?? "";
  } catch {
    token = "";
  }
  takeFromAddress();
  addEventListener("hashchange", takeFromAddress);
}

/** @returns {Record<string, string>} */
export function authorization() {
  return token ? { Authorization: `Bearer ${token}` } : {};
}

/** A WebSocket has no headers, so the token is one of its subprotocols. */
export function socketProtocols() {
  const encoded = token.replace(/\W/g, (letter) => `%${letter.charCodeAt(0).toString(16)}`);
  return token ? ["roicast", `bearer.${encoded}`] : ["roicast"];
}

/**
 * The daemon names the file only to a browser on its own machine, or at the end of a tunnel.
 * @param {string} path
 */
export function showTokenFile(path) {
  const word = /^[\w./@-]+$/.test(path) ? path : `'${path.replaceAll("'", "'\\''")}'`;
  const isSystem = /^\/(etc|run|var\/lib)\//.test(path);
  setText(byId("token-command"), `${isSystem ? "sudo " : ""}cat ${word}`);
  byId("token-elsewhere").hidden = true;
}

/**
 * Requests that are refused together share one question.
 * @returns {Promise<boolean>} False if the user declines.
 */
export function askForToken() {
  question ??= new Promise((resolve) => {
    setText(byId("token-message"), token ? "The daemon did not accept the last token." : "");
    dialog.returnValue = "";
    dialog.onclose = () => {
      const isGiven = dialog.returnValue === "accept";
      if (isGiven) remember(input.value.trim());
      input.value = "";
      question = null;
      resolve(isGiven);
    };
    dialog.showModal();
  });
  return question;
}
