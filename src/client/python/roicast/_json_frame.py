"""Turns a JSON frame into the record that its hello describes, so that all else knows one form."""

import base64
import struct
from typing import Any

from ._errors import ProtocolError
from ._layout import STAMP, Field, Layout
from ._message import MOST_I64, MOST_U32, Message, integer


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
