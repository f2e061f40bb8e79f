"""Judges a stream of any length as it comes, and keeps only its totals."""

import collections

from job import LIMIT, brightest, check_fields
from protocol import RECORD, Decoder

BEFORE_THE_OUTPUTS = ("camera", "ring_full")


class RememberingDecoder(Decoder):
    """Takes a record apart only the first time that it comes in a layout."""

    def __init__(self, encoding):
        super().__init__(encoding)
        self.layout, self.known = None, {}

    def frame(self, record, run):
        seq, _, mono_us, layout, _ = RECORD.unpack_from(record)
        if layout != self.layout:
            self.layout, self.known = layout, {}
        body = record[RECORD.size :]
        if body not in self.known:
            self.known[body] = super().frame(record, run)
        return self.known[body] | {"run": run, "seq": seq, "mono_us": mono_us}


class Audit:
    """Of a stream that may miss messages: each that comes is right, in order, and comes once.

    `layouts` has the variant of each ROI, by the layout's number. `only` is the output's `rois`."""

    def __init__(self, layouts, only=None):
        self.layouts, self.only = layouts, only
        self.counts = collections.Counter()
        self.next_seq, self.run, self.end = None, None, None
        self.last_frame = None

    def take_all(self, messages):
        for message in messages:
            try:
                self.take(message)
            except AssertionError as failure:
                raise AssertionError(f"{failure}\nin {message}") from failure

    def take(self, message):
        assert not self.end, "a message after the end"
        assert self.run in (None, message["run"]), "another run"
        self.run, kind = message["run"], message["type"]
        self.counts[kind] += 1
        if kind == "frame":
            self.take_frame(message)
        elif kind == "gap":
            self.take_gap(message)
        elif kind == "event":
            self.take_event(message)
        elif kind == "end":
            assert "error" not in message, "a failed run"
            self.end = message

    def advance(self, seq, count):
        assert count > 0 and seq >= (self.next_seq or 0), "a seq comes twice"
        self.counts["unseen"] += 0 if self.next_seq is None else seq - self.next_seq
        self.next_seq = seq + count

    def has_previous(self, frame):
        """Whether the frame before was measured in this layout. Unseen, it may be either."""
        if self.last_frame and self.last_frame["seq"] == frame["seq"] - 1:
            return self.last_frame["layout"] == frame["layout"]
        return frame["rois"]["beam"].get("changed") is not None

    def take_frame(self, frame):
        self.advance(frame["seq"], 1)
        if self.last_frame:
            assert frame["layout"] >= self.last_frame["layout"], "an old layout"
            assert frame["mono_us"] > self.last_frame["mono_us"], "time runs backwards"
        variants = self.layouts[frame["layout"]]
        assert list(frame["rois"]) == list(self.only or variants), "other ROIs than the layout's"
        has_previous = self.has_previous(frame)
        for name, fields in frame["rois"].items():
            check_fields(fields, name, variants[name], frame["seq"], has_previous)
        self.last_frame = frame

    def take_gap(self, gap):
        self.advance(gap["seq"], gap["count"])
        self.counts[gap["cause"]] += gap["count"]

    def take_event(self, event):
        is_hot = brightest(event["seq"], 0) > LIMIT
        assert event["state"] == ("raised" if is_hot else "cleared"), "a false event"


class WholeAudit(Audit):
    """Of a TCP client or a file, which is also told of every seq, layout and event."""

    def __init__(self, layouts, first_seq=None):
        super().__init__(layouts)
        self.next_seq = first_seq
        self.layout, self.is_raised, self.is_event_due = None, None, False
        self.unmeasured_seq = None

    def take(self, message):
        kind = message["type"]
        assert self.layout or kind == "hello", "no hello comes first"
        assert kind == "event" or not self.is_event_due, "an event is missing"
        if kind == "hello":
            assert self.layout in (None, message["layout"], message["layout"] - 1), "a lost hello"
            self.layout = message["layout"]
        super().take(message)

    def advance(self, seq, count):
        assert self.next_seq is None or seq <= self.next_seq, "a seq is missing"
        super().advance(seq, count)

    def has_previous(self, frame):
        return self.unmeasured_seq != frame["seq"] - 1 and super().has_previous(frame)

    def take_frame(self, frame):
        assert frame["layout"] == self.layout, "a frame is not behind its hello"
        super().take_frame(frame)
        is_hot = frame["rois"]["beam"]["max"] > LIMIT
        self.is_event_due = self.is_raised == (not is_hot)

    def take_gap(self, gap):
        super().take_gap(gap)
        if gap["cause"] in BEFORE_THE_OUTPUTS:
            self.unmeasured_seq = self.next_seq - 1

    def take_event(self, event):
        super().take_event(event)
        assert self.is_raised != (event["state"] == "raised"), "an event comes twice"
        self.is_raised, self.is_event_due = event["state"] == "raised", False
