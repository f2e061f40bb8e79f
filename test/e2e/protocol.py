"""Decodes what the daemon sends, from docs/reference/protocol.md alone."""

import base64
import json
import math
import struct

import numpy as np

HEADER = struct.Struct("<4sBBHII")
RECORD = struct.Struct("<QqqII")
PIECE = struct.Struct("<4sIIHH")


def parse_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text.decode(), parse_constant=refuse)


def roi_names(section):
    name = section["name"]
    if "grid" in section:
        columns, rows = section["grid"]
        return [f"{name}.{row}.{column}" for row in range(rows) for column in range(columns)]
    return [f"{name}.{label}" for label in section["labels"]] if "labels" in section else [name]


def field_value(record, section, index, field):
    offset = section["offset"] + index * section["stride"] + field["offset"]
    dtype = np.dtype(field["dtype"])
    assert offset % dtype.itemsize == 0
    values = np.frombuffer(record, dtype, field["length"], offset)
    if dtype.kind == "u":
        return base64.b64encode(values.tobytes()).decode()
    is_null = math.isnan if dtype.kind == "f" else (-1).__eq__
    values = [None if is_null(value) else value for value in values.tolist()]
    is_array = field.get("shape", field["name"].startswith(("profile", "ridge", "histogram")))
    return values if is_array else values[0]


class Decoder:
    """Turns a byte stream into messages. A binary frame comes out like a JSON one."""

    def __init__(self, encoding="json"):
        self.encoding = encoding
        self.pending = bytearray()
        self.hello = None

    def feed(self, data):
        self.pending += data
        messages = []
        while message := self.take_json() if self.encoding == "json" else self.take_binary():
            self.hello = message if message["type"] == "hello" else self.hello
            messages.append(message)
        return messages

    def take_json(self):
        end = self.pending.find(b"\n")
        if end < 0:
            return None
        message = parse_json(self.pending[:end])
        del self.pending[: end + 1]
        return message

    def take_binary(self):
        if len(self.pending) < HEADER.size:
            return None
        magic, version, kind, zero, length, run = HEADER.unpack_from(self.pending)
        assert (magic, version, zero) == (b"ROIC", 1, 0) and kind in (1, 2)
        if len(self.pending) < HEADER.size + length:
            return None
        payload = bytes(self.pending[HEADER.size : HEADER.size + length])
        del self.pending[: HEADER.size + length]
        message = parse_json(payload) if kind == 1 else self.frame(payload, run)
        assert message["run"] == run and (kind == 2) == (message["type"] == "frame")
        return message

    def frame(self, record, run):
        seq, time_us, mono_us, layout, zero = RECORD.unpack_from(record)
        assert (len(record), layout, zero) == (self.hello["record_bytes"], self.hello["layout"], 0)
        rois = {
            name: {
                field["name"]: field_value(record, section, i, field) for field in section["fields"]
            }
            for section in self.hello["rois"]
            for i, name in enumerate(roi_names(section))
        }
        stamp = {"seq": seq, "layout": layout, "time_us": time_us, "mono_us": mono_us}
        return {"type": "frame", "run": run, **stamp, "rois": rois, "bytes": record[RECORD.size :]}


def decode(data, encoding="json"):
    decoder = Decoder(encoding)
    messages = decoder.feed(data)
    assert not decoder.pending, "the last message is cut"
    return messages


def of_type(messages, kind):
    return [message for message in messages if message["type"] == kind]


def assert_accounted(messages, first=0, end=None):
    """Frames and gaps cover every seq once and in order. Returns the seq after the last."""
    assert messages[0]["type"] == "hello"
    seq = first
    for message in messages:
        if message["type"] in ("frame", "gap"):
            assert seq in (None, message["seq"]), f"expected seq {seq}: {message}"
            assert message.get("count", 1) > 0
            seq = message["seq"] + message.get("count", 1)
    assert end in (None, seq)
    return seq
