"""Puts binary messages together from UDP datagrams, which may be lost, doubled or out of order."""

import collections
import struct
from typing import Dict, Optional, Tuple

from ._errors import ProtocolError
from ._layout import MOST_RECORD_BYTES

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
