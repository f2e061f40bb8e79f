"""A hello's description of the frame record. It is checked here, once, so that no later access to
a record can go outside it."""

import re
import struct
from typing import TYPE_CHECKING, Any, Dict, Iterable, List, Mapping, Optional, Tuple, Union

import numpy as np

from ._errors import ProtocolError, unknown_name
from ._message import MOST_I64, MOST_U32, Message, integer, integers, objects, refuse, text

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]
else:
    Array = np.ndarray

Shape = Tuple[int, ...]
BoxShape = Tuple[Union[int, str], ...]  # An axis may be "width" or "height".
Box = Tuple[int, int, int, int]
Records = Union[bytes, bytearray]

MOST_RECORD_BYTES = 32 << 20
MOST_ROIS = 65536
MOST_SIDE = 16384
MOST_AXES = 4

STAMP = struct.Struct("<QqqI4x")
LAYOUT_OFFSET = 24

# Only these reach NumPy, which would also accept a dtype of pointers from an untrusted sender.
STRUCT_CODES = {"<f8": "d", "<f4": "f", "<i8": "q", "<i4": "i", "<u4": "I", "<u2": "H", "|u1": "B"}

# The first release sent no shapes. These are all the arrays that it had.
FIRST_BOX_SHAPES: Dict[str, BoxShape] = {
    "profile_x": ("width",),
    "profile_y": ("height",),
    "ridge": ("width",),
    "rgba_line": ("width", 4),
    "pixels": ("height", "width"),
}
FIRST_ARRAYS = (*FIRST_BOX_SHAPES, "histogram")

GRID_CELL = re.compile(r"(0|[1-9][0-9]{0,4})\.(0|[1-9][0-9]{0,4})\Z")


def shape_in_box(box_shape: BoxShape, box: Box) -> Shape:
    sides = {"width": box[2], "height": box[3]}
    return tuple(sides[axis] if isinstance(axis, str) else axis for axis in box_shape)


def read_axes(entry: Mapping[str, Any], key: str, words: Tuple[str, ...] = ()) -> Tuple[Any, ...]:
    axes = entry[key]
    is_list = isinstance(axes, list) and len(axes) <= MOST_AXES
    if not is_list or not all(axis in words or (type(axis) is int and axis > 0) for axis in axes):
        wanted = " or ".join(["positive whole numbers", *map(repr, words)])
        raise refuse(key, axes, f"a list of up to {MOST_AXES} {wanted}")
    return tuple(axes)


def size_of(shape: Shape) -> int:
    return shape[0] * size_of(shape[1:]) if shape else 1


def strides_of(shape: Shape, item_bytes: int) -> Shape:
    return tuple(size_of(shape[axis + 1 :]) * item_bytes for axis in range(len(shape)))


def count_leading(conditions: Array) -> int:
    """How many are true before the first that is not."""
    return len(conditions) if conditions.all() else int(conditions.argmin())


def read_box(value: Any) -> Box:
    x, y, width, height = integers(value, "box", 4, MOST_SIDE)
    return x, y, width, height


def check_extents(extents: Iterable[Tuple[int, int, str]], start: int, end: int) -> None:
    """Without overlaps, the work that a frame can ask for is bounded by its size."""
    for offset, size, name in sorted(extents):
        if offset < start or offset + size > end:
            raise ProtocolError(f"{name[:60]!r} overlaps another or lies outside its record")
        start = offset + size


