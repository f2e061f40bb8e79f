"""Many frames as arrays over time."""

from typing import TYPE_CHECKING, Dict, Iterable, Iterator, List, NamedTuple, Optional, Tuple

import numpy as np

from ._errors import unknown_name
from ._frame import Fields, Frame, with_nan_for_null
from ._layout import Array, Layout, Section
from ._message import Message

if TYPE_CHECKING:
    import pandas


class Stretch(NamedTuple):
    """Frames that follow each other under one layout."""

    start: int
    layout: Layout
    records: bytearray

    @property
    def length(self) -> int:
        return len(self.records) // self.layout.record_bytes

    def columns(self) -> Iterator[Tuple[str, Array]]:
        """The single numbers, in the order and with the names that CSV gives them."""
        for section in self.layout.sections.values():
            fields = [own for own in section.fields.values() if not own.shape]
            for index, roi in enumerate(section.roi_names()):
                prefix = f"'{roi}" if roi.startswith("-") else roi
                for field in fields:
                    values = section.view(self.records, index, field, self.length)
                    yield f"{prefix}.{field.name}", values


# The index of a stretch's first frame, and a field's values in it.
Part = Tuple[int, Array]


def join(parts: List[Part], frame_count: int) -> Array:
    """A copy, with NaN for null and where no part has a value."""
    if sum(len(part) for _, part in parts) == frame_count:
        return with_nan_for_null(np.concatenate([part for _, part in parts]))
    values = np.full((frame_count, *parts[0][1].shape[1:]), np.nan)
    for start, part in parts:
        values[start : start + len(part)] = with_nan_for_null(part)
    return values


class Series:
    """`series["beam"]["x"]` is what each frame has there, with an axis in front for the frames.

    `seq`, `time_us`, `mono_us`, `run` and `layout` are arrays too, and `gaps` and `events` lists.
    As with a table, `len` counts the frames and iteration gives the names.
    """

    def __init__(self, frames: Iterable[Frame]) -> None:
        self.gaps: List[Message] = []
        self.events: List[Message] = []
        self._stretches: List[Stretch] = []
        for frame in frames:
            self._add(frame._layout, frame._record, frame.gaps, frame.events)
        self._index()

    def _add(
        self, layout: Layout, records: bytes, gaps: Iterable[Message], events: Iterable[Message]
    ) -> None:
        """Call `_index` after the last."""
        last = self._stretches[-1] if self._stretches else None
        if last and last.layout is layout:
            last.records.extend(records)
        else:
            start = last.start + last.length if last else 0
            self._stretches.append(Stretch(start, layout, bytearray(records)))
        self.gaps += gaps
        self.events += events

    def _index(self) -> None:
        self.seq, self.time_us, self.mono_us = map(self._stamps, (0, 8, 16))
        lengths = np.array([own.length for own in self._stretches], np.intp)
        runs = np.array([own.layout.run for own in self._stretches], np.int64)
        layouts = np.array([own.layout.number for own in self._stretches], np.int64)
        self.run: Array = runs.repeat(lengths)
        self.layout: Array = layouts.repeat(lengths)

    def _stamps(self, offset: int) -> Array:
        """Signed, also for `seq`, so that differences come out as expected."""
        parts: List[Array] = [np.empty(0, np.int64)]
        for own in self._stretches:
            strides = (own.layout.record_bytes,)
            parts.append(np.ndarray((own.length,), "<i8", own.records, offset, strides))
        return np.concatenate(parts)

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each frame, indexed by `seq`, with columns named as in CSV: `time_us`,
        `mono_us`, "beam.x", "spots.3.4.x". Like CSV, it has no fields that are arrays."""
        try:
            import pandas
        except ImportError as missing:
            raise ImportError("to_pandas needs pandas: pip install pandas") from missing

        parts: Dict[str, List[Part]] = {}
        for stretch in self._stretches:
            for name, values in stretch.columns():
                parts.setdefault(name, []).append((stretch.start, values))
        columns = {"time_us": self.time_us.copy(), "mono_us": self.mono_us.copy()}
        columns.update((name, join(own, len(self))) for name, own in parts.items())
        return pandas.DataFrame(columns, pandas.Index(self.seq, name="seq"), copy=False)

    def __getitem__(self, name: str) -> "RoiSeries":
        places = []
        failure = unknown_name("ROI", name, [])
        for stretch in self._stretches:
            try:
                places.append((stretch, *stretch.layout.find(name)))
            except KeyError as error:
                failure = error
        if not places:
            raise failure
        return RoiSeries(name, places, len(self))

    def __contains__(self, name: str) -> bool:
        try:
            self[name]
        except KeyError:
            return False
        return True

    def __iter__(self) -> Iterator[str]:
        return iter({name: None for own in self._stretches for name in own.layout.sections})

    def __len__(self) -> int:
        return len(self.seq)

    def __repr__(self) -> str:
        return f"<Series of {len(self)} frames: {', '.join(self)}>"


class RoiSeries(Fields):
    """The fields of an ROI, a grid or a label image over time."""

    def __init__(
        self, name: str, places: List[Tuple[Stretch, Section, Optional[int]]], frame_count: int
    ) -> None:
        self._name, self._places, self._frame_count = name, places, frame_count
        self._fields: Dict[str, None] = {
            field: None for _, section, _ in places for field in section.fields
        }

    @property
    def labels(self) -> Optional[Array]:
        """Of a whole label image: its values, in the order of the arrays' second axis."""
        _, section, index = self._places[0]
        return section.labels if index is None else None

    @property
    def units(self) -> Dict[str, Optional[str]]:
        """The unit of each field in the last frame that has it, or None."""
        sections = (section for _, section, _ in self._places)
        return {name: own.unit for section in sections for name, own in section.fields.items()}

    def __getitem__(self, name: str) -> Array:
        if name not in self._fields:
            raise unknown_name(f"field of {self._name} named", name, self._fields)
        parts, forms = [], set()
        for stretch, section, index in self._places:
            if name in section.fields:
                view = section.view(stretch.records, index, section.fields[name], stretch.length)
                parts.append((stretch.start, view))
                forms.add((view.shape[1:], tuple(section.label_indices if index is None else ())))
        if len(forms) > 1:
            raise ValueError(
                f"{self._name}.{name} changes its shape or labels between these frames; make a "
                "Series of the frames of one run and layout"
            )
        return join(parts, self._frame_count)

    def __contains__(self, name: object) -> bool:
        return name in self._fields

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __repr__(self) -> str:
        return f"<{self._name} in {self._frame_count} frames: {', '.join(self)}>"
