"""Turns packets into frames and messages, and keeps frames and gaps in order and complete."""

import collections
import time
from typing import Deque, Optional, Tuple, Union

from ._errors import ProtocolError
from ._frame import Frame
from ._framing import KIND_JSON, KIND_RECORD, Packet
from ._json_frame import RecordMaker
from ._layout import STAMP, Layout
from ._ledger import Ledger
from ._message import MOST_I64, MOST_U32, Message, integer, parse, text
from ._source import Source

# Three times the period of a hello over UDP.
SILENCE_S = 3


class Decoder:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.ready: Deque[Union[Frame, Message]] = collections.deque()
        self.layout: Optional[Layout] = None
        self.record_maker: Optional[RecordMaker] = None
        self.ledger = Ledger(None, None)
        self.has_frames = False  # An output may leave them out, and then none is missing.
        self.former_runs: Deque[int] = collections.deque(maxlen=16)
        self.recent_events: Deque[Message] = collections.deque(maxlen=64)
        self.heard_at = 0.0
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
        else:
            if message.type == "end" and "frames" in message:
                # There were at least as many sequence numbers as measured frames.
                self.add_loss(self.ledger.missing_before(integer(message, "frames", 0, MOST_I64)))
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
        if self.layout and run == self.layout.run:
            self.heard_at = time.monotonic()
            return number < self.layout.number or hello == self.layout.hello
        if run in self.former_runs and time.monotonic() < self.heard_at + SILENCE_S:
            self.source.warn("ignored: a second daemon sends here; give each a port of its own")
            return True
        return False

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
        self.heard_at = time.monotonic()
        self.ready.append(hello)

    def add_frame(self, layout: Layout, record: bytes) -> None:
        if len(record) != layout.record_bytes:
            raise ProtocolError(f"a frame has {len(record)} bytes, not {layout.record_bytes}")
        frame = Frame(layout, record)
        if frame.seq > MOST_I64:
            raise ProtocolError("a frame's seq is out of range")
        if self.source.is_ordered or not self.ledger.is_past(frame.seq):
            self.has_frames = True
            self.add_loss(self.ledger.enter(frame.seq, 1))
            self.ready.append(frame)

    def add_gap(self, gap: Message) -> None:
        seq, count = integer(gap, "seq", 0, MOST_I64), integer(gap, "count", 1, MOST_I64)
        text(gap, "cause")
        if self.source.is_ordered or not self.ledger.is_past(seq):
            self.add_loss(self.ledger.enter(seq, count))
            self.ready.append(gap)

    def add_loss(self, missing: Optional[Tuple[int, int]]) -> None:
        was_interrupted = self.connections != self.source.connections
        self.connections = self.source.connections
        if missing and self.layout and self.has_frames:
            (seq, count), run = missing, self.layout.run
            cause = "disconnected" if was_interrupted else "unknown"
            cause = cause if self.source.is_ordered else "network"
            self.ready.append(Message(type="gap", run=run, seq=seq, count=count, cause=cause))

    def add_event(self, event: Message) -> None:
        integer(event, "seq", 0, MOST_I64)
        text(event, "rule")
        text(event, "state")
        if not self.source.is_ordered:  # A datagram of JSON has no number to tell its double by.
            if event in self.recent_events:
                return
            self.recent_events.append(Message(event))
        self.ready.append(event)
