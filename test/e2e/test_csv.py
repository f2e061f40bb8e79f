"""The CSV encoding."""

import csv
import io
import os
import signal
import subprocess

import pytest
from fake_camera import HEIGHT, WIDTH
from harness import TcpClient, free_port, wait_until
from protocol import of_type
from scenes import levels, random_frames, raw_source, rule, section, synthetic, tcp, to_file, y4m

FIXED = ["seq", "time_us", "mono_us", "gap_count", "gap_cause"]


def table(path="-", **keys):
    return to_file(path, "table", encoding="csv", **keys)


def rows_of(data):
    return list(csv.reader(io.StringIO(data.decode()), strict=True))


def first_column(path, count):
    """Once it has so many rows."""
    wait_until(lambda: path.exists() and path.read_bytes().count(b"\n") >= count, "the rows")
    return [row[0] for row in rows_of(path.read_bytes())]


def test_a_row_has_the_very_numbers_of_json(start, tmp_path):
    frames = random_frames(9, 24, 8)
    frames[4] = 0
    settings = section("roi.b", rect=(1, 1, 9, 5), measure="stats, centroid, motion, focus")
    settings |= section("roi.g", rect=(0, 0, 24, 8), grid="3x2", measure="peak")
    settings |= to_file() | table("t.csv") | rule("b.max < 1")
    messages = start(raw_source(frames) | settings).finish(data=frames.tobytes()).messages()
    header, *rows = rows_of((tmp_path / "t.csv").read_bytes())

    for row, frame in zip(rows, of_type(messages, "frame"), strict=True):
        expected = {name: frame.get(name) for name in FIXED}
        expected |= {f"{r}.{f}": v for r, own in frame["rois"].items() for f, v in own.items()}
        assert header == list(expected) and "g.1.2.peak_x" in header
        assert [float(cell) if cell else None for cell in row] == list(expected.values())
    assert rows[0][header.index("b.changed")] == rows[4][header.index("b.x")] == ""


def test_a_gap_is_a_row_and_a_late_camera_gives_one_header(capture, camera, tmp_path):
    daemon = capture(table("t.csv", fields="min, max"))
    daemon.wait_for_log("waiting for the camera")
    camera.plug_in()
    for sequence in (0, 4):
        camera.deliver(levels([7], WIDTH, HEIGHT)[0], sequence)
    assert first_column(tmp_path / "t.csv", 4) == ["seq", "0", "1", "4"]
    daemon.stop()
    rows = rows_of((tmp_path / "t.csv").read_bytes())
    assert rows[2:] == [["1", "", "", "3", "camera", "", ""], [*rows[3][:3], "", "", "7", "7"]]


def test_a_slow_reader_gets_gaps_as_wide_as_their_header(start, tmp_path):
    port = free_port()
    (tmp_path / "job.ini").write_text("[roi g]\nrect = 0, 0, 64, 48\ngrid = 4x4\n")
    settings = synthetic(fps=400) | table(queue_kb=1, delay_ms=200) | tcp(port, messages="status")
    daemon = start(settings, file="job.ini", stdout=subprocess.PIPE)
    client = TcpClient(port, daemon)
    wait_until(lambda: client.read_until("status")["dropped"]["slow_client"], "the pipe to fill")
    (tmp_path / "job.ini").write_text("")
    daemon.process.send_signal(signal.SIGHUP)
    client.read_until("hello", layout=2)
    daemon.process.terminate()

    seq, widths, causes = 0, [], set()
    for row in rows_of(daemon.process.stdout.read()):
        if row[0] == "seq":
            widths.append(len(row))
            continue
        assert (int(row[0]), len(row)) == (seq, widths[-1])
        seq += int(row[3] or 1)
        causes.add(row[4])
    assert widths == [5 + 16 * 6, 5 + 6] and "slow_client" in causes


def test_a_header_comes_with_a_new_file_or_layout_and_only_then(serve, api, tmp_path):
    frame, path = levels([3]), tmp_path / "t.csv"
    daemon = serve(table("t.csv"), "", piped=frame)

    def after_a_frame(count):
        daemon.feed(y4m(frame))
        return first_column(path, count)

    assert after_a_frame(2) == ["seq", "0"]
    (tmp_path / "job.ini").write_text("[rule new]\nwhen = frame.max > 1\n")
    assert api.reload()["layout"] == 2
    (tmp_path / "job.ini").write_text("")
    assert after_a_frame(3) == ["seq", "0", "1"]
    path.rename(tmp_path / "t.csv.1")
    api.reload()
    assert after_a_frame(2) == ["seq", "2"]
    os.truncate(path, 0)  # As logrotate's copytruncate does.
    assert after_a_frame(2) == ["seq", "3"]
    api.put("rois/a", rect="0, 0, 2, 2", measure="peak")
    assert after_a_frame(4) == ["seq", "3", "seq", "4"]
    assert rows_of(path.read_bytes())[2] == [*FIXED, "a.peak_x", "a.peak_y", "a.saturated"]
    assert "a cell of CSV" in api.put("rois/a", 422, rect="0,0,2,2", measure="ridge")["error"]


def test_no_name_starts_a_formula(start):
    settings = synthetic(frames=1) | table(fields="max")
    for name in ("-2", "1e5", "луч"):
        settings[f"roi.{name}.rect"] = "0, 0, 4, 4"
    assert rows_of(start(settings).finish().out)[0][5:] == ["'-2.max", "1e5.max", "луч.max"]


@pytest.mark.parametrize(
    ("keys", "status", "advice"),
    [
        ({}, 78, "a.histogram is an array, and a cell of CSV holds one number; set fields"),
        ({"fields": "below histogram"}, 78, "output.table.fields: a.histogram is an array"),
        ({"fields": "below"}, 0, "valid"),
        ({"rois": "b"}, 0, "valid"),
        ({"rois": "b", "messages": "frame event"}, 0, "send the events to another output"),
    ],
)
def test_what_a_table_cannot_hold_is_refused(command, keys, status, advice):
    settings = section("roi.a", rect="0,0,4,4", measure="histogram") | {"roi.b.rect": "0,0,4,4"}
    settings |= table() | section("output.table", **keys)
    options = [f"-s{key}={value}" for key, value in settings.items()]
    assert advice in command(*options, "--check", status=status).log