class Field:
    def __init__(self, entry: Mapping[str, Any], boxes: List[Box]) -> None:
        self.name = text(entry, "name")
        self.offset = integer(entry, "offset", 0, MOST_RECORD_BYTES)
        self.length = integer(entry, "length", 1, MOST_RECORD_BYTES)
        self.dtype = np.dtype(entry["dtype"])
        self.code = STRUCT_CODES[entry["dtype"]]
        self.format = "<" + self.code  # A Struct could not be pickled.
        self.null = {"f": float("nan"), "i": -1}.get(self.dtype.kind)

        self.unit = (text(entry, "unit") or None) if "unit" in entry else None

        # `shape` is for all the section's ROIs at once, and `box_shape` gives each ROI's own.
        self.shape: Shape
        self.box_shape: Optional[BoxShape] = None
        if "shape" in entry:
            self.read_shapes(entry, boxes)
        else:
            self.shape = (self.length,) if self.length > 1 or self.name in FIRST_ARRAYS else ()
            self.box_shape = FIRST_BOX_SHAPES.get(self.name) if boxes else None
        if self.box_shape:
            self.fit_boxes(self.box_shape, boxes)
        self.strides = strides_of(self.shape, self.dtype.itemsize)

    def read_shapes(self, entry: Mapping[str, Any], boxes: List[Box]) -> None:
        self.shape = read_axes(entry, "shape")
        if size_of(self.shape) != self.length:
            raise ProtocolError(f"the 'shape' of {self.name[:60]!r} does not fit its length")
        if "box_shape" in entry:
            self.box_shape = read_axes(entry, "box_shape", ("width", "height"))
            if not self.box_shape or not boxes or any(0 in box[2:] for box in boxes):
                raise ProtocolError(f"the 'box_shape' of {self.name[:60]!r} needs axes and boxes")

    def fit_boxes(self, box_shape: BoxShape, boxes: List[Box]) -> None:
        """Gives the whole section's array as many of the axes as its padding allows."""
        shapes = {shape_in_box(box_shape, box) for box in boxes}
        if max(map(size_of, shapes)) > self.length:
            raise ProtocolError(f"{self.name[:60]!r} is shorter than its box")
        shape = next(iter(shapes))
        if len(shapes) == 1:
            self.shape = shape
        elif shape[1:] == box_shape[1:]:  # Only the first axis follows the box.
            self.shape = (self.length // size_of(shape[1:]), *shape[1:])

    def __setstate__(self, state: Dict[str, Any]) -> None:
        """A pickle of the first release has `follows_box` in place of `box_shape`, and no unit."""
        box_shape = FIRST_BOX_SHAPES[state["name"]] if state.get("follows_box") else None
        vars(self).update({"unit": None, "box_shape": box_shape, **state})


class Section:
    """One [roi] section: a single ROI, a grid, or the ROIs of a label image."""

    def __init__(self, entry: Mapping[str, Any]) -> None:
        self.name = text(entry, "name")
        self.count = integer(entry, "count", 1, MOST_ROIS)
        self.offset = integer(entry, "offset", 0, MOST_RECORD_BYTES)
        self.stride = integer(entry, "stride", 0, MOST_RECORD_BYTES)
        self.box = read_box(entry.get("box"))
        self.labels: Optional[Array] = None
        self.label_indices: Dict[str, int] = {}
        self.shape = self.read_shape(entry)
        self.strides = strides_of(self.shape, self.stride)

        self.boxes = [] if self.shape else [self.box]
        if self.shape and "boxes" in entry:
            if not isinstance(entry["boxes"], list) or len(entry["boxes"]) != self.count:
                raise ProtocolError("'boxes' must have a box for each ROI")
            self.boxes = [read_box(box) for box in entry["boxes"]]

        # A field of an unknown dtype is left out.
        known = [own for own in objects(entry, "fields") if text(own, "dtype") in STRUCT_CODES]
        if len({text(own, "name") for own in known}) < len(known):
            raise ProtocolError("two fields have one name")
        sizes = list({(0, 0, width, height) for _, _, width, height in self.boxes})
        self.fields = {own["name"]: Field(own, sizes) for own in known}
        extents = [(f.offset, f.length * f.dtype.itemsize, f.name) for f in self.fields.values()]
        check_extents(extents, 0, self.stride)

    def read_shape(self, entry: Mapping[str, Any]) -> Shape:
        shape: Shape = ()
        if "grid" in entry:
            columns, rows = integers(entry["grid"], "grid", 2, MOST_ROIS)
            shape = (rows, columns)
        elif "labels" in entry:
            labels = integers(entry["labels"], "labels", self.count, MOST_U32)
            self.label_indices = {str(label): index for index, label in enumerate(labels)}
            self.labels = np.array(labels, np.int64)
            self.labels.flags.writeable = False
            shape = (len(self.label_indices),)
        if size_of(shape) != self.count:
            raise ProtocolError(
                f"the 'count' of {self.name[:60]!r} does not fit its grid or labels"
            )
        return shape

    def roi_names(self) -> List[str]:
        if len(self.shape) == 2:
            return [f"{self.name}.{row}.{column}" for row, column in np.ndindex(*self.shape)]
        return [f"{self.name}.{label}" for label in self.label_indices] or [self.name]

    def index_of(self, suffix: str) -> Optional[int]:
        cell = GRID_CELL.match(suffix)
        if not cell or len(self.shape) != 2:
            return self.label_indices.get(suffix)
        row, column = map(int, cell.groups())
        rows, columns = self.shape
        return row * columns + column if row < rows and column < columns else None

    def view(
        self,
        records: Records,
        index: Optional[int],
        field: Field,
        frame_count: Optional[int] = None,
    ) -> Array:
        """A field of one ROI or of all, without a copy. `frame_count` adds an axis in front."""
        offset, shape, strides = self.offset + field.offset, field.shape, field.strides
        if index is None:
            shape, strides = self.shape + shape, self.strides + strides
        else:
            offset += index * self.stride
            if field.box_shape:
                shape = shape_in_box(field.box_shape, self.boxes[index])
                strides = strides_of(shape, field.dtype.itemsize)
        if frame_count is not None:
            shape, strides = (frame_count, *shape), (len(records) // frame_count, *strides)
        return np.ndarray(shape, field.dtype, records, offset, strides)

    def describe_names(self) -> str:
        """Without listing them, since a loop may ask in each frame for a name that is not there."""
        if self.labels is not None:
            first, last = str(self.labels[0]), str(self.labels[-1])
        elif self.shape:
            first, last = "0.0", f"{self.shape[0] - 1}.{self.shape[1] - 1}"
        else:
            return self.name
        return f"{self.name} ({self.name}.{first} to {self.name}.{last})"


class Layout:
    def __init__(self, hello: Message) -> None:
        if hello.get("version") != 1:
            raise ProtocolError("its protocol version is not 1; install a newer roicast package")
        self.hello = hello
        self.run = integer(hello, "run", 0, MOST_U32)
        self.number = integer(hello, "layout", 0, MOST_U32)
        self.every = integer(hello, "every", 1, MOST_I64) if "every" in hello else None
        self.record_bytes = integer(hello, "record_bytes", 0, MOST_RECORD_BYTES)

        self.sections: Dict[str, Section] = {}
        roi_count = 0
        for entry in objects(hello, "rois"):
            section = Section(entry)
            roi_count += section.count
            if roi_count > MOST_ROIS:
                raise ProtocolError(f"it passes the limit of {MOST_ROIS} ROIs")
            if self.sections.setdefault(section.name, section) is not section:
                raise ProtocolError("two ROIs have one name")
        extents = [(own.offset, own.count * own.stride, own.name) for own in self.sections.values()]
        check_extents(extents, STAMP.size, self.record_bytes)

    def find(self, name: str) -> Tuple[Section, Optional[int]]:
        """The section, and the index of the ROI if the name is that of a single one."""
        section = self.sections.get(name)
        if section:
            return section, None if section.shape else 0
        prefix, _, suffix = str(name).partition(".")
        section = self.sections.get(prefix)
        index = section.index_of(suffix) if section else None
        if not section or index is None:
            raise unknown_name("ROI", name, map(Section.describe_names, self.sections.values()))
        return section, index
