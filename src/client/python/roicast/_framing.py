"""Finds the messages, JSON or binary, in a byte stream or in UDP datagrams."""

import collections
import struct
from typing import Dict, Optional, Tuple

from ._errors import ProtocolError
from ._layout import MOST_RECORD_BYTES, Records

MAGIC = b"ROIC"
HEADER = struct.Struct("<4sBB2xII")
KIND_JSON, KIND_RECORD = 1, 2

# The largest record stays below this as JSON, and so does its hello.
MOST_TEXT_BYTES = 128 << 20

# The kind, the run if it is binary, and the payload.
Packet = Tuple[int, Optional[int], bytes]


def binary_size(data: Records) -> Optional[int]:
    """Of the message that `data` starts with, or None if its header is not all there."""
    if not MAGIC.startswith(data[:4]):
        raise ProtocolError(f"{bytes(data[:24])!r} starts no message in JSON or binary")
    if len(data) < HEADER.size:
        return None
    _, version, kind, length, _ = HEADER.unpack_from(data)
    if version != 1:
        raise ProtocolError(f"the protocol version is {version}; install a newer roicast package")
    most = MOST_RECORD_BYTES if kind == KIND_RECORD else MOST_TEXT_BYTES
    if length > most:
        raise ProtocolError(f"a message of {length} bytes passes the limit of {most >> 20} MiB")
    return HEADER.size + int(length)


def binary_packet(data: Records, size: int) -> Packet:
    _, _, kind, _, run = HEADER.unpack_from(data)
    return kind, run, bytes(memoryview(data)[HEADER.size : size])


class Splitter:
    """Tells the encoding anew for each message, since the runs in one file may differ in it."""

    def __init__(self) -> None:
        self.buffer = bytearray()
        self.position = 0
        self.searched = 0  # So that a long line is gone through once.

    def first_size(self) -> Optional[int]:
        """Of the first message, or None until it is all there."""
        if not self.buffer.startswith((b"{", b"\n")):
            size = binary_size(self.buffer)
            return size if size and size <= len(self.buffer) else None
        end = self.buffer.find(b"\n", self.searched)
        if end >= 0:
            return end + 1
        self.searched = len(self.buffer)
        if self.searched > MOST_TEXT_BYTES:
            raise ProtocolError(f"a line passes the limit of {MOST_TEXT_BYTES >> 20} MiB")
        return None

    def take(self, size: int) -> Packet:
        if self.buffer.startswith(MAGIC):
            packet = binary_packet(self.buffer, size)
        else:
            packet = KIND_JSON, None, bytes(self.buffer[: size - 1])
        self.skip(size)
        return packet

    def skip(self, size: int) -> None:
        del self.buffer[:size]
        self.position += size
        self.searched = 0


PIECE = struct.Struct("<4sIIHH")
PIECE_MAGIC = b"ROIP"

MOST_UNFINISHED = 64
MOST_HELD_BYTES = 2 * MOST_RECORD_BYTES
# About what Python spends on keeping a piece, so that empty ones count too.
PIECE_COST_BYTES = 128
REMEMBERED = 1024

# The run, the message's number, and how many pieces it has.
Key = Tuple[int, int, int]


class Assembler:
    """Reassembles binary messages from datagrams, which may be lost, repeated or out of order."""

    def __init__(self) -> None:
        self.unfinished: collections.OrderedDict[Key, Dict[int, bytes]] = collections.OrderedDict()
        self.finished: collections.OrderedDict[Key, None] = collections.OrderedDict()
        self.held_bytes = 0

    def add(self, datagram: bytes) -> Optional[bytes]:
        """The message that this piece completes, if it does."""
        if len(datagram) < PIECE.size:
            raise ProtocolError("a datagram is shorter than its header")
        _, run, number, piece, count = PIECE.unpack_from(datagram)
        if piece >= count:
            raise ProtocolError("a datagram's piece number is beyond its message")
        key = run, number, count
        if key in self.finished:
            return None
        pieces = self.unfinished.setdefault(key, {})
        if piece in pieces:
            return None
        pieces[piece] = datagram[PIECE.size :]
        self.held_bytes += len(pieces[piece]) + PIECE_COST_BYTES

        if len(pieces) < count:
            while len(self.unfinished) > MOST_UNFINISHED or self.held_bytes > MOST_HELD_BYTES:
                self.release(next(iter(self.unfinished)))
            return None
        self.release(key)
        self.finished[key] = None
        if len(self.finished) > REMEMBERED:
            self.finished.popitem(last=False)
        return b"".join([pieces[index] for index in range(count)])

    def release(self, key: Key) -> None:
        pieces = self.unfinished.pop(key)
        self.held_bytes -= sum(map(len, pieces.values())) + len(pieces) * PIECE_COST_BYTES
