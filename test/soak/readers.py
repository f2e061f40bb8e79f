"""Those who take the daemon's results. Each function is one visit, and returns its totals."""

import collections
import contextlib
import io
import socket
import struct
import time

from api import read_part, read_pgm
from audit import Audit, RememberingDecoder, WholeAudit
from harness import PATIENCE_S
from job import FRAMES
from protocol import parse_json

# Waking for each frame would cost more than checking it.
NAP_S = 0.05


def connect(port, is_narrow=False):
    """A narrow connection holds so little that a stall of seconds reaches the daemon's backlog."""
    connection = socket.socket()
    if is_narrow:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 8192)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1024)
    connection.settimeout(PATIENCE_S)
    connection.connect(("127.0.0.1", port))
    return connection


def listen(connection, decoder, audit, seconds, nap_s=NAP_S):
    """False if the daemon has closed the connection."""
    deadline = time.monotonic() + seconds
    while data := connection.recv(1 << 20):
        audit.take_all(decoder.feed(data))
        if time.monotonic() > deadline:
            return True
        time.sleep(nap_s)
    return False


def stay_to_the_end(port, encoding, layouts):
    audit = WholeAudit(layouts)
    with connect(port) as connection:
        listen(connection, RememberingDecoder(encoding), audit, float("inf"))
    assert audit.end, "the connection was closed before the end"
    return audit.counts


def visit_tcp(ports, layouts, dice):
    encoding, stalls = dice.choice(list(ports)), dice.random() < 0.3
    decoder, audit = RememberingDecoder(encoding), WholeAudit(layouts)
    with connect(ports[encoding], stalls) as connection:
        is_open = listen(connection, decoder, audit, dice.choice([0, dice.random()]))
        if is_open and stalls:
            time.sleep(dice.uniform(1, 4))
            is_open = listen(connection, decoder, audit, dice.choice([0, 1, 1]), nap_s=0.002)
        if dice.random() < 0.5:  # Leaves with a reset.
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    return audit.counts + collections.Counter(clients=1, stalled=stalls, sent_away=not is_open)


def receive_udp(client, layouts, has_stopped):
    """The kernel may drop any datagram, so it does not wait for the `end`."""
    audit = Audit(layouts, only=["beam"])
    client.socket.setblocking(False)
    while not has_stopped():
        time.sleep(NAP_S)
        with contextlib.suppress(BlockingIOError):
            while True:
                audit.take_all([parse_json(client.socket.recv(65536))])
    return audit.counts


def scrape(api, *_):
    assert api.metrics()["frames_total"] <= api.get("status")["frames"]
    assert b"<html" in api.get("/") and "[roi beam]" in api.get("config")["text"]
    api.get("nothing", status=404)


def stream(api, layouts, dice):
    with api.open("GET", "results?hz=60") as response:
        lines = [response.readline() for _ in range(dice.randrange(1, 60))]
    Audit(layouts).take_all(map(parse_json, lines))


def snapshot(api, *_):
    picture, _ = read_pgm(api.get("snapshot"))
    assert (picture == FRAMES).all(axis=(1, 2)).any(), "a snapshot that is no frame"
    assert read_pgm(api.get("snapshot?frames=5"))[0].shape == picture.shape
    pixel = api.get("pixel?x=9&y=10")
    assert pixel["value"] == FRAMES[pixel["seq"] % len(FRAMES), 10, 9]


def preview(api, _, dice):
    with api.open("GET", "preview?hz=30") as response:
        for _ in range(dice.randrange(1, 8)):
            jpeg = read_part(response)[1]
            assert jpeg.startswith(b"\xff\xd8") and jpeg.endswith(b"\xff\xd9")


def hang_up(api, *_):
    with api.connect() as connection:
        connection.sendall(b"GET /metrics HTTP/1.1\r\nHost: loc")


def visit_http(api, layouts, dice):
    visit = dice.choice([scrape, stream, snapshot, preview, hang_up])
    visit(api, layouts, dice)
    time.sleep(0.1)
    return collections.Counter([visit.__name__])


def check_clips(folder, quota_mb):
    """The newest holds the frames that its name and header say, and all keep to the quota."""
    sizes, newest = [], None
    for path in sorted(folder.glob("*.y4m")):
        with contextlib.suppress(FileNotFoundError):  # It has made room for another.
            newest = path, path.read_bytes()
            sizes.append(len(newest[1]))
    assert newest and sum(sizes) <= quota_mb << 20, sizes

    clip = io.BytesIO(newest[1])
    first, raising = int(clip.readline().rpartition(b",")[2]), int(newest[0].stem.split("-")[-1])
    frames = []
    while clip.readline():
        frames.append(clip.read(FRAMES[0].nbytes))
    known = {frame.tobytes() for frame in FRAMES}
    assert set(frames) <= known and frames[0] == FRAMES[first % len(FRAMES)].tobytes()
    assert FRAMES[raising % len(FRAMES)].tobytes() in frames
