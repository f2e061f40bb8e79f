"""roicastctl on an output."""

import json
import re
import shutil
import signal
import socket
import sys

import pytest
from harness import ROOT, TcpClient, free_port, wait_until
from programs import GOLDEN, Terminal
from protocol import of_type
from scenes import random_frames, raw_source, roi_settings, synthetic, tcp, to_file

JOB = """
[roi beam]
rect = 0, 0, 64, 48
measure = stats, profile_x
[roi spots]
rect = 0, 0, 64, 48
grid = 8x6
measure = centroid
threshold = 65535
[rule lit]
when = beam.max > 0
"""

# What would retitle the window, clear the screen, and turn the text around.
TRICK = "\033]0;owned\007\033[2J\u009b2J\u202e"


def tricky_recording(path):
    messages = [json.loads(line) for line in (GOLDEN / "stream.jsonl").read_text().splitlines()]
    for message in messages:
        for key in ("name", "format", "backend", "cause", "rule", "state", "source"):
            message.update({key: TRICK} if key in message else {})
    of_type(messages, "status")[0].update(rules={TRICK: TRICK}, latency_us={TRICK: {}})
    messages[-1]["error"] = TRICK
    text = "".join(json.dumps(message, ensure_ascii=False) + "\n" for message in messages)
    path.write_bytes(text.encode().replace(b'"due"', b'"\x9b2J"').replace(b'"run": ', b'"run":\r'))
    return messages


def is_harmless(text):
    return not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", text)


@pytest.mark.parametrize("name", ["stream.jsonl", "stream-64.bin"])
def test_dump_writes_the_bytes_of_the_golden_json_and_csv(ctl, name):
    fields = "--fields=sum,mean,max,x,y,changed,focus"
    assert ctl("dump", GOLDEN / name, "--csv", fields) == (GOLDEN / "stream.csv").read_text()
    assert ctl("dump", GOLDEN / name) == (GOLDEN / "stream.jsonl").read_text()


def test_dump_writes_the_csv_of_today_s_daemon(start, ctl, tmp_path):
    frames = random_frames(4, 16, 8)
    keys = {"rect": (0, 0, 16, 8), "measure": "stats centroid motion"}
    rois = roi_settings({"-a": keys | {"grid": "2x1"}, "光": keys | {"threshold": 65535}})
    files = to_file("a.bin", encoding="binary") | to_file("a.csv", "table", encoding="csv")
    start(raw_source(frames) | rois | files).finish(data=frames.tobytes())
    table = ctl("dump", "a.bin", "--csv")
    assert table == (tmp_path / "a.csv").read_text() and ",'-a.0.1.sum," in table


def test_dump_chooses_rois_and_fields_and_its_output_reads_again(ctl):
    chosen = ctl("dump", GOLDEN / "stream-64.bin", "-rspots.1", "-rbeam", "-fx, max", "-fx", "-n2")
    frames = of_type(map(json.loads, chosen.splitlines()), "frame")
    assert len(frames) == 2
    assert {roi: list(fields) for roi, fields in frames[1]["rois"].items()} == {
        "beam": ["max", "x"],
        **{f"spots.1.{column}": ["x"] for column in range(3)},
    }
    header, _, row = ctl("dump", "-", "--csv", input=chosen.encode()).splitlines()
    cells = [f"spots.{y}.{x}.x" for y in range(2) for x in range(3)]
    assert header.split(",")[5:] == ["beam.max", "beam.x", *cells]
    assert row.split(",")[5] == "65535" and row.split(",")[7:10] == [""] * 3


