"""The child process of a Python plugin. It is built into roicastd, and runs on Python 3.6 or later.

The daemon first sends messages on a socket: the plugin's text, each ROI, and last a generation.
Each is a line of JSON and then its number of `bytes`. After that, calls and answers go through two
pipes, and pixels and results through shared memory. worker.h has the daemon's side.
"""

import sys

if sys.path and not sys.path[0]:
    del sys.path[0]  # The daemon's working folder must not hide a module.

import contextlib
import faulthandler
import io
import json
import linecache
import mmap
import os
import signal
import struct
import time
import traceback
import types
import warnings
from typing import Any, BinaryIO, Callable, Dict, List, Set, Tuple

CONTROL, LIFELINE, MEMORY, CALLS, ANSWERS = range(3, 8)
CALL, ANSWER = struct.Struct("II"), struct.Struct("IId")
DTYPES = {"uint8": 1, "uint16": 2, "int64": 5, "float64": 7}  # As in enum roicast_dtype.
MOST_AXES, MOST_FAULTS, MOST_TRACEBACK_LINES = 4, 16, 50
PATH = sys.argv[2]

Message = Dict[str, Any]
Measure = Callable[[Any, "Roi"], Any]
np: Any


class Refusal(Exception):
    """A mistake that needs no traceback."""


class Roi:
    """The second argument of `measure`."""

    def __init__(self, name: str, box: List[int], mask: Any, settings: Dict[str, str]) -> None:
        self.name = name
        self.box = tuple(box)
        self.mask = mask
        self.settings = dict(settings)
        self.seq = np.zeros(1, np.int64)
        self.state: Dict[Any, Any] = {}


def send(**message: Any) -> None:
    data = json.dumps(message, ensure_ascii=False).encode(errors="replace") + b"\n"
    data = data.replace(b"\\u0000", b"\\u003f")  # The daemon's strings cannot hold a NUL.
    while data:
        data = data[os.write(CONTROL, data) :]


def receive(control: BinaryIO) -> Tuple[Message, bytes]:
    line = control.readline()
    if not line:
        sys.exit()
    message = json.loads(line.decode())
    return message, control.read(message["bytes"])


def describe(error: BaseException) -> Dict[str, str]:
    """In one line; as a traceback of the plugin's own frames; and its place, to tell it by."""
    if isinstance(error, Refusal):
        return {"error": str(error), "traceback": str(error), "place": str(error).split(":")[0]}
    stack = [at for at in traceback.extract_tb(error.__traceback__) if at.filename != "<stdin>"]
    what = traceback.format_exception_only(type(error), error)
    own = [f"{PATH}:{at.lineno}: " for at in stack if at.filename == PATH]
    if isinstance(error, SyntaxError) and error.filename == PATH:
        own.append(f"{PATH}:{error.lineno}: ")
    calls = "".join(traceback.format_list(stack)).splitlines(True)[-MOST_TRACEBACK_LINES:]
    return {
        "error": ("".join(own[-1:]) + what[-1]).splitlines()[0][:500],
        "traceback": "".join(["Traceback (most recent call last):\n", *calls, *what])[:20000],
        "place": str([type(error), [(at.filename, at.lineno) for at in stack[-20:]]]),
    }


def load(text: bytes) -> Measure:
    """From the daemon's copy, so that a later edit of the file changes nothing."""
    global np
    try:
        import numpy as np
    except ImportError as error:
        raise Refusal(
            f"{sys.executable} cannot import NumPy ({str(error).strip().splitlines()[0]}); "
            "install it, or give the plugin's key python an interpreter that has it"
        ) from None
    path = os.path.abspath(PATH)
    sys.argv = [PATH]
    # Last, since the file may well have the name of a module that it imports.
    sys.path.append(os.path.dirname(path))
    linecache.cache[PATH] = (len(text), None, text.decode(errors="replace").splitlines(True), PATH)
    module = sys.modules["roicast_plugin"] = types.ModuleType("roicast_plugin")
    module.__file__ = path
    exec(compile(text, PATH, "exec"), vars(module))
    if not callable(getattr(module, "measure", None)):
        raise Refusal(f"{PATH} defines no function measure(frames, roi)")
    measure: Measure = module.measure
    return measure


