"""Reads an HDF5 recording as the messages that a binary output would have sent."""

import contextlib
import ctypes
import json
import math
import os
import struct
from typing import Any, BinaryIO, Dict, Iterator, List, Optional, Sequence, Tuple

import numpy as np

from ._errors import Error, ProtocolError
from ._framing import KIND_JSON, KIND_RECORD, Packet
from ._layout import STAMP, Array, Layout, count_leading
from ._message import parse
from ._source import FEWEST_PEEKED, MOST_PEEKED, Deadline, FileSource, Source

SIGNATURE = b"\x89HDF\r\n\x1a\n"
SUPERBLOCK = struct.Struct("<8xB2xB16xQ")
UNWRITTEN_BYTES = 16384  # A flush states the file's size just before it completes the last chunk.
READ_ATTEMPTS = 28
BLOCK_BYTES = 8 << 20


def is_hdf5(file: BinaryIO) -> bool:
    if not file.seekable() or file.tell() != 0:
        return False
    start = file.read(len(SIGNATURE))
    file.seek(0)
    return start == SIGNATURE


def list_recordings(folder: str) -> List[str]:
    """Oldest first, by the UTC time in their names."""
    names = (name for name in os.listdir(folder) if name.endswith("Z.h5") and name[0] != ".")
    return [os.path.join(folder, name) for name in sorted(names)]


def is_left_open(source: FileSource) -> bool:
    """Such a file needs SWMR mode, in which the library would read zeros past a cut."""
    start = source.file.read(SUPERBLOCK.size).ljust(SUPERBLOCK.size, b"\0")
    version, open_flags, end_address = SUPERBLOCK.unpack(start)
    if version != 3 or not open_flags:
        return False
    if source.file.seek(0, os.SEEK_END) + UNWRITTEN_BYTES < end_address:
        raise ProtocolError(f"{source.name}: the recording is cut short")
    return True


def open_while_written(h5py: Any, name: str) -> Any:
    """After a bad checksum the library pauses for twice as long each time, by default for ever.
    h5py has no call that limits this."""
    access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    with contextlib.suppress(OSError, AttributeError):
        library = ctypes.CDLL(h5py.h5p.__file__)
        library.H5Pset_metadata_read_attempts(ctypes.c_int64(access.id), READ_ATTEMPTS)
    return h5py.File(h5py.h5f.open(os.fsencode(name), h5py.h5f.ACC_SWMR_READ, access))


def open_file(source: FileSource) -> Any:
    name = source.name
    try:
        import h5py  # type: ignore[import-untyped]
    except ImportError:
        raise Error(f"{name}: reading HDF5 needs h5py; install it, or roicast[hdf5]") from None
    try:
        if is_left_open(source):
            return open_while_written(h5py, name)
        return h5py.File(name if source.is_own else source.file, "r")
    except OSError as error:
        raise ProtocolError(f"{name}: it cannot be opened as HDF5: {error}") from None


def table_rows(table: Any) -> List[Dict[str, Any]]:
    def plain(value: Any) -> Any:
        is_null = isinstance(value, float) and not math.isfinite(value)
        return value.decode() if isinstance(value, bytes) else None if is_null else value

    return [dict(zip(table.dtype.names, map(plain, row))) for row in table[:].tolist()]


