"""The golden run in parts, from which tests make damaged streams, and peers that send them."""

import contextlib
import json
import socket
import threading

import roicast
from harness import PATIENCE_S, ROOT, free_port
from protocol import HEADER, PIECE

GOLDEN = ROOT / "test/golden/v1"
MEASURED = [0, 1, 2, 5, 6, 7]


def split(data):
    """The messages of either encoding, each as its bytes."""
    if data.startswith(b"{"):
        return data.splitlines(keepends=True)
    messages = []
    while data:
        size = HEADER.size + HEADER.unpack_from(data)[4]
        messages.append(data[:size])
        data = data[size:]
    return messages


def binary(payload, kind=1, run=7):
    payload = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    return HEADER.pack(b"ROIC", 1, kind, 0, len(payload), run) + payload


def line(members):
    return json.dumps(members, separators=(",", ":")).encode() + b"\n"


def pieces(message, number, size=100, run=7):
    slices = [message[start : start + size] for start in range(0, len(message), size)]
    return [PIECE.pack(b"ROIP", run, number, i, len(slices)) + own for i, own in enumerate(slices)]


def hello(**members):
    """Of one ROI, a, with one field, x."""
    field = {"name": "x", "dtype": "<f8", "offset": 0, "length": 1}
    section = {"name": "a", "box": [0, 0, 4, 4], "count": 1, "offset": 32, "stride": 8}
    fixed = {"type": "hello", "run": 7, "version": 1, "layout": 1, "every": 1, "record_bytes": 40}
    return fixed | {"rois": [section | {"fields": [field]}]} | members


def frame(seq, **members):
    stamp = {"seq": seq, "layout": 1, "time_us": 5, "mono_us": 6}
    return {"type": "frame", "run": 7, **stamp, "rois": {"a": {"x": seq / 2}}} | members


def end(frames=0, **members):
    return {"type": "end", "run": 7, "frames": frames} | members


def outline(messages):
    """Each frame as its seq, and each gap as a tuple."""
    return [
        own.seq if own.type == "frame" else (own["seq"], own["count"], own["cause"])
        for own in messages
        if own.type in ("frame", "gap")
    ]


@contextlib.contextmanager
def tcp_peer(data, chunk=1 << 20, **options):
    """A stream from a server that sends `data` and closes."""

    def serve():
        with listener.accept()[0] as connection, contextlib.suppress(ConnectionError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for start in range(0, len(data), chunk):
                connection.sendall(data[start : start + chunk])

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE_S)
        server = threading.Thread(target=serve)
        server.start()
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        with roicast.connect(address, timeout=PATIENCE_S, **options) as stream:
            yield stream
        server.join()


def udp_peer(datagrams, **options):
    """A stream to which these have been sent."""
    port = free_port()
    stream = roicast.connect(f"udp://127.0.0.1:{port}", **{"timeout": PATIENCE_S, **options})
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for datagram in datagrams:
            sender.sendto(datagram, ("127.0.0.1", port))
    return stream
