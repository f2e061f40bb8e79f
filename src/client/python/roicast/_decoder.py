"""Turns packets into frames and messages, and adds a gap wherever frames are missing."""

import base64
import collections
import math
import struct
from typing import Any, Deque, Optional, Tuple, Union

import numpy as np

from ._errors import ProtocolError
from ._frame import Frame
from ._framing import KIND_JSON, KIND_RECORD, Packet
from ._layout import LAYOUT_OFFSET, STAMP, Array, Field, Layout, count_leading
from ._message import MOST_I64, MOST_U32, Message, integer, parse, text
from ._source import Source

# Otherwise one datagram with a damaged number would make all that follow it late.
MOST_LATE_IN_A_ROW = 256


class SeqTracker:
    """Follows `seq` through one run, to find the frames that neither came nor were in a gap."""

    def __init__(self, every: Optional[int], start: Optional[int]) -> None:
        """Without `start`, tracking starts at the first frame or gap."""
        self.knows_every = every is not None
        self.step = every or 0
        self.end = start
        self.late_count = 0

    def is_past(self, seq: int) -> bool:
        return self.end is not None and seq < self.end

    def is_late(self, seq: int) -> bool:
        """Whether to drop a datagram, as given already or reported as lost."""
        self.late_count = self.late_count + 1 if self.is_past(seq) else 0
        return 0 < self.late_count <= MOST_LATE_IN_A_ROW

    def missing_before(self, seq: int) -> Optional[Tuple[int, int]]:
        """The `seq` and `count` of a gap, from the first missing multiple to the last."""
        if self.end is None or self.step == 0:
            return None
        first, last = -(-self.end // self.step) * self.step, (seq - 1) // self.step * self.step
        return (first, last + 1 - first) if first <= last else None

    def advance(self, seq: int, count: int) -> Optional[Tuple[int, int]]:
        """Returns what is missing before these."""
        if count > 0 and not self.knows_every:
            # An older daemon does not tell. Multiples of this are sent for sure, so it may
            # overlook a loss among the first frames, but makes none up.
            self.step = math.gcd(self.step, seq)
        missing = self.missing_before(seq)
        self.end, self.late_count = seq + count, 0
        return missing


def array_bytes(field: Field, value: Any) -> bytes:
    if field.null is None and isinstance(value, str):
        data = base64.b64decode(value, validate=True)
    else:
        numbers = [field.null if number is None else number for number in value]
        data = struct.pack(f"<{len(numbers)}{field.code}", *numbers)
    filler = struct.pack(field.format, field.null or 0)
    missing, rest = divmod(field.length * len(filler) - len(data), len(filler))
    if missing < 0 or rest:
        raise ValueError("not the length of the field")
    return data + filler * missing


def put_field(record: bytearray, offset: int, field: Field, value: Any) -> None:
    if field.shape or isinstance(value, (list, str)):
        data = array_bytes(field, value)
        record[offset : offset + len(data)] = data
    else:
        struct.pack_into(field.format, record, offset, field.null if value is None else value)


class RecordMaker:
    """Turns a JSON frame into the record that the binary encoding would have sent."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.rois = [
            (name, section.offset + index * section.stride, section)
            for section in layout.sections.values()
            if section.fields
            for index, name in enumerate(section.roi_names())
        ]

    def make(self, frame: Message) -> bytes:
        record = bytearray(max(self.layout.record_bytes, STAMP.size))
        seq, layout = integer(frame, "seq", 0, MOST_I64), integer(frame, "layout", 0, MOST_U32)
        times = (integer(frame, key, -MOST_I64, MOST_I64) for key in ("time_us", "mono_us"))
        STAMP.pack_into(record, 0, seq, *times, layout)
        for roi_name, start, section in self.rois:
            try:
                # roicastctl dump may have chosen a part of a grid or label image. The rest is null.
                is_left_out = section.shape and roi_name not in frame["rois"]
                for name, field in section.fields.items():
                    value = [] if is_left_out else frame["rois"][roi_name][name]
                    put_field(record, start + field.offset, field, value)
            except (LookupError, TypeError, ValueError, OverflowError, struct.error):
                raise ProtocolError(
                    f"a frame's {roi_name[:60]!r} is not as its hello says"
                ) from None
        return bytes(record)


# UDP repeats hello each second. A stale hello is accepted after it was ignored this many times with
# no message of the current run in between.
MOST_STALE_HELLOS_IN_A_ROW = 4

# Where seq has holes this close together, single messages are faster than `take_records`.
PEEK_PAUSE = 16


class Decoder:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.ready: Deque[Union[Frame, Message]] = collections.deque()
        self.layout: Optional[Layout] = None
        self.record_maker: Optional[RecordMaker] = None
        self.tracker = SeqTracker(None, None)
        self.has_frames = False  # An output may leave them out, and then none is missing.
        self.former_runs: Deque[int] = collections.deque(maxlen=64)
        self.recent_events: Deque[Message] = collections.deque(maxlen=64)  # Events and ends.
        self.stale_count = 0
        self.peek_pause = 0
        self.connections = 0  # The source's, when a frame or gap last came.

    def add_packet(self, packet: Packet) -> None:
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
        if not is_former or self.stale_count == MOST_STALE_HELLOS_IN_A_ROW:
            self.stale_count = 0
            return hello == self.layout.hello
        self.stale_count += 1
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
            # A client that had frames before a restart expects the new run from seq 0.
            self.tracker = SeqTracker(layout.every, 0 if self.has_frames else None)
        if not is_repeated:
            self.layout, self.record_maker = layout, None
        self.ready.append(hello)

    def add_frame(self, layout: Layout, record: bytes) -> None:
        if len(record) != layout.record_bytes:
            raise ProtocolError(f"a frame has {len(record)} bytes, not {layout.record_bytes}")
        frame = Frame(layout, record)
        if frame.seq > MOST_I64:
            raise ProtocolError("a frame's seq is out of range")
        self.track_seq(frame, frame.seq, 1)

    def take_records(self, most: int) -> bytes:
        """The next frames of `layout`, as far as they follow without a loss, if the source has many
        at hand. Whatever is unusual is left to `add_packet`."""
        layout, tracker = self.layout, self.tracker
        if self.ready or not self.has_frames or not layout or not tracker.end:
            return b""
        if not 0 < tracker.step <= MOST_U32 or tracker.end > MOST_I64 // 2:
            return b""
        if self.peek_pause > 0:
            self.peek_pause -= 1
            return b""
        records = self.source.peek_records(layout.run, layout.record_bytes, most)
        if not records:
            return b""

        count, strides = len(records) // layout.record_bytes, (layout.record_bytes,)
        seqs: Array = np.ndarray((count,), "<i8", records, 0, strides)
        numbers: Array = np.ndarray((count,), "<u4", records, LAYOUT_OFFSET, strides)
        due = (np.arange(count, dtype=np.int64) - -tracker.end // tracker.step) * tracker.step
        count = count_leading((seqs == due) & (numbers == layout.number))
        if count < min(len(seqs), PEEK_PAUSE):
            self.peek_pause = PEEK_PAUSE
        if count > 0:
            tracker.end = int(due[count - 1]) + 1
            status = self.source.skip_records(count)
            try:
                if status:
                    self.add_packet(status)
            except ProtocolError as error:
                self.source.reject(error)
        return records[: count * layout.record_bytes]

    def add_gap(self, gap: Message) -> None:
        seq, count = integer(gap, "seq", 0, MOST_I64), integer(gap, "count", 1, MOST_I64)
        text(gap, "cause")
        self.track_seq(gap, seq, count)

    def add_end(self, end: Message) -> None:
        # There were at least as many sequence numbers as measured frames.
        frames = integer(end, "frames", 0, MOST_I64) if "frames" in end else 0
        if self.is_duplicate(end):
            return
        if self.tracker.is_past(frames):
            self.ready.append(end)
        else:
            self.track_seq(end, frames, 0)

    def track_seq(self, message: Union[Frame, Message], seq: int, count: int) -> None:
        """Makes it ready unless it is late, behind a gap for what is missing before it."""
        self.stale_count = 0
        if not self.source.is_ordered and self.tracker.is_late(seq):
            return
        self.has_frames = self.has_frames or message.type == "frame"
        missing = self.tracker.advance(seq, count)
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
        if not self.is_duplicate(event):
            self.ready.append(event)

    def is_duplicate(self, message: Message) -> bool:
        """A datagram of JSON has no number, but no two events or ends of a run are alike."""
        if self.source.is_ordered:
            return False
        if message in self.recent_events:
            return True
        self.recent_events.append(Message(message))
        return False
