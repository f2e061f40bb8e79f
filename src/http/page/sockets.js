/* A worker that reads the page's WebSockets. A browser gives a thread only so many bytes in each
 * turn, so a page that is slow to draw would fall behind. From here it takes all that has come. */

/** A page that leaves this much unread loses the stream, and opens another. */
const MOST_BYTES = 32 * 2 ** 20;

/* The port says "open", then answers each "read" with an ArrayBuffer, or with "end". */
self.onmessage = ({ data: { url, protocols }, ports: [port] }) => {
  const socket = new WebSocket(url, protocols);
  /** @type {Uint8Array[]} */
  let pieces = [];
  let [size, isAsked] = [0, false];

  function answer() {
    if (size === 0 && socket.readyState === WebSocket.CLOSED) port.postMessage("end");
    if (size === 0 || !isAsked) return;
    const bytes = new Uint8Array(size);
    let filled = 0;
    for (const piece of pieces) {
      bytes.set(piece, filled);
      filled += piece.length;
    }
    [pieces, size, isAsked] = [[], 0, false];
    port.postMessage(bytes.buffer, [bytes.buffer]);
  }

  socket.binaryType = "arraybuffer";
  socket.onopen = () => port.postMessage("open");
  socket.onclose = answer;
  socket.onmessage = ({ data }) => {
    pieces.push(new Uint8Array(data));
    size += data.byteLength;
    if (size > MOST_BYTES) socket.close();
    answer();
  };
  port.onmessage = ({ data }) => {
    isAsked = data === "read";
    if (isAsked) return answer();
    socket.close();
    port.close();
  };
};
