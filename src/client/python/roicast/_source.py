"""What TCP, UDP and files have in common."""

import abc
import logging
import time
from typing import Optional, Set

from ._errors import ProtocolError, Timeout
from ._framing import Packet

# More than the sockets and the daemon's default queue hold together.
MOST_OVERDUE_BYTES = 16 << 20
MOST_WARNINGS = 10

log = logging.getLogger("roicast")


class Deadline:
    """Once it has passed, what has arrived is still read, though not a flood without end."""

    def __init__(self, seconds: Optional[float]) -> None:
        self.due = float("inf") if seconds is None else time.monotonic() + seconds
        self.overdue_bytes = 0

    def left(self) -> float:
        return max(self.due - time.monotonic(), 0)

    def note_read(self, size: int) -> None:
        if time.monotonic() >= self.due:
            self.overdue_bytes += max(size, 256)

    def check_flood(self) -> None:
        if self.overdue_bytes > MOST_OVERDUE_BYTES:
            raise Timeout


class Source(abc.ABC):
    is_live = True
    is_ordered = True

    def __init__(self, name: str) -> None:
        self.name = name
        self.connections = 0
        self.trouble: Optional[str] = None  # For the text of a time-out.
        self.warnings: Set[str] = set()

    @abc.abstractmethod
    def receive(self, deadline: Deadline) -> Optional[Packet]:
        """The next message, or None at the end."""

    @abc.abstractmethod
    def close(self) -> None: ...

    @abc.abstractmethod
    def reject(self, error: ProtocolError) -> None:
        """Raises the error, unless the source can go on after a bad message."""

    def warn(self, text: str) -> None:
        """A stranger's datagrams or a ruined file shall not fill the log."""
        if text not in self.warnings and len(self.warnings) < MOST_WARNINGS:
            self.warnings.add(text)
            log.warning("%s: %s", self.name, text)
