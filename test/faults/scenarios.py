"""What a trial does with its daemon, and what must hold whichever call has failed."""

import contextlib
import csv
import json
import re
import signal

from job import BEAM_MEASURES, EDITS, FRAMES, expected_rois
from protocol import HEADER, PIECE, assert_accounted, of_type
from reference import assert_fields
from trial import ExitedError

# How the daemon and its libraries word what the injector does.
CAUSE = re.compile(
    "memory|Too many open files|No buffer space|No space left|Input/output error"
    "|Resource temporarily unavailable|Service Unavailable|disk of .* is full"
    "|name cannot be looked up",
    re.IGNORECASE,
)
# What the job, or a busy machine, gives without any fault; and the totals at the end.
ORDINARY = re.compile(
    "unfinished record|Connection refused|did not reach the broker|CPUs|older than|need a restart"
    "|lost to an output|lost or damaged"
)
CONTROLS = {
    "Auto Exposure": "1",
    "Exposure Time, Absolute": "20",
    "Gain": "2",
    "Horizontal Flip": "1",
}
KIND_RECORD = 2
MOST_REFUSALS = 20
EXPECTED = {width: expected_rois(width) for width in (6, 7)}
_verified = set()


def complaints(trial):
    lines = (line for line in trial.own_lines if line.startswith(("error", "warning")))
    return [line for line in lines if not ORDINARY.search(line)]


def complains_of(trial, words):
    return any(words in line for line in complaints(trial))


def picture_of(seq):
    """Only the first is dark, so that the rule is raised once."""
    return seq and (seq - 1) % (len(FRAMES) - 1) + 1


def measure_frames(job, trial, *seqs):
    before = len(trial.out)
    for seq in seqs:
        job.camera.deliver(FRAMES[picture_of(seq)], seq)
    trial.wait_until(lambda: b'"seq":%d,"layout"' % seqs[-1] in trial.out[before:])
    job.receive()


def assert_right(frame, width):
    """The reference is slow, and most trials give the same numbers."""
    key = (picture_of(frame["seq"]), width, str(frame["rois"]))
    if key not in _verified:
        expected = EXPECTED[width][picture_of(frame["seq"])]
        assert frame["rois"].keys() == expected.keys()
        for name, fields in expected.items():
            assert_fields(frame["rois"][name], fields)
        _verified.add(key)


def assert_outputs(job, trial, widths):
    """`widths` has the beam's width for each frame."""
    messages = [json.loads(line) for line in trial.out.splitlines()]
    frames = of_type(messages, "frame")
    assert_accounted(messages, end=len(widths))
    for frame, width in zip(frames, widths, strict=True):
        assert_right(frame, width)
    assert {hello["fps"] for hello in of_type(messages, "hello") if hello["layout"]} == {500}

    with (job.folder / "results.csv").open() as file:
        rows = [row for row in csv.reader(file) if row[0] != "seq"]
    assert [int(row[5]) for row in rows] == [77, *(own["rois"]["beam"]["sum"] for own in frames)]
    job.receive()
    first_pieces = [own for own in job.datagrams if PIECE.unpack_from(own)[3] == 0]
    kinds = [HEADER.unpack_from(piece, PIECE.size)[2] for piece in first_pieces]
    assert kinds.count(KIND_RECORD) == len(widths) or complains_of(trial, "output push")


def assert_clear_failure(trial):
    """Status 78 would tell systemd that starting again is of no use."""
    assert trial.status == 1
    assert any(line.startswith("error: ") and CAUSE.search(line) for line in trial.own_lines)


def await_start(trial):
    trial.start()
    trial.wait_until(lambda: "buffers by" in trial.log and "cannot reach the broker" in trial.log)


def await_exit(trial):
    """After something that only a daemon which is ending may do."""
    trial.wait_until(lambda: False)


def stop(trial):
    trial.end()
    if trial.status != 0:
        raise ExitedError


def greeted_client(job, trial):
    for _ in range(2):
        with contextlib.suppress(ConnectionError), contextlib.ExitStack() as stack:
            client = stack.enter_context(job.connect("tcp"))
            if trial.receive(client).startswith(b'{"type":"hello"'):
                return stack.pop_all()
    return await_exit(trial)


