"""The TCP and UDP sources."""

import contextlib
import ipaddress
import selectors
import socket
import struct
import sys
import time
from typing import Optional, Tuple

from ._errors import Disconnected, ProtocolError, Timeout
from ._framing import KIND_JSON, Packet, Splitter, binary_packet, binary_size
from ._pieces import PIECE_MAGIC, Assembler
from ._source import Deadline, Source, log

READ_BYTES = 1 << 16
UDP_BUFFER_BYTES = 8 << 20
LEAST_CONNECT_S, MOST_CONNECT_S = 1.0, 10.0
HELLO_PATIENCE_S = 3.0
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
        self.dial(deadline)

    def dial(self, deadline: Deadline) -> None:
        patience = min(max(deadline.left(), LEAST_CONNECT_S), MOST_CONNECT_S)
        try:
            connection = socket.create_connection(self.address, patience)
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
        self.trouble = NO_HELLO

    def lose(self, reason: str) -> None:
        self.close()
        if not self.reconnects:
            raise Disconnected(f"{self.name}: {reason}. reconnect=True keeps trying") from None
        if reason != self.trouble:
            log.info("%s: %s", self.name, reason)
        self.trouble = reason
        self.retry_at = time.monotonic() + self.retry_s
        self.retry_s = min(2 * self.retry_s, LAST_RETRY_S)

    def redial(self, deadline: Deadline) -> None:
        pause, left = max(self.retry_at - time.monotonic(), 0), deadline.left()
        time.sleep(min(pause, left))
        if pause > left:
            raise Timeout
        self.dial(deadline)

    def read_more(self, reader: Reader, deadline: Deadline) -> None:
        is_long_wait = self.trouble == NO_HELLO and deadline.left() > HELLO_PATIENCE_S
        if is_long_wait and not reader.selector.select(HELLO_PATIENCE_S):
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
                self.trouble, self.retry_s = None, FIRST_RETRY_S
                return self.splitter.take(size)
            if self.reader:
                self.read_more(self.reader, deadline)
            else:
                self.redial(deadline)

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
        self.trouble = "no datagram has come. Check the output's address, and any firewall"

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
                self.trouble = None
                return packet

    def reject(self, error: ProtocolError) -> None:
        """Anyone can send a datagram, which must not end the stream."""
        self.trouble = f"ignored: {error}"
        self.warn(self.trouble)

    def close(self) -> None:
        self.reader.socket.close()
