"""The soak's checks pass a right run, and fail on each fault that they are there to find."""

import copy
import subprocess
import sys

import pytest
from audit import RememberingDecoder, WholeAudit
from job import FRAMES, WHEN
from keeper import job_text
from scenes import raw_source, rule, to_file
from vitals import assert_flat, vitals_at_rest

LAYOUTS = {1: {"beam": 1}, 2: {"beam": 1}}


def place_of(messages, kind, **fields):
    wanted = {"type": kind, **fields}.items()
    return next(i for i, message in enumerate(messages) if wanted <= message.items())


def gap(frame, cause="slow_client", count=1):
    return {"type": "gap", "run": frame["run"], "seq": frame["seq"], "count": count, "cause": cause}


def nudged(frame):
    frame = copy.deepcopy(frame)
    frame["rois"]["beam"]["mean"] += 1e-4
    return frame


# What takes the place of frame 300, whose numbers have passed once as those of frame 49.
FAULTS = [
    (lambda frame, _: [], "a seq is missing"),
    (lambda frame, _: [frame, frame], "a seq comes twice"),
    (lambda frame, _: [gap(frame, count=2)], "a seq comes twice"),
    (lambda frame, _: [gap(frame, "camera")], "'changed', .*, None"),
    (lambda frame, before: [frame | {"rois": before["rois"]}], "sum"),
    (lambda frame, _: [nudged(frame)], "mean"),
    (lambda frame, _: [frame | {"layout": 2}], "not behind its hello"),
    (lambda frame, before: [frame | {"mono_us": before["mono_us"] - 1}], "time runs backwards"),
    (lambda frame, _: [frame | {"rois": {}}], "other ROIs"),
]


@pytest.mark.parametrize("encoding", ["json", "binary"])
def test_the_audit_finds_each_fault_in_a_real_stream(start, tmp_path, encoding):
    (tmp_path / "job.ini").write_text(job_text(1))
    settings = raw_source(FRAMES) | rule(WHEN) | to_file(encoding=encoding, messages="frame,event")
    daemon = start(settings, file="job.ini").finish(data=2 * FRAMES.tobytes())
    messages = RememberingDecoder(encoding).feed(daemon.out)
    for message in messages:  # Without fps, two frames may be read in one microsecond.
        message["mono_us"] = message.get("seq")

    def judge(place, replacements):
        audit = WholeAudit(LAYOUTS, first_seq=0)
        audit.take_all([*messages[:place], *replacements, *messages[place + 1 :]])
        return audit.counts

    place, event = place_of(messages, "frame", seq=300), place_of(messages, "event", seq=105)
    counts = judge(place, [gap(messages[place])])
    assert (counts["frame"], counts["slow_client"], counts["event"]) == (501, 1, 4)
    faults = [(place, make(messages[place], messages[place - 1]), text) for make, text in FAULTS]
    faults += [(event, [], "an event is missing"), (event, [messages[event]] * 2, "comes twice")]
    faults += [(event, [messages[event] | {"seq": 104}], "a false event"), (0, [], "no hello")]
    for where, replacements, text in faults:
        with pytest.raises(AssertionError, match=text):
            judge(where, replacements)


@pytest.mark.parametrize(
    ("leak", "text"),
    [
        ("b'x' * 400000", "memory grows"),
        ("open('/dev/null')", "descriptors grow"),
        ("threading.Thread(target=threading.Event().wait, daemon=True).start()", "threads grow"),
    ],
)
def test_a_leak_is_not_flat(leak, text):
    code = f"import sys, threading\nkept = []\nfor _ in sys.stdin: kept.append({leak}); print()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    history = []
    with subprocess.Popen([sys.executable, "-uc", code], **pipes) as leaker:
        for _ in range(4):
            leaker.stdin.write(b"\n")
            leaker.stdout.readline()
            history.append(vitals_at_rest(leaker.pid, patience_s=0))
    assert_flat(history[:1] * 4)
    with pytest.raises(AssertionError, match=text):
        assert_flat(history)