def test_an_array_that_comes_later_is_left_out_of_the_csv(launch, roicastctl, ctl, tmp_path):
    golden = GOLDEN / "stream.jsonl"
    (tmp_path / "a.json").write_text(ctl("dump", golden, "-fmax", "-n1") + golden.read_text())
    reader = launch(roicastctl, "dump", "a.json", "--csv", "-rbeam").wait()
    assert "beam.profile_x is an array" in reader.log
    rows = [line.split(",") for line in reader.out.decode().splitlines()]
    assert rows[0][5:] == ["beam.max"] and rows[-1][0] == "8"
    header = []
    for row in rows:
        header = row if row[0] == "seq" else header
        assert len(row) == len(header) and "beam.profile_x" not in header


def test_dump_says_why_it_prints_nothing(launch, roicastctl, tmp_path):
    (tmp_path / "a.json").write_text((GOLDEN / "stream.jsonl").read_text().splitlines()[0])
    assert "has seen no camera" in launch(roicastctl, "dump", "a.json", "--csv").wait().log
    with socket.create_server(("127.0.0.1", 0)) as mute:
        reader = launch(roicastctl, "dump", f"127.0.0.1:{mute.getsockname()[1]}")
        reader.wait_for_log("no hello has come from 127.0.0.1:")
        reader.stop()


def test_watch_says_when_status_is_overdue(launch, roicastctl):
    lines = (GOLDEN / "stream.jsonl").read_bytes().splitlines(keepends=True)
    status = next(line for line in lines if b'"source":"streaming"' in line)
    reader = launch(roicastctl, "watch", "-", "--json")
    reader.feed(lines[1] + status)
    wait_until(lambda: b'"state":"silent"' in reader.out, "the silence")
    assert reader.finish(data=status).messages()[-1]["state"] == "streaming"


@pytest.mark.parametrize(
    ("arguments", "status", "advice"),
    [
        ("dump GOLDEN --csv", 64, "beam.profile_x is an array, .* --fields"),
        ("dump GOLDEN -r spot", 64, "no ROI 'spot'; its sections are beam, spots, cells, größe$"),
        ("watch GOLDEN -r größe -f x", 64, "field 'x'; they have profile_x, focus$"),
        ("dump GOLDEN --rois=", 64, "--rois takes one name or more"),
        ("dump GOLDEN -fx -f,", 64, "--fields takes one name or more"),
        ("snapshot a.JPG", 64, "a snapshot is a PNG, TIFF or PGM image"),
        ("dump GOLDEN -n 0", 64, "--count takes a whole number"),
        ("dump GOLDEN -s soon", 64, "--seconds takes a number"),
        ("dump GOLDEN --csv --json", 64, "one of --json and --csv"),
        ("dump GOLDEN --average 2", 64, "--average does not go with dump"),
        ("dump GOLDEN GOLDEN", 64, r"usage: roicastctl dump \[ADDRESS\]"),
        ("dump 127.0.0.1:65536", 64, "from 1 to 65535"),
        ("dump ::1:7400", 64, r"\[IPV6\]:PORT"),
        ("dump http://127.0.0.1:PORT", 64, "not the address of an output"),
        ("dump udp://127.0.0.1:PORT?ttl=1", 64, "interface=NAME"),
        ("dump udp://127.0.0.1:PORT?interface=lo", 1, "no multicast group"),
        ("dump board", 1, r"cannot open the file 'board' \(a daemon is HOST:PORT\)"),
        ("dump .", 1, "Is a directory"),
        ("dump 127.0.0.1:PORT", 69, "Connection refused; check that roicastd is running"),
        ("watch 127.0.0.1:PORT -s 0.1", 69, "check that roicastd is running"),
        ("dump udp://127.0.0.1:PORT -s 0.1", 69, "nothing has come from udp://"),
        ("status -H 127.0.0.1:PORT", 69, r"Connection refused; .* \[http\] section"),
        ("status -H ftp://127.0.0.1:PORT", 64, "or https://HOST:PORT"),
        ("status -H 127.0.0.1:PORT --ca-file GOLDEN", 64, "goes with --http https://"),
        ("status --token secret", 64, "^(?!.*secret).*other users can read a command line"),
        ("roi set rect=0,0,1,1 a=b", 64, "name comes first"),
        ("roi move", 64, "list, set or delete"),
        ("--colour", 64, "unknown option --colour; see roicastctl --help"),
        ("", 64, "give a command"),
    ],
)
def test_an_error_says_what_to_do(ctl, arguments, status, advice):
    words = arguments.replace("PORT", str(free_port())).split()
    words = [GOLDEN / "stream.jsonl" if word == "GOLDEN" else word for word in words]
    assert re.search(advice, ctl(*words, status=status).strip())


