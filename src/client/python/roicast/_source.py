"""Where packets come from: TCP, UDP and files."""

import abc
import contextlib
import ipaddress
import logging
import re
import selectors
import socket
import struct
import sys
import time
from codecs import BOM_UTF8
from typing import BinaryIO, List, Optional, Set, Tuple

import numpy as np

from ._errors import Disconnected, ProtocolError, Timeout
from ._framing import (
    HEADER,
    KIND_JSON,
    KIND_RECORD,
    MAGIC,
    PIECE_MAGIC,
    Assembler,
    Packet,
    Splitter,
    binary_packet,
    binary_size,
)
from ._layout import count_leading

# More than the sockets and the daemon's default queue hold together.
MOST_OVERDUE_BYTES = 16 << 20
MOST_WARNINGS = 10

log = logging.getLogger("roicast")


class Deadline:
    """After the deadline, data that has already arrived is still read, up to a limit."""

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
    advice = "Check that it is an output of roicastd with encoding json or binary"

    def __init__(self, name: str) -> None:
        self.name = name
        self.connections = 0
        self.last_error: Optional[str] = None  # For the text of a time-out.
        self.warnings: Set[str] = set()

    @abc.abstractmethod
    def receive(self, deadline: Deadline) -> Optional[Packet]:
        """The next message, or None at the end."""

    @abc.abstractmethod
    def close(self) -> None: ...

    @abc.abstractmethod
    def reject(self, error: ProtocolError) -> None:
        """Raises the error, unless the source can go on after a bad message."""

    def peek_records(self, run: int, record_bytes: int, most: int) -> bytes:
        """The next frame records of this run and size, joined, if many are at hand. It passes over
        the statuses between them."""
        return b""

    def skip_records(self, count: int) -> Optional[Packet]:
        """Takes so many of those, and returns the last status among them."""
        raise NotImplementedError

    def warn(self, text: str) -> None:
        """Logs each text once, so that foreign datagrams or a damaged file cannot fill the log."""
        if text not in self.warnings and len(self.warnings) < MOST_WARNINGS:
            self.warnings.add(text)
            log.warning("%s: %s", self.name, text)


READ_BYTES = 1 << 16
UDP_BUFFER_BYTES = 8 << 20
LEAST_CONNECT_S, MOST_CONNECT_S = 1.0, 10.0
HELLO_WARNING_S = 3.0
FIRST_RETRY_S, LAST_RETRY_S = 0.05, 1.0
# A host that has lost its power is noticed after 10 s.
KEEPALIVE = {"TCP_KEEPIDLE": 4, "TCP_KEEPINTVL": 2, "TCP_KEEPCNT": 3}

NO_HELLO = "connected, but no hello has come. Is this the port of a tcp output?"
NO_END = (
    "the daemon has closed the connection with no end message: it has died or dropped this client, "
    "or it has stopped and the output's messages key leaves out end"
)

# Unlike epoll, these have no descriptor of their own to be closed.
Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


def parse_address(address: str) -> Tuple[str, str, int]:
    scheme, _, rest = address.rpartition("://")
    host, colon, port = rest.rpartition(":")
    is_bracketed = host.startswith("[") and host.endswith("]")
    has_host = is_bracketed or (":" not in host and (host != "" or scheme == "udp"))
    has_port = colon != "" and port.isdecimal() and 0 < int(port) < 65536
    if scheme not in ("", "tcp", "udp") or not has_host or not has_port:
        raise ValueError(
            f"{address!r} is no address: write HOST:PORT or [IPV6]:PORT, with udp:// in front for "
            "UDP. For a file, call roicast.open"
        )
    return scheme or "tcp", host[1:-1] if is_bracketed else host, int(port)


