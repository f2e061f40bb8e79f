"""Turns packets into frames and messages, and keeps frames and gaps in order and complete."""

import collections
from typing import Deque, Optional, Union

from ._errors import ProtocolError
from ._frame import Frame
from ._framing import KIND_JSON, KIND_RECORD, Packet
from ._json_frame import RecordMaker
from ._layout import STAMP, Layout
from ._ledger import Ledger
from ._message import MOST_I64, MOST_U32, Message, integer, parse, text
from ._source import Source

# UDP repeats a hello each second. One that was passed over this often, with no sign of life from
# the one in force, takes its place.
MOST_RIVALS_IN_A_ROW = 4


class Decoder:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.ready: Deque[Union[Frame, Message]] = collections.deque()
        self.layout: Optional[Layout] = None
        self.record_maker: Optional[RecordMaker] = None
        self.ledger = Ledger(None, None)
        self.has_frames = False  # An output may leave them out, and then none is missing.
        self.former_runs: Deque[int] = collections.deque(maxlen=64)
        self.news: Deque[Message] = collections.deque(maxlen=64)  # Events and ends.
        self.rival_count = 0
        self.connections = 0  # The source's, when a frame or gap last came.

    def feed(self, packet: Packet) -> None:
        kind, run, payload = packet
        if kind == KIND_RECORD:
            if len(payload) < STAMP.size:
                raise ProtocolError("a frame record is shorter than its header")
            layout = self.layout_for(run, STAMP.unpack_from(payload)[3])
            if layout:
                self.add_frame(layout, payload)
        elif kind == KIND_JSON and payload:
            self.add_text(parse(payload))

    def add_text(self, message: Message) -> None:
        if message.type == "hello":
            self.add_hello(message)
        elif message.type == "frame":
            layout = self.layout_for(message.get("run"), message.get("layout"))
            if layout:
                self.record_maker = self.record_maker or RecordMaker(layout)
                self.add_frame(layout, self.record_maker.make(message))
        elif not self.layout or message.get("run", self.layout.run) != self.layout.run:
            self.pass_over(f"a {message.type[:20]!r} message")
        elif message.type == "gap":
            self.add_gap(message)
        elif message.type == "event":
            self.add_event(message)
        elif message.type == "end":
            self.add_end(message)
        else:
            self.ready.append(message)

    def pass_over(self, what: str) -> None:
        """Over UDP its hello may be lost or yet to come."""
        if self.source.is_ordered:
            raise ProtocolError(f"{what} comes without the hello that it belongs to")

    def layout_for(self, run: object, number: object) -> Optional[Layout]:
        if self.layout and self.layout.run == run and self.layout.number == number:
            return self.layout
        self.pass_over("a frame")
        return None

    def is_stale(self, hello: Message) -> bool:
        """Over UDP: repeated, overtaken, or from a second daemon that sends to this address."""
        run, number = integer(hello, "run", 0, MOST_U32), integer(hello, "layout", 0, MOST_U32)
        if not self.layout:
            return False
        is_same_run = run == self.layout.run
        is_former = number < self.layout.number if is_same_run else run in self.former_runs
        if not is_former or self.rival_count == MOST_RIVALS_IN_A_ROW:
            self.rival_count = 0
            return hello == self.layout.hello
        self.rival_count += 1
        if not is_same_run:
            self.source.warn("ignored: a second daemon sends here; give each a port of its own")
        return True

    def add_hello(self, hello: Message) -> None:
        try:
            if not self.source.is_ordered and self.is_stale(hello):
                return
            is_repeated = self.layout is not None and hello == self.layout.hello
            layout = self.layout if self.layout and is_repeated else Layout(hello)
        except ProtocolError as error:
            raise ProtocolError(f"a hello is refused: {error}") from None

        if not self.layout or layout.run != self.layout.run:
            self.former_runs.append(layout.run)
            self.has_frames = self.has_frames and self.source.is_live
            # Who was listening before a restart has missed all of the new run that does not come.
            self.ledger = Ledger(layout.every, 0 if self.has_frames else None)
        if not is_repeated:
            self.layout, self.record_maker = layout, None
        self.ready.append(hello)

    def add_frame(self, layout: Layout, record: bytes) -> None:
        if len(record) != layout.record_bytes:
            raise ProtocolError(f"a frame has {len(record)} bytes, not {layout.record_bytes}")
        frame = Frame(layout, record)
        if frame.seq > MOST_I64:
            raise ProtocolError("a frame's seq is out of range")
        self.account(frame, frame.seq, 1)

    def add_gap(self, gap: Message) -> None:
        seq, count = integer(gap, "seq", 0, MOST_I64), integer(gap, "count", 1, MOST_I64)
        text(gap, "cause")
        self.account(gap, seq, count)

    def add_end(self, end: Message) -> None:
        # There were at least as many sequence numbers as measured frames.
        frames = integer(end, "frames", 0, MOST_I64) if "frames" in end else 0
        if self.is_doubled(end):
            return
        if self.ledger.is_past(frames):
            self.ready.append(end)
        else:
            self.account(end, frames, 0)

    def account(self, message: Union[Frame, Message], seq: int, count: int) -> None:
        """Makes it ready unless it is late, behind a gap for what is missing before it."""
        self.rival_count = 0
        if not self.source.is_ordered and self.ledger.is_late(seq):
            return
        self.has_frames = self.has_frames or message.type == "frame"
        missing = self.ledger.enter(seq, count)
        was_interrupted = self.connections != self.source.connections
        self.connections = self.source.connections
        if missing and self.layout and self.has_frames:
            (seq, count), run = missing, self.layout.run
            cause = "disconnected" if was_interrupted else "unknown"
            cause = cause if self.source.is_ordered else "network"
            self.ready.append(Message(type="gap", run=run, seq=seq, count=count, cause=cause))
        self.ready.append(message)

    def add_event(self, event: Message) -> None:
        integer(event, "seq", 0, MOST_I64)
        text(event, "rule")
        text(event, "state")
        if not self.is_doubled(event):
            self.ready.append(event)

    def is_doubled(self, message: Message) -> bool:
        """A datagram of JSON has no number, but no two events or ends of a run are alike."""
        if self.source.is_ordered:
            return False
        if message in self.news:
            return True
        self.news.append(Message(message))
        return False