def test_dump_reads_past_damage_and_then_fails(launch, roicastctl, ctl, tmp_path):
    data = (GOLDEN / "stream-64.bin").read_bytes()
    second = data.index(b"ROIC\1\2", data.index(b"ROIC\1\2") + 1)
    (tmp_path / "a.bin").write_bytes(data[:second] + b"junk" + data[second + 4 : -9])
    reader = launch(roicastctl, "dump", "a.bin").wait(1)
    assert "cut short" in reader.log and reader.log.endswith("passed over in 2 places\n")
    assert [frame["seq"] for frame in of_type(reader.messages(), "frame")] == [0, 2, 5, 6, 7]
    assert reader.wait_for("gap", seq=1)["count"] == 1
    assert f"at byte {second}: " in reader.log
    assert "holds no results" in ctl("dump", GOLDEN / "stream.csv", status=1)


def test_an_editors_byte_order_mark_is_no_damage(ctl, tmp_path):
    (tmp_path / "a.jsonl").write_bytes(b"\xef\xbb\xbf" + (GOLDEN / "stream.jsonl").read_bytes())
    assert ctl("dump", "a.jsonl") == ctl("dump", GOLDEN / "stream.jsonl") != ""
    full = ["sh", "-c", 'exec "$@" > /dev/full', "sh"]
    assert "No space left" in ctl("dump", GOLDEN / "stream.jsonl", wrapper=full, status=1)


def test_dump_fails_when_the_daemon_dies_unless_it_follows(start, launch, roicastctl):
    port = free_port()
    follower = launch(roicastctl, "dump", f"127.0.0.1:{port}", "--follow")
    follower.wait_for_log("trying again")
    daemon = start(synthetic(fps=100) | tcp(port))
    follower.wait_for("frame")
    plain = launch(roicastctl, "dump", f"127.0.0.1:{port}")
    plain.wait_for("frame")
    daemon.stop(-9, signal.SIGKILL)
    assert "leaves out end; --follow would connect again" in plain.wait(69).log

    daemon = start(synthetic(fps=100) | tcp(port))
    run = TcpClient(port, daemon).hello["run"]
    follower.wait_for("frame", run=run)
    daemon.stop()
    follower.wait_for("end", run=run)
    wait_until(lambda: follower.log.count("trying again") == 3, "the third attempt")
    assert follower.stop(0, signal.SIGINT).out.endswith(b"}\n")


def test_no_text_of_a_message_reaches_the_terminal_as_a_control(ctl, launch, roicastctl, tmp_path):
    messages = tricky_recording(tmp_path / "a.json")
    for arguments in ("dump", "dump --csv -fx", "watch", "watch --json"):
        reader = launch(roicastctl, *arguments.split(), "a.json").wait()
        assert is_harmless(reader.out.decode() + reader.log), arguments
    assert "?]0;owned??[2J?2J?" in ctl("watch", "a.json")
    dumped = [json.loads(line) for line in ctl("dump", "a.json").splitlines()]
    assert of_type(dumped, "event") == of_type(messages, "event")


