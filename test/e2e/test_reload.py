"""Reloading the files, by SIGHUP and through the API."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest
from fake_camera import HEIGHT, WIDTH
from harness import TcpClient, UdpClient, free_port, wait_until
from protocol import assert_accounted, of_type
from reference import correct
from scenes import (
    assert_results,
    ini,
    pgm,
    random_frames,
    raw_source,
    section,
    synthetic,
    tcp,
    udp,
    y4m,
)

LAYOUTS = [
    {"a": {"rect": (1, 2, 9, 5), "measure": "stats, centroid"}},
    {"b": {"rect": (0, 0, 24, 8), "measure": "profile_x, peak"}, "a": {"rect": (3, 3, 4, 4)}},
    {"a": {"rect": (2, 2, 9, 5), "measure": "stats, centroid", "threshold": 30000}},
]


def by_layout(messages):
    """The frames behind each hello, all of which must name its layout."""
    groups = {}
    for message in messages:
        if message["type"] == "hello":
            frames = groups.setdefault(layout := message["layout"], [])
        elif message["type"] == "frame":
            assert message["layout"] == layout
            frames.append(message)
    return groups


@pytest.mark.whole_pipeline
@pytest.mark.parametrize("encoding", ["json", "binary"])
def test_at_500_hz_each_frame_is_measured_once_and_by_one_layout(serve, tmp_path, encoding):
    """The ring outlasts any pause of a busy machine, so that a gap can only be the reload's."""
    frames, port = random_frames(7, 24, 8), free_port()
    (tmp_path / "frames.raw").write_bytes(frames.tobytes())
    settings = raw_source(frames, "frames.raw", fps=500, loop="yes")
    settings |= tcp(port, encoding=encoding, queue_kb=65536)
    daemon = serve(settings | section("pipeline", ring_frames=4096), ini(LAYOUTS[0]))
    client = TcpClient(port, daemon, encoding)

    for layout in range(2, 11):
        client.read_until("frame", layout=layout - 1)
        (tmp_path / "job.ini").write_text(ini(LAYOUTS[(layout - 1) % 3]))
        daemon.process.send_signal(signal.SIGHUP)
    client.read_until("frame", layout=10)
    daemon.stop()

    assert_accounted(client.read_to_end(), first=None)
    assert not of_type(client.seen, "gap")
    assert list(by_layout(client.seen)) == list(range(1, 11))
    for layout, measured in by_layout(client.seen).items():
        assert_results(measured, frames, LAYOUTS[(layout - 1) % 3])


@pytest.mark.whole_pipeline
def test_reloads_overtake_no_batch_that_is_in_flight(serve, api, tmp_path):
    """Each reload is asked for while the 35 frames before it are still being read and measured."""
    frames, port = random_frames(35, 24, 8), free_port()
    daemon = serve(tcp(port, queue_kb=65536), ini(LAYOUTS[0]), piped=frames)
    client = TcpClient(port, daemon)
    for layout in range(2, 8):
        (tmp_path / "job.ini").write_text(ini(LAYOUTS[(layout - 1) % 3]))
        daemon.feed(y4m(frames))
        assert api.reload() == {"layout": layout, "restart_needed": []}
    daemon.finish(data=y4m(frames))

    assert_accounted(client.read_to_end(), end=7 * len(frames))
    assert not of_type(client.seen, "gap") and len(by_layout(client.seen)[7]) >= len(frames)
    for layout, measured in by_layout(client.seen).items():
        assert_results(measured, frames, LAYOUTS[(layout - 1) % 3])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[roi a]\nrect = 0, 0, 4, 4\nmeasure = centriod\n", "job.ini:3: "),
        ("[roi a]\n\nrect = 900, 0, 4, 4\n", "job.ini:3: "),
        ("[roi a]\nmask = missing.pgm\n", "job.ini:2: "),
        ("[roi a\n", "job.ini:1: "),
        ("[roi b]\nrect = 0, 0, 4, 4\n", "output.live.rois"),
        (None, "job.ini"),
    ],
)
def test_a_bad_configuration_changes_nothing(serve, api, tmp_path, text, cause):
    frames, port = random_frames(2, 24, 8), free_port()
    daemon = serve(tcp(port, rois="a"), ini(LAYOUTS[0]), piped=frames)
    client = TcpClient(port, daemon)
    if text is None:
        (tmp_path / "job.ini").unlink()
    else:
        (tmp_path / "job.ini").write_text(text)
    daemon.process.send_signal(signal.SIGHUP)
    daemon.wait_for_log("nothing has changed")
    assert cause in daemon.log.splitlines()[-1] and cause in api.reload(422)["error"]
    metrics = api.metrics()
    assert metrics['reloads_total{result="refused"}'] == 2
    assert metrics["last_reload_successful"] == 0

    daemon.finish(data=y4m(frames))
    assert [len(measured) for measured in by_layout(client.read_to_end()).values()] == [2]
    assert_results(client.seen, frames, LAYOUTS[0])


