/* The live picture and its contrast. */

/** @import {Connection} from "./streams.js" */
import { Refusal } from "./api.js";
import { byId, contextOf, find, setPressed, setText } from "./dom.js";
import { announce, on, state } from "./state.js";
import { keepFollowing, openStream } from "./streams.js";
import { frameSize, toStage, view } from "./view.js";

const PREVIEW_HZ = 10;
const canvas = find("frame", HTMLCanvasElement);
const low = find("low", HTMLInputElement);
const high = find("high", HTMLInputElement);
const message = byId("picture-message");
const automatic = byId("auto-contrast");

/** The query for a fixed range, or nothing. */
let range = "";
let refusal = "";

function place() {
  const { width, height } = frameSize();
  // The daemon shrinks a large frame by a whole factor, which need not divide its sides.
  const factor = Math.round(Math.max(width, height) / Math.max(canvas.width, canvas.height));
  const scale = view.scale * Math.max(factor, 1);
  const corner = toStage({ x: -0.5, y: -0.5 });
  canvas.style.transform = `translate(${corner.x}px, ${corner.y}px) scale(${scale})`;
  canvas.classList.toggle("magnified", scale >= 2);
}

/**
 * @param {ImageBitmap} bitmap
 * @param {number} seq
 */
function show(bitmap, seq) {
  if (canvas.hidden || canvas.width !== bitmap.width || canvas.height !== bitmap.height) {
    Object.assign(canvas, { width: bitmap.width, height: bitmap.height, hidden: false });
    place();
  }
  contextOf(canvas).drawImage(bitmap, 0, 0);
  bitmap.close();
  state.pictureSeq = seq;
  announce("picture");
}

/** @param {Connection} connection */
async function follow({ signal, markWorking }) {
  const reader = await openStream(`preview?hz=${PREVIEW_HZ}${range}`, signal);
  if (message.textContent === refusal) setText(message, "");
  let isDecoding = false;
  for (;;) {
    const { headers, bytes } = await reader.part();
    markWorking();
    if (!range && document.activeElement !== low && document.activeElement !== high) {
      [low.value, high.value] = (headers.get("x-range") ?? " ").split(" ");
    }
    // A slow browser skips pictures, rather than fall behind.
    if (isDecoding) continue;
    isDecoding = true;
    void createImageBitmap(new Blob([bytes], { type: "image/jpeg" }))
      .then((bitmap) => show(bitmap, Number(headers.get("x-seq"))))
      .finally(() => {
        isDecoding = false;
      });
  }
}

/** @param {unknown} error */
function showRefusal(error) {
  if (!(error instanceof Refusal)) return;
  refusal = `No picture: ${error.message}`;
  setText(message, refusal);
}

const reopen = keepFollowing(follow, () => state.condition === "streaming", showRefusal);

/** @param {boolean} isFixed */
function setRange(isFixed) {
  high.setCustomValidity(
    low.valueAsNumber >= high.valueAsNumber ? "White must be above black." : "",
  );
  if (isFixed && !find("contrast", HTMLFormElement).checkValidity()) {
    if (low.validity.valid) high.reportValidity();
    else low.reportValidity();
    return;
  }
  range = isFixed ? `&low=${low.valueAsNumber}&high=${high.valueAsNumber}` : "";
  setPressed(automatic, !isFixed);
  reopen();
}

export function startPicture() {
  on(["condition"], reopen);
  on(["view"], place);
  on(["run"], () => {
    canvas.hidden = true;
  });
  byId("contrast").onchange = () => setRange(true);
  automatic.onclick = () => setRange(!range);
}