class Hdf5Source(Source):
    """It has the rows that /seq has when reading starts. Other datasets may be longer."""

    is_live = False
    advice = "h5py may still read parts of it"

    def __init__(self, source: FileSource, later_paths: Sequence[str] = ()) -> None:
        super().__init__(source.name)
        with contextlib.closing(source):
            self.file = open_file(source)
        self.packets = self.read_files(later_paths)
        self.notes: List[Tuple[int, Dict[str, Any]]] = []
        self.block, self.start = b"", 0  # The records from `start` on have not been given.
        self.record_bytes = 0

    def read_hello(self) -> bytes:
        hello, version = self.file.attrs.get("hello"), self.file.attrs.get("version")
        if not isinstance(hello, str):
            raise ProtocolError("it is HDF5, but no recording of roicast")
        if version != 1:
            raise ProtocolError("its format's version is not 1; install a newer roicast package")
        return hello.encode()

    def read_notes(self, run: int) -> List[Tuple[int, Dict[str, Any]]]:
        """The gaps and events, each with the seq that it comes before, the first one last."""
        notes = [
            (row["seq"] + 1, {"type": kind, "run": run, **row})
            for kind in ("event", "gap")
            for row in table_rows(self.file[f"{kind}s"])
        ]
        return sorted(notes, key=lambda note: note[0])[::-1]

    def read_blocks(self, layout: Layout, frame_count: int) -> Iterator[bytes]:
        size = layout.record_bytes
        columns = [
            (self.file[name], "<i8", 8 * i, (1, 1), 0)
            for i, name in enumerate(("seq", "time_us", "mono_us"))
        ]
        for section in layout.sections.values():
            for field in section.fields.values():
                dataset = self.file["rois"][section.name][field.name]
                offset, shape = section.offset + field.offset, (section.count, field.length)
                columns.append((dataset, field.dtype.str, offset, shape, section.stride))

        step = max(BLOCK_BYTES // size, 1)
        for first in range(0, frame_count, step):
            count = min(step, frame_count - first)
            block = bytearray(STAMP.pack(0, 0, 0, layout.number).ljust(size, b"\0") * count)
            for dataset, dtype, offset, shape, stride in columns:
                strides = (size, stride, np.dtype(dtype).itemsize)
                view: Array = np.ndarray((count, *shape), dtype, block, offset, strides)
                view[...] = dataset[first : first + count].reshape(view.shape)
            yield bytes(block)

    def read_files(self, later_paths: Sequence[str]) -> Iterator[Packet]:
        yield from self.read_packets()
        for path in later_paths:
            self.file.close()
            self.name = path
            with open(path, "rb") as file:
                self.file = open_file(FileSource(path, file, is_own=True))
            yield from self.read_packets()

    def read_packets(self) -> Iterator[Packet]:
        hello = self.read_hello()
        yield KIND_JSON, None, hello
        layout = Layout(parse(hello))
        frame_count = len(self.file["seq"])
        notes = self.notes = self.read_notes(layout.run)
        size = self.record_bytes = layout.record_bytes
        end = None
        for block in self.read_blocks(layout, frame_count):
            self.block, self.start = block, 0
            while self.start < len(block):
                if notes and notes[-1][0] <= STAMP.unpack_from(block, self.start)[0]:
                    yield KIND_JSON, None, json.dumps(notes.pop()[1]).encode()
                else:
                    self.start += size
                    yield KIND_RECORD, layout.run, block[self.start - size : self.start]
            end = STAMP.unpack_from(block, len(block) - size)[0] + 1

        # The tables of a file that is not closed may be ahead of its rows.
        for _, note in reversed(notes):
            if end is not None and note["seq"] >= end + (layout.every or 1):
                return
            if note["type"] == "gap":
                end = note["seq"] + note["count"]
            yield KIND_JSON, None, json.dumps(note).encode()

    def peek_records(self, run: int, record_bytes: int, most: int) -> bytes:
        count = min(most, MOST_PEEKED, (len(self.block) - self.start) // record_bytes)
        if self.notes and count > 0:
            due = self.notes[-1][0]
            if due - STAMP.unpack_from(self.block, self.start)[0] < FEWEST_PEEKED:
                return b""
            seqs: Array = np.ndarray((count,), "<i8", self.block, self.start, (record_bytes,))
            count = count_leading(seqs < due)
        return self.block[self.start : self.start + count * record_bytes]

    def skip_records(self, count: int) -> None:
        self.start += count * self.record_bytes

    def receive(self, deadline: Deadline) -> Optional[Packet]:
        try:
            return next(self.packets, None)
        except (OSError, RuntimeError, LookupError, TypeError, ValueError) as error:
            raise ProtocolError(f"the recording is damaged: {error}") from None

    def reject(self, error: ProtocolError) -> None:
        raise error

    def close(self) -> None:
        self.packets = iter(())
        if self.file:
            self.file.close()
