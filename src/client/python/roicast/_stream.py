"""A stream of frames, from the network or a file."""

import builtins
import collections
import operator
import os
import sys
from typing import Any, BinaryIO, Deque, Iterator, Optional, Tuple, Union

from ._decoder import Decoder
from ._errors import Disconnected, Error, ProtocolError, Timeout
from ._frame import Frame
from ._hdf5 import Hdf5Source, is_hdf5, list_recordings
from ._message import Message
from ._series import Series
from ._source import Deadline, FileSource, Source, TcpSource, UdpSource, parse_address

# Of the gaps, and of the events, that wait for a frame. An output may never send one.
MOST_WAITING = 10000


class Stream(Iterator[Frame]):
    """An iterator of frames, from `connect` or `open`. It is for one thread at a time.

    `timeout` may be changed at any time. `status` is the last such message that was read, or None.
    """

    def __init__(self, source: Source, timeout: Optional[float], outlasts_runs: bool) -> None:
        self.timeout = timeout
        self.status: Optional[Message] = None
        self._source, self._outlasts_runs = source, outlasts_runs
        self._decoder = Decoder(source)
        self._gaps: Deque[Message] = collections.deque(maxlen=MOST_WAITING)
        self._events: Deque[Message] = collections.deque(maxlen=MOST_WAITING)
        self._is_between_runs = False
        self._is_closed = False
        self._failure: Optional[Error] = None

    @property
    def hello(self) -> Message:
        """The last hello that was read. It waits for the first."""
        deadline = Deadline(self.timeout)
        while not self._decoder.layout:
            if not self._fill(deadline, "hello"):
                raise Error(f"{self._source.name}: it has ended without a hello")
        return self._decoder.layout.hello

    @property
    def gaps(self) -> Tuple[Message, ...]:
        """Those that were read after the last frame, and that the next frame would bring."""
        return tuple(self._gaps)

    @property
    def events(self) -> Tuple[Message, ...]:
        """Those that were read after the last frame, and that the next frame would bring."""
        return tuple(self._events)

    def __next__(self) -> Frame:
        frame = self._next_frame(Deadline(self.timeout))
        if frame is None:
            raise StopIteration
        return frame

    def messages(self) -> Iterator[Union[Frame, Message]]:
        """Every message as soon as it comes, frames included. Each has a `type`."""
        # Unlike a generator, this goes on after a Timeout.
        return iter(lambda: self._next_message(Deadline(self.timeout), "message"), None)

    def latest(self) -> Optional[Frame]:
        """The newest frame that has arrived, or else the next to come, or None at the end.

        It brings the gaps and events of the frames that it passes over.
        """
        newest = self._next_frame(Deadline(self.timeout))
        if newest is None:
            return None
        gaps = collections.deque(newest.gaps, MOST_WAITING)
        events = collections.deque(newest.events, MOST_WAITING)
        now = Deadline(0)
        try:
            for frame in iter(lambda: self._next_frame(now), None):
                gaps += frame.gaps
                events += frame.events
                newest = frame
        except Error:
            pass  # A failure is raised again by the next call.
        newest.gaps, newest.events = tuple(gaps), tuple(events)
        return newest

    def collect(self, count: Optional[int] = None) -> Series:
        """The next `count` frames, fewer if the stream ends, or all to its end.

        An exception, even KeyboardInterrupt, has those up to there as its `series`.
        """
        series = Series(())
        try:
            self._fill_series(series, sys.maxsize if count is None else operator.index(count))
        except BaseException as interruption:
            vars(interruption)["series"] = series
            raise
        finally:
            series._index()
            gaps, events = self._take_waiting()
            series.gaps += gaps
            series.events += events
        return series

    def close(self) -> None:
        """A stream also closes at its end, after a `with` block, and when it is let go."""
        self._decoder.ready.clear()
        self._finish()

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, *_: Any) -> None:
        self.close()

    def __del__(self) -> None:
        self._finish()

    def __repr__(self) -> str:
        return f"<Stream of {self._source.name}>"

    def _fill_series(self, series: Series, count: int) -> None:
        if count < 0:
            raise ValueError(f"count must be None or at least 0, and is {count}")
        deadline = Deadline(self.timeout)
        while count > 0:
            layout = self._decoder.layout
            records = b"" if self._is_closed else self._decoder.take_records(count)
            if layout and records:
                series._add(layout, records, *self._take_waiting())
                count -= len(records) // layout.record_bytes
                if not self._decoder.ready:  # Else it is the last status among them.
                    continue
            message = self._next_message(deadline, "frame")
            if message is None:
                return
            if isinstance(message, Frame):
                series._add(message._layout, message._record, message.gaps, message.events)
                count, deadline = count - 1, Deadline(self.timeout)

    def _finish(self, failure: Optional[Error] = None) -> None:
        self._is_closed, self._failure = True, failure
        self._source.close()

    def _next_frame(self, deadline: Deadline) -> Optional[Frame]:
        while True:
            message = self._next_message(deadline, "frame")
            if not isinstance(message, Message):
                return message

    def _next_message(self, deadline: Deadline, awaited: str) -> Union[Frame, Message, None]:
        if not self._fill(deadline, awaited):
            return None
        message = self._decoder.ready.popleft()
        if isinstance(message, Message):
            self._note(message)
        elif self._gaps or self._events:
            message.gaps, message.events = self._take_waiting()
        return message

    def _take_waiting(self) -> Tuple[Tuple[Message, ...], Tuple[Message, ...]]:
        waiting = self.gaps, self.events
        self._gaps.clear()
        self._events.clear()
        return waiting

    def _note(self, message: Message) -> None:
        self._is_between_runs = message.type == "end"
        if message.type == "gap":
            self._gaps.append(message)
        elif message.type == "event":
            self._events.append(message)
        elif message.type == "status":
            self.status = message
        elif message.type == "hello" and self.status and self.status.get("run") != message["run"]:
            self.status = None
        elif message.type == "end":
            failure = f"the daemon has failed: {message['error']!r}" if "error" in message else None
            if not self._outlasts_runs:
                self._finish(Disconnected(f"{self._source.name}: {failure}") if failure else None)
            elif failure:
                self._source.warn(failure)

    def _fill(self, deadline: Deadline, awaited: str) -> bool:
        """Reads until a message is ready. False at the end."""
        while not self._decoder.ready and not self._is_closed:
            try:
                self._read_packet(deadline)
            except Timeout:
                raise Timeout(self._explain_silence(awaited)) from None
            except Disconnected as error:
                self._finish(error)
            except ProtocolError as error:
                self._finish(ProtocolError(f"{self._source.name}: {error}. {self._source.advice}"))
        if self._failure:  # A new one each time, so that none loses its `series`.
            raise type(self._failure)(*self._failure.args)
        return bool(self._decoder.ready)

    def _read_packet(self, deadline: Deadline) -> None:
        packet = self._source.receive(deadline)
        if packet is None:
            if self._source.last_error and not self._decoder.layout:
                raise ProtocolError(self._source.last_error)
            self._finish()
            return
        try:
            self._decoder.add_packet(packet)
        except ProtocolError as error:
            self._source.reject(error)

    def _explain_silence(self, awaited: str) -> str:
        reason = self._source.last_error
        if not reason and self._is_between_runs:
            reason = "the daemon has ended its run"
        elif not reason and self.status:
            reason = f"the daemon's source was last {self.status.get('source')!r}"
        text = f"{self._source.name}: no {awaited} within {self.timeout} s"
        return f"{text}: {reason}" if reason else text


