"""Finds the messages in bytes of either encoding."""

import struct
from typing import Optional, Tuple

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