def start_up(job, trial):
    """Up to a first client and a first clip, and on to the exit."""
    trial.arm()
    await_start(trial)
    with greeted_client(job, trial):
        measure_frames(job, trial, 0, 1, 2)
        trial.wait_until(lambda: "rule hot: " in trial.log)
        stop(trial)
    assert_outputs(job, trial, [6, 6, 6])
    assert job.controls() == CONTROLS
    assert len(list(job.folder.glob("clips/hot/*.y4m"))) == 1 or complains_of(trial, "is lost")
    assert json.loads((job.folder / "trace.json").read_bytes())["traceEvents"]
    assert len((job.folder / "state/token").read_text()) == 49


def change_while_measuring(job, trial, change, width=6, controls=None):
    """`change` tries to give the beam that width and the camera those controls, and returns None or
    why it could not. A refusal leaves all as it was, so the same daemon serves for the next fault,
    until a change goes through."""
    await_start(trial)
    measure_frames(job, trial, 0)
    widths = [6]
    for _ in range(MOST_REFUSALS):
        trial.arm(spares_libevent=change is not hang_up)
        if (refusal := change(job, trial)) is None:
            break
        assert trial.is_struck, refusal
        if not CAUSE.search(refusal):
            await_exit(trial)
        assert job.controls() == CONTROLS
        measure_frames(job, trial, len(widths))
        widths.append(6)
    else:
        assert change(job, trial) is None
    assert job.controls() == CONTROLS | (controls or {})
    measure_frames(job, trial, len(widths))
    stop(trial)
    assert_outputs(job, trial, [*widths, width])


def hang_up(job, trial):
    job.configure(beam=7, gain=4, batch=5)
    before = len(trial.log)
    trial.send(signal.SIGHUP)
    ending = re.compile("is reloaded|(error: .*); nothing has changed")
    refusal = trial.wait_until(lambda: ending.search(trial.log, before))[1]
    trial.wait_until(lambda: refusal or "need a restart: pipeline.max_batch\n" in trial.log)
    return refusal


def reload(job, trial):
    change_while_measuring(job, trial, hang_up, 7, {"Gain": "4"})


def ask(job, trial, method, path, body=""):
    """The status and the body, as far as they come."""
    token = (job.folder / "state/token").read_text().strip()
    headers = f"Host: localhost\r\nAuthorization: Bearer {token}\r\nConnection: close\r\n"
    request = f"{method} /api/v1/{path} HTTP/1.1\r\n{headers}Content-Length: {len(body)}\r\n\r\n"
    answer = b""
    with contextlib.suppress(ConnectionError), job.connect("http") as connection:
        connection.sendall((request + body).encode())
        while data := trial.receive(connection):
            answer += data
    head, _, text = answer.decode().partition("\r\n\r\n")
    return int(head[9:12] or 0), text


def edit(method, path, body, sign):
    """`sign` tells the saved edits after the change from those before."""

    def change(job, trial):
        saved = job.folder / "state/edits.ini"
        status, text = ask(job, trial, method, path, body)
        if not status:
            await_exit(trial)
        is_saved = sign in saved.read_text() if sign else not saved.exists()
        assert (is_saved and not sign) or all(own in saved.read_text() for own in EDITS.split("\n"))
        if (status, text) == (500, "") and is_saved:  # There was no memory to say that it is done.
            return None
        assert status == 200 if is_saved else status >= 500, (status, text)
        return None if is_saved else text

    return change


def edit_roi(job, trial):
    body = json.dumps({"rect": [0, 0, 7, 5], "measure": BEAM_MEASURES})
    change_while_measuring(job, trial, edit("PUT", "rois/beam", body, "0, 0, 7, 5"), width=7)


def edit_control(job, trial):
    change = edit("PUT", "controls/gain", '{"value": 4}', "gain = 4")
    change_while_measuring(job, trial, change, controls={"Gain": "4"})


def discard_edits(job, trial):
    change = edit("DELETE", "edits", "", None)
    change_while_measuring(job, trial, change, controls={"Horizontal Flip": "0"})