class Reader:
    """A socket that is read within deadlines."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        connection.setblocking(False)
        self.selector = Selector()
        self.selector.register(connection, selectors.EVENT_READ)

    def read(self, deadline: Deadline) -> bytes:
        deadline.check_flood()
        while True:
            try:
                data = self.socket.recv(READ_BYTES)
            except BlockingIOError:
                left = deadline.left()
                if left == 0:
                    raise Timeout from None
            else:
                deadline.note_read(len(data))
                return data
            # Windows notices Ctrl-C only between waits.
            self.selector.select(min(left, 1))


class TcpSource(Source):
    def __init__(
        self, name: str, host: str, port: int, reconnects: bool, deadline: Deadline
    ) -> None:
        super().__init__(name)
        self.address, self.reconnects = (host, port), reconnects
        self.reader: Optional[Reader] = None
        self.splitter = Splitter()
        self.retry_at, self.retry_s = 0.0, FIRST_RETRY_S
        self.connect(deadline)

    def connect(self, deadline: Deadline) -> None:
        timeout = min(max(deadline.left(), LEAST_CONNECT_S), MOST_CONNECT_S)
        try:
            connection = socket.create_connection(self.address, timeout)
        except OSError as error:
            self.lose(
                f"cannot connect: {error.strerror or error}. Check that roicastd runs and has a "
                "tcp output on this address; one on 127.0.0.1 serves only its own machine"
            )
            return
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for option, value in KEEPALIVE.items():
            with contextlib.suppress(AttributeError, OSError):
                connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
        self.reader, self.splitter = Reader(connection), Splitter()
        self.connections += 1
        self.last_error = NO_HELLO

    def lose(self, reason: str) -> None:
        self.close()
        if not self.reconnects:
            raise Disconnected(f"{self.name}: {reason}. reconnect=True keeps trying") from None
        if reason != self.last_error:
            log.info("%s: %s", self.name, reason)
        self.last_error = reason
        self.retry_at = time.monotonic() + self.retry_s
        self.retry_s = min(2 * self.retry_s, LAST_RETRY_S)

    def reconnect(self, deadline: Deadline) -> None:
        pause, left = max(self.retry_at - time.monotonic(), 0), deadline.left()
        time.sleep(min(pause, left))
        if pause > left:
            raise Timeout
        self.connect(deadline)

    def read_more(self, reader: Reader, deadline: Deadline) -> None:
        is_long_wait = self.last_error == NO_HELLO and deadline.left() > HELLO_WARNING_S
        if is_long_wait and not reader.selector.select(HELLO_WARNING_S):
            self.warn(NO_HELLO)
        try:
            data = reader.read(deadline)
        except Timeout:
            raise
        except OSError as error:
            self.lose(f"the connection is lost: {error.strerror}")
            return
        if data:
            self.splitter.buffer += data
        elif self.splitter.position > 0:
            self.lose(NO_END)
        else:
            self.lose("closed before any hello. Check the port, and the output's allow key")

    def receive(self, deadline: Deadline) -> Optional[Packet]:
        while True:
            size = self.splitter.first_size()
            if size:
                self.last_error, self.retry_s = None, FIRST_RETRY_S
                return self.splitter.take(size)
            if self.reader:
                self.read_more(self.reader, deadline)
            else:
                self.reconnect(deadline)

    def reject(self, error: ProtocolError) -> None:
        raise error

    def close(self) -> None:
        if self.reader:
            self.reader.socket.close()
        self.reader = None


def join_group(receiver: socket.socket, group: bytes, index: int) -> None:
    if receiver.family == socket.AF_INET6:
        request = struct.pack("16sI", group, index)
        receiver.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_JOIN_GROUP, request)
    else:
        request = struct.pack("4s4xi", group, index) if index else struct.pack("4s4x", group)
        receiver.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, request)


def listen(host: str, port: int, interface: Optional[str]) -> socket.socket:
    family, kind, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)[0]
    own = ipaddress.ip_address(str(address[0]).partition("%")[0])
    if interface and not own.is_multicast:
        raise ValueError(f"interface is for multicast, and {host} is no group")
    index = socket.if_nametoindex(interface) if interface else 0

    with contextlib.ExitStack() as on_failure:
        receiver = on_failure.enter_context(socket.socket(family, kind))
        with contextlib.suppress(OSError):  # Linux grants what it can, and others refuse.
            receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, UDP_BUFFER_BYTES)
        if own.is_multicast:
            # Many may listen to a group. A second on a unicast port would rob the first.
            receiver.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            join_group(receiver, own.packed, index)
            if sys.platform == "win32":
                address = ("", port)
            elif index and family == socket.AF_INET6:
                address = (str(own), port, 0, index)
        receiver.bind(address)
        on_failure.pop_all()
    return receiver


class UdpSource(Source):
    is_ordered = False

    def __init__(self, name: str, host: str, port: int, interface: Optional[str]) -> None:
        super().__init__(name)
        try:
            self.reader = Reader(listen(host or "0.0.0.0", port, interface))
        except OSError as error:
            raise Disconnected(
                f"{name}: cannot listen: {error.strerror or error}. Give the address that the "
                "output sends to: one of this machine with a free port, or a multicast group and "
                "an interface= that reaches it"
            ) from None
        self.assembler = Assembler()
        self.last_error = "no datagram has come. Check the output's address, and any firewall"

    def unpack(self, datagram: bytes) -> Optional[Packet]:
        if datagram.startswith(b"{"):
            return KIND_JSON, None, datagram
        if not datagram.startswith(PIECE_MAGIC):
            raise ProtocolError("a datagram is not roicast's")
        message = self.assembler.add(datagram)
        if message is None:
            return None
        if binary_size(message) != len(message):
            raise ProtocolError("a message's pieces do not add up to its length")
        return binary_packet(message, len(message))

    def receive(self, deadline: Deadline) -> Optional[Packet]:
        while True:
            try:
                packet = self.unpack(self.reader.read(deadline))
            except ProtocolError as error:
                self.reject(error)
                continue
            if packet:
                self.last_error = None
                return packet

    def reject(self, error: ProtocolError) -> None:
        """Anyone can send a datagram, which must not end the stream."""
        self.last_error = f"ignored: {error}"
        self.warn(self.last_error)

    def close(self) -> None:
        self.reader.socket.close()


FILE_READ_BYTES = 1 << 20
# Fewer records are not worth NumPy's overhead, and more would be copied again after a hole in seq.
FEWEST_PEEKED, MOST_PEEKED = 8, 4096
KIND_OFFSET = 5
HELLO = b'{"type":"hello"'
JSON_HEADER = MAGIC + b"\1\1"
HELLO_START_BYTES = HEADER.size + len(HELLO)
STATUS_START = re.compile(rb'ROIC\x01\x01.{10}\{"type":"status"', re.DOTALL)
ANY_START = re.compile(rb'ROIC\x01[\x01\x02]\x00\x00|\{"type":"')


class FileSource(Source):
    """A daemon that dies while it writes leaves an incomplete message. If files were joined with
    cat, or appended to by an earlier release, another run follows that message."""

    is_live = False

    def __init__(self, name: str, file: BinaryIO, is_own: bool) -> None:
        super().__init__(name)
        self.file, self.is_own = file, is_own
        # From a pipe, `read` would wait for all it asks for, and looking ahead for the next frame.
        self.read = getattr(file, "read1", file.read)
        self.looks_ahead = file.seekable()
        self.splitter = Splitter()
        self.message_position = 0
        self.peeked: List[
            Tuple[int, int]
        ] = []  # Where each series of records starts, and how many.
        self.peeked_size = 0

    def read_more(self) -> bool:
        data = self.read(FILE_READ_BYTES)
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

    def peek_records(self, run: int, record_bytes: int, most: int) -> bytes:
        header = HEADER.pack(MAGIC, 1, KIND_RECORD, record_bytes, run)
        buffer, size = self.splitter.buffer, HEADER.size + record_bytes
        if not buffer.startswith(header) or not buffer.startswith(header, FEWEST_PEEKED * size):
            return b""

        # The sixth byte of a header is its kind, so a slice with a step finds where records end.
        self.peeked, self.peeked_size = [], size
        parts, left, start = [], min(most, MOST_PEEKED) + 1, 0
        while left > 0 and buffer.startswith(header, start):
            end = min(start + left * size, len(buffer) - size + 1)
            kinds = buffer[start + KIND_OFFSET : end : size]
            count = len(kinds) - len(kinds.lstrip(bytes([KIND_RECORD])))
            end, left = start + count * size, left - count
            parts.append(buffer[start:end])
            self.peeked.append((start, count))
            if not STATUS_START.match(buffer, end):
                break
            start = end + HEADER.size + HEADER.unpack_from(buffer, end)[3]

        rows = np.frombuffer(b"".join(parts), [("header", "S16"), ("record", f"V{record_bytes}")])
        if rows["header"].tobytes() != header * len(rows):
            rows = rows[: count_leading(rows["header"] == header)]
        # A record may be torn, and filled up by another run, unless one of its own run follows it.
        return rows["record"][:-1].tobytes()

    def skip_records(self, count: int) -> Optional[Packet]:
        status, end = slice(0), 0
        for start, length in self.peeked:
            if count > 0:
                status = slice(end, start)
                end, count = start + min(count, length) * self.peeked_size, count - length
        message = self.splitter.buffer[status]
        self.splitter.skip(end)
        return binary_packet(message, len(message)) if message else None

    def reject(self, error: ProtocolError) -> None:
        """Only warns, so that the messages after the damage are still read."""
        self.last_error = self.last_error or str(error)
        self.warn(f"skipped at byte {self.message_position}: {error}")

    def close(self) -> None:
        if self.is_own:
            self.file.close()
