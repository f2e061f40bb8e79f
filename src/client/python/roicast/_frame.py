"""One frame's measurements, as views of its record."""

import collections.abc
import struct
from typing import Any, Dict, Iterator, Mapping, Optional, Tuple

import numpy as np

from ._errors import unknown_name
from ._layout import STAMP, Array, Box, Layout, Section, Shape
from ._message import Message


def with_nan_for_null(values: Array) -> Array:
    """An integer's null is -1, which looks like a number. A masked array loses its mask easily."""
    if values.dtype.kind != "i" or values.size == 0 or values.min() >= 0:
        return values
    is_null = values == -1
    return np.where(is_null, np.nan, values) if is_null.any() else values


def is_same(first: Array, second: Array) -> bool:
    if first.shape != second.shape:
        return False
    return bool(np.all((first == second) | ((first != first) & (second != second))))


class Fields(Mapping[str, Any]):
    """Compares as a dict does, except that arrays compare as wholes and a null equals a null."""

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, collections.abc.Mapping):
            return NotImplemented
        return set(self) == set(other) and all(
            is_same(np.asarray(self[name]), np.asarray(other[name])) for name in self
        )


class Roi(Fields):
    """The fields of an ROI by name, or those of all the ROIs of a grid or a label image.

    A single number is an int or a float, or None for null. All else is an array, where null is NaN.
    """

    def __init__(self, section: Section, index: Optional[int], record: bytes) -> None:
        self._section, self._index, self._record = section, index, record

    @property
    def box(self) -> Optional[Box]:
        """x, y, width and height. A cell or label has one only if some array follows its box."""
        if self._index is None:
            return self._section.box
        return self._section.boxes[self._index] if self._section.boxes else None

    @property
    def labels(self) -> Optional[Array]:
        """Of a whole label image: its values, in the order of the arrays."""
        return self._section.labels if self._index is None else None

    @property
    def shapes(self) -> Dict[str, Shape]:
        """The shape of each field's value here. That of a single number is ()."""
        return {
            name: self._section.view(self._record, self._index, field).shape
            for name, field in self._section.fields.items()
        }

    @property
    def units(self) -> Dict[str, Optional[str]]:
        """The unit of each field, such as "px", or None."""
        return {name: field.unit for name, field in self._section.fields.items()}

    def __getitem__(self, name: str) -> Any:
        section, index = self._section, self._index
        field = section.fields.get(name)
        if field is None:
            raise unknown_name(f"field of {section.name} named", name, section.fields)
        if index is None or field.shape:
            return with_nan_for_null(section.view(self._record, index, field))
        offset = section.offset + index * section.stride + field.offset
        (value,) = struct.unpack_from(field.format, self._record, offset)
        return None if value != value or value == field.null else value

    def __iter__(self) -> Iterator[str]:
        return iter(self._section.fields)

    def __len__(self) -> int:
        return len(self._section.fields)

    def __repr__(self) -> str:
        fields = (
            f"{name}={value.dtype}{list(value.shape)}"
            if isinstance(value, np.ndarray)
            else f"{name}={value}"
            for name, value in self.items()
        )
        return f"<Roi {' '.join(fields)}>"


class Frame(Mapping[str, Roi]):
    """The ROIs of one frame by name: "beam", a whole grid "spots", or one cell "spots.3.4".

    `gaps` and `events` are those that came since the frame before. An event follows its own frame,
    so they are about earlier ones.
    """

    type = "frame"

    def __init__(self, layout: Layout, record: bytes) -> None:
        self._layout, self._record = layout, record
        stamp: Tuple[int, int, int, int] = STAMP.unpack_from(record)
        self.seq, self.time_us, self.mono_us, self.layout = stamp
        self.run = layout.run
        self.hello = layout.hello
        self.gaps: Tuple[Message, ...] = ()
        self.events: Tuple[Message, ...] = ()

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Frame) and (self.run, self.seq) != (other.run, other.seq):
            return False
        return super().__eq__(other)

    def __getitem__(self, name: str) -> Roi:
        section, index = self._layout.find(name)
        return Roi(section, index, self._record)

    def __iter__(self) -> Iterator[str]:
        return iter(self._layout.sections)

    def __len__(self) -> int:
        return len(self._layout.sections)

    def __repr__(self) -> str:
        return f"<Frame {self.seq}: {', '.join(self)}>"