def as_array(name: str, value: Any, frame_count: int) -> Any:
    try:
        array = np.asarray(value)
    except Exception as error:
        raise Refusal(f"field '{name}': it is no NumPy array: {error}") from None
    if array.dtype.kind not in "biuf":
        raise Refusal(f"field '{name}': its type is {array.dtype}, and must be a real number's")
    if array.shape[:1] != (frame_count,):
        raise Refusal(
            f"field '{name}': its shape is {array.shape}, "
            f"but its first axis must be the batch, which is {frame_count} long"
        )
    return array


def check_is_dict(result: Any) -> None:
    if not isinstance(result, dict) or not all(isinstance(name, str) for name in result):
        raise Refusal(f"measure must return a dict of names and arrays: it gave {result!r:.80}")


class Field:
    def __init__(self, name: str, trial: Any, offset: int) -> None:
        array = as_array(name, trial, 1)
        if array.ndim > MOST_AXES + 1 or array.size == 0:
            raise Refusal(
                f"field '{name}': its shape is {array.shape}, "
                f"but it may have {MOST_AXES} axes after the batch, and none of length 0"
            )
        self.name, self.offset, self.shape, self.given = name, offset, array.shape[1:], array.dtype
        # One whole number travels in 64 bits, so that it has a null.
        is_kept = array.dtype.name in ("uint8", "uint16") and array.size > 1
        other = "float64" if array.dtype.kind == "f" else "int64"
        self.dtype = np.dtype(array.dtype.name if is_kept else other)
        self.bytes = array.size * self.dtype.itemsize

    def convert(self, value: Any, frame_count: int) -> Any:
        array = as_array(self.name, value, frame_count)
        if array.shape[1:] != self.shape:
            raise Refusal(
                f"field '{self.name}': its shape after the batch is {array.shape[1:]}, "
                f"but was {self.shape} in the trial call"
            )
        if not np.can_cast(
            array.dtype, self.dtype, "safe" if self.dtype.kind == "u" else "same_kind"
        ):
            raise Refusal(
                f"field '{self.name}': its type is {array.dtype}, "
                f"but was {self.given} in the trial call"
            )
        return array