def test_what_needs_a_restart_is_named_and_the_layout_stays(serve, api, tmp_path):
    daemon = serve(synthetic(), "[source]\nfps = 50\n")
    (tmp_path / "job.ini").write_text("[source]\nfps = 60\n[daemon]\nlog_level = warning\n")
    assert api.reload() == {"layout": 1, "restart_needed": ["source.fps"]}
    assert api.get("hello")["fps"] == 50
    assert "need a restart: source.fps" in daemon.stop().log and "measured " not in daemon.log


def test_a_new_http_section_needs_a_restart(start, tmp_path):
    (tmp_path / "job.ini").write_text("")
    daemon = start(synthetic(fps=20) | tcp(free_port()), file="job.ini")
    daemon.wait_for_log("measuring")
    (tmp_path / "job.ini").write_text("[http]\n")
    daemon.process.send_signal(signal.SIGHUP)
    daemon.wait_for_log("need a restart: http.enabled\n")


def test_a_running_output_keeps_the_names_that_it_started_with(serve, api, tmp_path):
    text = "[roi {0}]\nrect = 0, 0, 4, 4\n[output o]\ntype = file\npath = o.json\nrois = {0}\n"
    serve(text=text.format("beam"))
    (tmp_path / "job.ini").write_text(text.format("spot"))
    (tmp_path / "o.json").rename(tmp_path / "old.json")
    assert "output o keeps its rois and fields until a restart" in api.reload(422)["error"]
    wait_until((tmp_path / "o.json").exists, "the file to be opened again")


def test_a_configuration_from_a_pipe_is_not_read_again(start):
    daemon = start(synthetic(fps=20), file="/dev/stdin")
    daemon.feed(ini(LAYOUTS[0]).encode())
    daemon.process.stdin.close()
    daemon.wait_for_log("measuring")
    daemon.process.send_signal(signal.SIGHUP)
    daemon.wait_for_log("cannot be read again; nothing has changed")


def test_a_picture_that_changed_under_its_name_is_read_again(serve, api, tmp_path):
    frames, darks, port = random_frames(1, 24, 8), random_frames(2, 24, 8, top=900), free_port()
    (tmp_path / "dark.pgm").write_bytes(pgm(darks[0]))
    daemon = serve(tcp(port), "[correction]\ndark = dark.pgm\n", piped=frames)
    client = TcpClient(port, daemon)
    assert api.reload()["layout"] == 1
    for layout, dark in enumerate(darks, 1):
        (tmp_path / "dark.pgm").write_bytes(pgm(dark))
        assert api.reload()["layout"] == layout
        daemon.feed(y4m(frames))
        assert_results([client.read_until("frame", layout=layout)], correct(frames, dark)[0])


def test_each_kind_of_output_gets_the_hello_before_the_frames(serve, api, tmp_path):
    frames, port, pushed = random_frames(3, 24, 8), free_port(), UdpClient("binary")
    settings = tcp(port, delay_ms=300) | udp(pushed)
    settings |= section("output.record", type="file", path="-", encoding="binary")
    daemon = serve(settings, ini(LAYOUTS[0]), piped=frames)
    held = TcpClient(port, daemon)
    daemon.feed(y4m(frames))
    pushed.read_until("frame", seq=2)
    (tmp_path / "job.ini").write_text(ini(LAYOUTS[1]))
    api.reload()
    daemon.finish(data=y4m(frames))
    for messages in (held.read_to_end(), pushed.read_to_end(), daemon.messages("binary")):
        assert [len(measured) for measured in by_layout(messages).values()] == [3, 3]
        assert_results(by_layout(messages)[2], frames, LAYOUTS[1])