def test_watch_without_a_terminal_prints_the_last_state(ctl):
    text = ctl("watch", GOLDEN / "stream-64.bin")
    assert "ended, 16x8 Y16" in text and "seq 7, 6 received, 3 lost (camera 3)" in text
    assert re.search(r"ROI +count +sum +mean.*\nbeam +15 +122401 +8160\.067 ", text)
    assert re.search(r"\ngröße +\[1\] +null\n", text) and "hot raised at seq 7, value 63000" in text
    assert re.search(r"\ntotal( +\d+){4}\n", text) and "rules: hot RAISED" in text

    summary = json.loads(
        ctl("watch", GOLDEN / "every-2.bin", "-j", "-rbeam", "-fmax").splitlines()[-1]
    )
    assert (summary["received"], summary["lost"]) == (3, {"camera": 2})
    assert summary["rois"] == {"beam": {"max": 52000}}


def test_watch_scrolls_fits_any_size_and_outlasts_the_daemon(serve, roicastctl):
    daemon = serve(text=JOB, encoding="binary")
    with Terminal([roicastctl, "watch"]) as terminal:
        terminal.wait_for(r"^job: streaming, 64x48 Y16 at 200 fps")
        lines = terminal.wait_for(r"^[1-9]\d*\.\d frames/s(.*\n)+latency in us: p50 \d+")
        assert len(lines) == 24 and lines[2] == "rules: lit RAISED"
        assert re.match(r"beam +3072 +\d+ +\d+\.\d{3} ", lines[5])

        terminal.type("\033[B\033[B\033[Aj")
        terminal.wait_for("^-- lines 3 to ")
        terminal.type("G")
        terminal.wait_for(r"^spots\.5\.7(?: +null)+\n-- lines \d+ to (\d+) of \1;")
        for columns, rows in ((30, 8), (13, 3), (1, 1), (200, 70)):
            terminal.resize(columns, rows)
            lines = terminal.wait_for(rf"\A.*(\n.*){{{rows - 1}}}\Z")
            assert max(map(len, lines)) <= columns
        terminal.wait_for(r"^compute( +\d+){4}$")

        daemon.stop()
        terminal.wait_for(r"^job: ended(.*\n)+.*; trying again")
        serve(text="[roi other]\nrect = 0, 0, 2, 2\n")
        terminal.wait_for(r"^other +4 ")
        terminal.type("q")
        assert terminal.finish().endswith(b"\033[?25h\033[?1049l")


@pytest.mark.parametrize("way", ["Ctrl-C", "SIGTERM", "error"])
def test_watch_gives_the_terminal_back(serve, roicastctl, way):
    serve()
    with Terminal([roicastctl, "watch", "-r", "nil" if way == "error" else "frame"]) as terminal:
        if way != "error":
            terminal.wait_for("^frame +3072 ")
            terminal.type("\003") if way == "Ctrl-C" else terminal.process.terminate()
        rest = terminal.finish(64 if way == "error" else 0).split(b"\033[?25h\033[?1049l")[1]
        assert rest.startswith(b"roicastctl: the output has no") if way == "error" else not rest


def test_the_installed_watch_py_keeps_its_flags_and_ends_with_the_daemon(
    start, launch, roicastctl, tmp_path
):
    for folder, file in (("bin", roicastctl), ("share/roicast", ROOT / "src/client/ctl/watch.py")):
        (tmp_path / folder).mkdir(parents=True)
        shutil.copy(file, tmp_path / folder)
    port = free_port()
    command = [sys.executable, tmp_path / "share/roicast/watch.py", f"127.0.0.1:{port}"]
    assert "Connection refused" in launch(*command).wait(1).log

    for number, daemon_status, status in ((signal.SIGTERM, 0, 0), (signal.SIGKILL, -9, 1)):
        daemon = start(synthetic(fps=100) | tcp(port))
        assert TcpClient(port, daemon).hello
        watchers = [launch(*command), launch(*command)]
        timed = launch(*command, "--seconds", "1", "--title", "one", "--title=-two").wait()
        assert timed.out.startswith(b"one\n-two\n")
        wait_until(lambda own=watchers: all(b"frames/s" in each.out for each in own), "the tables")
        watchers[0].stop()
        daemon.stop(daemon_status, number)
        watchers[1].wait(status)