def connect(
    address: str,
    *,
    timeout: Optional[float] = None,
    reconnect: bool = False,
    interface: Optional[str] = None,
) -> Stream:
    """Reads an output of a running daemon, in either encoding.

    address: HOST:PORT of a tcp output, or udp://HOST:PORT to which a udp output sends.
    timeout: the seconds to wait for each frame or message, before Timeout is raised.
    reconnect: wait for a daemon that is absent or restarts. The stream then has no end.
    interface: the name of the one on which to join a multicast group.
    """
    scheme, host, port = parse_address(address)
    if scheme == "udp":
        return Stream(UdpSource(address, host, port, interface), timeout, reconnect)
    if interface:
        raise ValueError("interface is for multicast; write the address as udp://GROUP:PORT")
    return Stream(TcpSource(address, host, port, reconnect, Deadline(timeout)), timeout, reconnect)


def open(file: Union[str, "os.PathLike[str]", BinaryIO]) -> Stream:
    """Reads what a file output has written, in JSON or binary, through all its runs; or an HDF5
    recording or a folder of them, which needs h5py.

    file: a path, or a file that is open in binary mode, such as a pipe. That one is left open.
    """
    if isinstance(file, (str, os.PathLike)):
        path = os.fspath(file)
        path, *later_paths = (list_recordings(path) if os.path.isdir(path) else []) or [path]
        source = FileSource(path, builtins.open(path, "rb"), is_own=True)  # noqa: SIM115
        if later_paths:
            return Stream(Hdf5Source(source, later_paths), None, outlasts_runs=True)
    elif hasattr(file, "encoding"):
        raise TypeError("the file is open for text; open it with 'rb', or give sys.stdin.buffer")
    else:
        source = FileSource(str(getattr(file, "name", "the file")), file, is_own=False)
    return Stream(Hdf5Source(source) if is_hdf5(source.file) else source, None, outlasts_runs=True)