def test_a_reload_without_a_camera_holds_when_it_comes(start, camera, tmp_path):
    frames, port = random_frames(1, WIDTH, HEIGHT), free_port()
    (tmp_path / "job.ini").write_text("")
    daemon = start({"source.path": camera.path} | tcp(port), env=camera.env, file="job.ini")
    client = TcpClient(port, daemon)
    rois = {"late": {"rect": (1, 1, 5, 3)}}
    (tmp_path / "job.ini").write_text(ini(rois))
    daemon.process.send_signal(signal.SIGHUP)
    daemon.wait_for_log("is reloaded")
    camera.plug_in()
    camera.deliver(frames[0], 0)
    assert_results([client.read_until("frame")], frames, rois)


def test_a_thousand_reloads_leak_nothing(serve, api, tmp_path):
    """Under the sanitizers the exit status says so too, and the stand-in counts CUDA's memory."""
    daemon = serve(synthetic(fps=20), ini(LAYOUTS[0]))
    process, sizes = Path(f"/proc/{daemon.process.pid}"), []
    for layout in range(2, 1002):
        (tmp_path / "job.ini").write_text(ini(LAYOUTS[(layout - 1) % 3]))
        assert api.reload()["layout"] == layout
        if layout in (200, 1001):
            wait_until(lambda: api.metrics()["http_connections"] == 1, "connections to close")
            data_kb = int((process / "statm").read_text().split()[5]) * 4
            files = [fd for fd in (process / "fd").iterdir() if is_no_socket(fd)]
            sizes.append((data_kb, len(files), len(list((process / "task").iterdir()))))
    is_sanitized = "libasan" in (process / "maps").read_text()
    daemon.stop()
    growth = np.subtract(sizes[1], sizes[0])
    assert (is_sanitized or growth[0] < 200) and not growth[1:].any()


def is_no_socket(fd):
    """One of those may be closing."""
    try:
        return not fd.readlink().name.startswith("socket:")
    except FileNotFoundError:
        return False


@pytest.mark.whole_pipeline
def test_a_change_of_rules_alone_leaves_motion_its_previous_frame(serve, api, tmp_path):
    frames, port = random_frames(12, 24, 8), free_port()
    rois = {"a": {"rect": (1, 2, 9, 5), "measure": "motion"}}
    daemon = serve(tcp(port), ini(rois), piped=frames)
    client = TcpClient(port, daemon)
    for layout in (2, 3, 4):
        daemon.feed(y4m(frames[3 * layout - 6 :][:3]))
        (tmp_path / "job.ini").write_text(ini(rois) + f"[rule r]\nwhen = a.changed < {layout}\n")
        assert api.reload()["layout"] == layout
    daemon.finish(data=y4m(frames[9:]))

    measured = of_type(client.read_to_end(), "frame")
    assert [own["rois"]["a"]["changed"] for own in measured] == [None] + [45] * 11
    assert_results(measured, frames, rois)
    assert by_layout(client.seen)[4]


def test_sighup_during_the_start_waits_and_then_reloads(start, tmp_path):
    path = tmp_path / "job.ini"
    os.mkfifo(path)
    daemon = start(synthetic(fps=100), file="job.ini")
    with path.open("w") as being_read:
        path.unlink()
        path.write_text("[roi new]\nrect = 0, 0, 4, 4\n")
        daemon.process.send_signal(signal.SIGHUP)
        being_read.write("[roi old]\nrect = 0, 0, 4, 4\n")
    daemon.wait_for_log("the configuration is reloaded")
    wait_until(lambda: b'"rois":{"new"' in daemon.out, "a frame with the new ROI")
