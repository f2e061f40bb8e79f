"""A handmade stream whose fields no client knows by name, with every dtype and rank."""

import base64
import json
import math

import numpy as np
from protocol import HEADER, RECORD

DTYPES = {"i8": "<i8", "f8": "<f8", "f4": "<f4", "u1": "|u1", "u2": "<u2"}
SHAPES = [(), (1,), (2, 3), (2, 1, 3), (2, 3, 1, 2)]
LONG_NAME = "a_field_with_a_name_of_forty_bytes_in_it"
MARKUP_UNIT = "<b>µW</b>\033[2J\u202e"
LONG_STAGE = f"plugin_{LONG_NAME}"

# Name: dtype, axes and unit.
FIELDS = {
    f"{word}_{len(shape)}": (dtype, shape, None)
    for word, dtype in DTYPES.items()
    for shape in SHAPES
}
FIELDS |= {
    LONG_NAME: ("<f8", (), "m/s"),
    "功率": ("<f8", (), MARKUP_UNIT),
    "pixels": ("<f8", (), None),  # With a shape, a name means nothing.
    "colours": ("|u1", (3, 4), None),
    "strip": ("|u1", ("width", 4), None),
    "tile": ("<u2", ("height", "width"), "counts"),
    "pairs": ("<f8", (2, "height"), "nm"),
}
BOXES = {"one": [0, 0, 5, 2], "cells.1": [0, 4, 3, 2], "cells.2": [8, 4, 2, 4]}
SECTIONS = {"one": ["one"], "cells": ["cells.1", "cells.2"]}


def shape_of(roi, name):
    sides = dict(zip(("width", "height"), BOXES[roi][2:], strict=True))
    return tuple(sides.get(axis, axis) for axis in FIELDS[name][1])


def value_of(roi, name):
    dtype, shape = FIELDS[name][0], shape_of(roi, name)
    first = list(FIELDS).index(name) + 40 * list(BOXES).index(roi)
    first += {"<u2": 1000, "<f8": 0.5, "<f4": 0.25}.get(dtype, 0)
    return (first + 7 * np.arange(math.prod(shape))).astype(dtype).reshape(shape)


def describe_fields(rois):
    """Returns the fields of a section, and its stride."""
    fields, offset = [], 0
    for name, (dtype, axes, unit) in FIELDS.items():
        shapes = {shape_of(roi, name) for roi in rois}
        length = max(map(math.prod, shapes))
        field = {"name": name, "dtype": dtype, "offset": offset, "length": length}
        if len(shapes) == 1:
            field["shape"] = list(shapes.pop())
        else:
            field |= {"shape": [length], "box_shape": list(axes)}
        fields.append(field | ({"unit": unit} if unit else {}))
        offset += math.ceil(length * np.dtype(dtype).itemsize / 8) * 8
    return fields, offset


def hello():
    sections, offset = [], RECORD.size
    for name, rois in SECTIONS.items():
        fields, stride = describe_fields(rois)
        section = {"name": name, "box": BOXES.get(name, [0, 4, 10, 4]), "count": len(rois)}
        if len(rois) > 1:
            section |= {"labels": [1, 2], "boxes": [BOXES[roi] for roi in rois]}
        sections.append(section | {"offset": offset, "stride": stride, "fields": fields})
        offset += stride * len(rois)
    fixed = {"type": "hello", "run": 7, "version": 1, "layout": 1, "every": 1}
    return fixed | {"record_bytes": offset, "rois": sections}


def json_value(value):
    if value.ndim == 0:
        return value.item()
    if value.dtype.kind == "u":
        return base64.b64encode(value.tobytes()).decode()
    return value.ravel().tolist()


def frame():
    rois = {roi: {name: json_value(value_of(roi, name)) for name in FIELDS} for roi in BOXES}
    stamp = {"seq": 0, "layout": 1, "time_us": 5, "mono_us": 6}
    return {"type": "frame", "run": 7, **stamp, "rois": rois}


def status():
    figures = {"p50": 1, "p99": 20, "p999": 300, "max": 4000}
    stages = dict.fromkeys(("compute", "plugin_光", LONG_STAGE, "total"), figures)
    counts = {"frames": 1, "late": 0, "early": 0, "dropped": {}, "rules": {}}
    return {"type": "status", "run": 7, "source": "streaming", **counts, "latency_us": stages}


def record():
    layout = hello()
    data = bytearray(layout["record_bytes"])
    RECORD.pack_into(data, 0, 0, 5, 6, 1, 0)
    for section in layout["rois"]:
        for index, roi in enumerate(SECTIONS[section["name"]]):
            for field in section["fields"]:
                start = section["offset"] + index * section["stride"] + field["offset"]
                value = value_of(roi, field["name"]).tobytes()
                data[start : start + len(value)] = value
    return bytes(data)


def encoded(encoding):
    """The hello, one frame and a status."""
    texts = [json.dumps(message).encode() for message in (hello(), frame(), status())]
    if encoding == "json":
        return b"".join(text + b"\n" for text in texts)
    payloads = [(1, texts[0]), (2, record()), (1, texts[2])]
    return b"".join(HEADER.pack(b"ROIC", 1, kind, 0, len(own), 7) + own for kind, own in payloads)