class Slot:
    """One ROI, with its fields and its part of the shared memory."""

    def __init__(self, measure: Measure, plugin: Message, place: Message, mask: bytes) -> None:
        self.place, self.has_failed = place, place["has_failed"]
        self.shape = place["box"][3], place["box"][2]
        self.dtype = np.dtype(f"u{plugin['sample_bytes']}")
        flags = np.frombuffer(mask, np.bool_).reshape(self.shape)
        self.roi = Roi(place["name"], place["box"], flags, plugin["settings"])

        zeros = np.zeros((1, *self.shape), self.dtype)
        zeros.flags.writeable = False
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # Zeros invite a division by zero.
            result = measure(zeros, self.roi)
        self.roi.state = {}
        check_is_dict(result)
        self.fields: List[Field] = []
        self.result_bytes = 0
        for name, value in result.items():
            self.fields.append(Field(name, value, self.result_bytes))
            self.result_bytes += (
                -(-self.fields[-1].bytes // place["alignment"]) * place["alignment"]
            )
        self.views: Dict[int, Tuple[Any, List[Tuple[Field, Any]]]] = {}

    def make_views(self, memory: mmap.mmap, count: int) -> Tuple[Any, List[Tuple[Field, Any]]]:
        """For calls with this many frames: the frames, and where each field goes."""
        frames = np.ndarray((count, *self.shape), self.dtype, memory, self.place["pixels"])
        frames.flags.writeable = False
        rows = np.ndarray((count, self.result_bytes), np.uint8, memory, self.place["results"])
        outs = []
        for field in self.fields:
            strides = rows.strides[:1] + np.empty(field.shape, field.dtype).strides
            outs.append(
                (field, np.ndarray((count, *field.shape), field.dtype, rows, field.offset, strides))
            )
        self.views[count] = frames, outs
        return frames, outs

    def refuse_names(self, result: Any) -> None:
        check_is_dict(result)
        for name in sorted(set(result) ^ {field.name for field in self.fields}):
            news = "the trial call did not give it" if name in result else "it is missing"
            raise Refusal(f"field '{name}': {news}")


def serve(measure: Measure, slots: List[Slot], max_batch: int, generation: int) -> None:
    """Every frame waits for this loop, so it makes as few calls as it can."""
    memory = mmap.mmap(MEMORY, 0)
    call_started = memoryview(memory)[:8].cast("d")
    seqs = np.ndarray(max_batch, np.int64, memory, 8)
    ndarray, now = np.ndarray, time.monotonic
    places: Set[str] = set()
    while True:
        call = os.read(CALLS, CALL.size)
        if not call:
            return
        addressee, count = CALL.unpack(call)
        if addressee != generation:
            continue
        failures = 0
        for slot in slots:
            call_started[0] = now()
            frames, outs = slot.views.get(count) or slot.make_views(memory, count)
            slot.roi.seq = seqs[:count].copy()
            try:
                result = measure(frames, slot.roi)
                if type(result) is not dict or len(result) != len(outs):
                    slot.refuse_names(result)
                for field, out in outs:
                    value = result.get(field.name)
                    if (
                        type(value) is not ndarray
                        or value.dtype is not field.given
                        or value.shape != out.shape
                    ):
                        slot.refuse_names(result)
                        value = field.convert(value, count)
                    out[...] = value
                memory[slot.has_failed] = 0
            except Exception as error:
                memory[slot.has_failed] = 1
                failures += 1
                fault = describe(error)
                if fault["place"] not in places and len(places) < MOST_FAULTS:
                    places.add(fault["place"])
                    heading = f"{slot.roi.name} has null fields, from seq {seqs[0]}:\n"
                    send(place=fault["place"], traceback=heading + fault["traceback"])
        call_started[0] = 0.0
        os.write(ANSWERS, ANSWER.pack(generation, failures, now()))


def prepare_process() -> None:
    for fd in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError):  # One of them was the listing's own.
            if fd > ANSWERS and os.get_inheritable(fd):
                os.close(fd)  # Such as a socket that the daemon got from systemd.
            elif fd >= CONTROL and fd != LIFELINE:
                os.set_inheritable(fd, False)
    # If memory runs out, the kernel is to end this process and not the daemon.
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")
    # Once a large block has been freed, glibc keeps smaller ones for reuse. Otherwise the pages of
    # NumPy's temporary arrays are faulted in anew in every call, which can double its time.
    bytes(30 << 20)
    sys.stdout = sys.stderr = io.TextIOWrapper(
        io.FileIO(1, "w", closefd=False), "utf-8", "backslashreplace", line_buffering=True
    )
    faulthandler.enable(CONTROL, all_threads=False)
    faulthandler.register(signal.SIGUSR2, CONTROL, all_threads=False, chain=True)


def main() -> None:
    prepare_process()
    with open(CONTROL, "rb", closefd=False) as control:
        plugin, text = receive(control)
        slots: List[Slot] = []
        try:
            measure = load(text)
            send()
            message, mask = receive(control)
            while "generation" not in message:
                slots.append(Slot(measure, plugin, message, mask))
                send(fields=[[f.name, DTYPES[f.dtype.name], f.shape] for f in slots[-1].fields])
                message, mask = receive(control)
        except Exception as error:
            send(**({"error": str(error)} if isinstance(error, Refusal) else describe(error)))
            return
    serve(measure, slots, plugin["max_batch"], message["generation"])


main()
