"""The file source. A daemon that dies while it writes leaves a torn message. It removes that when
it appends again, but a file that was joined with cat, or by an earlier release,
has a run behind it."""

import re
from codecs import BOM_UTF8
from typing import BinaryIO, Optional

from ._errors import ProtocolError
from ._framing import HEADER, MAGIC, Packet, Splitter
from ._source import Deadline, Source

READ_BYTES = 1 << 20
HELLO = b'{"type":"hello"'
JSON_HEADER = MAGIC + b"\1\1"
HELLO_START_BYTES = HEADER.size + len(HELLO)
ANY_START = re.compile(rb'ROIC\x01[\x01\x02]\x00\x00|\{"type":"')


class FileSource(Source):
    is_live = False

    def __init__(self, name: str, file: BinaryIO, is_own: bool) -> None:
        super().__init__(name)
        self.file, self.is_own = file, is_own
        # From a pipe, `read` would wait for all it asks for, and looking ahead for the next frame.
        self.read = getattr(file, "read1", file.read)
        self.looks_ahead = file.seekable()
        self.splitter = Splitter()
        self.message_position = 0

    def read_more(self) -> bool:
        data = self.read(READ_BYTES)
        self.splitter.buffer += data
        return bool(data)

    def first_size(self) -> Optional[int]:
        """None if the file ends inside the message."""
        size = self.splitter.first_size()
        while size is None and self.read_more():
            size = self.splitter.first_size()
        while size and self.looks_ahead and len(self.splitter.buffer) < size + HELLO_START_BYTES:
            if not self.read_more():
                break
        return size

    def torn_at(self, size: int) -> Optional[int]:
        """Where another run starts inside the first message, if one does."""
        buffer = self.splitter.buffer
        found = buffer.find(HELLO, 1, size + HELLO_START_BYTES)
        while found >= 0:
            is_binary = found >= HEADER.size and buffer.startswith(JSON_HEADER, found - HEADER.size)
            start = found - HEADER.size if is_binary else found
            if start > 0:
                return start if start < size else None
            found = buffer.find(HELLO, found + 1, size + HELLO_START_BYTES)
        return None

    def skip_damage(self) -> None:
        self.splitter.skip(1)
        while True:
            start = ANY_START.search(self.splitter.buffer)
            if start:
                self.splitter.skip(start.start())
                return
            # The last bytes may be the first of a message.
            self.splitter.skip(max(len(self.splitter.buffer) - HEADER.size, 0))
            if not self.read_more():
                self.splitter.skip(len(self.splitter.buffer))
                return

    def receive(self, deadline: Deadline) -> Optional[Packet]:
        while self.splitter.buffer or self.read_more():
            if self.splitter.position == 0 and self.splitter.buffer.startswith(BOM_UTF8):
                self.splitter.skip(len(BOM_UTF8))  # An editor's.
                continue
            self.message_position = self.splitter.position
            try:
                size = self.first_size()
            except ProtocolError as error:
                if self.message_position == 0 and HELLO not in self.splitter.buffer:
                    raise
                self.reject(error)
                self.skip_damage()
                continue
            torn_at = self.torn_at(size or len(self.splitter.buffer))
            if size and not torn_at:
                return self.splitter.take(size)
            self.reject(ProtocolError("a message is torn"))
            self.splitter.skip(torn_at or len(self.splitter.buffer))
        return None

    def reject(self, error: ProtocolError) -> None:
        """What follows the damage is worth as much as what is before it."""
        self.trouble = self.trouble or str(error)
        self.warn(f"skipped at byte {self.message_position}: {error}")

    def close(self) -> None:
        if self.is_own:
            self.file.close()
