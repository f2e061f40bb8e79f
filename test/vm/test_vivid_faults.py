"""Each fault that vivid can inject is reported, and the same process goes on."""

import pytest
from protocol import assert_accounted, of_type
from scenes import section

SMALL = section("source", size="320x180", format="Y16", fps=15)
both_ways = pytest.mark.parametrize("io", ["mmap", "userptr"])


def read_frames(client, count):
    for _ in range(count):
        client.read_until("frame")


def assert_survived(service, client):
    client.read_until("status", source="streaming")
    read_frames(client, 5)
    assert_accounted(client.seen, first=None)
    assert len(of_type(client.seen, "hello")) <= 2 and service.show("NRestarts") == "0"


@both_ways
def test_dropped_and_damaged_buffers_are_gaps(service, vivid, io):
    vivid.load()
    client = service.start(SMALL | {"source.io": io})
    client.read_until("frame")

    def lost_so_far():
        assert len(client.seen) < 1000, "the losses are not reported"
        return client.read_until("status")["dropped"]["camera"]

    # Load causes losses too, so these are the least that must be reported.
    before = lost_so_far()
    for _ in range(5):
        vivid.control("inject_v4l2_buf_flag_error=1")
        injected_us = vivid.now_us()
        while client.read_until("frame")["mono_us"] < injected_us:
            pass
    while (flagged := lost_so_far()) < before + 5:
        pass
    vivid.control("percentage_of_dropped_buffers=60")
    while lost_so_far() < flagged + 20:
        pass
    vivid.control("percentage_of_dropped_buffers=0")
    assert "camera" in {gap["cause"] for gap in of_type(client.seen, "gap")}
    assert_survived(service, client)


@both_ways
def test_a_stall_is_logged_once_and_heals(service, vivid, io):
    vivid.load()
    client = service.start(SMALL | {"source.io": io})
    client.read_until("frame")
    vivid.control("percentage_of_dropped_buffers=100")
    for _ in range(3):
        client.read_until("status", source="stalled")
    vivid.control("percentage_of_dropped_buffers=0")
    assert_survived(service, client)
    assert service.log("-p warning").count("has stalled") == 1


@both_ways
@pytest.mark.parametrize(
    ("controls", "report"),
    [
        ("inject_fatal_streaming_error=1", "Input/output error"),
        ("inject_vidioc_qbuf_error=1", "Invalid argument"),
        # These two show only when the camera is opened again.
        ("inject_vidioc_reqbufs_error=1,inject_fatal_streaming_error=1", "Invalid argument"),
        ("inject_vidioc_streamon_error=1,inject_fatal_streaming_error=1", "Invalid argument"),
        ("disconnect=1", "is not there"),
    ],
    ids=["fatal", "qbuf", "reqbufs", "streamon", "disconnect"],
)
def test_a_failing_call_is_reported_and_survived(service, vivid, io, controls, report):
    vivid.load()
    client = service.start(SMALL | {"source.io": io})
    client.read_until("frame")
    vivid.guest.run(f"v4l2-ctl -c {controls}", status=None)  # After a disconnect it fails itself.
    service.wait_for_log(report)
    if io == "mmap" or "qbuf_error" not in controls:  # There the answer is to fall back at once.
        client.read_until("status", source="reconnecting")
    assert_survived(service, client)
    assert service.log("-p warning").count(report) == 1


def test_wrapping_counts_and_clocks_disturb_nothing(service, vivid):
    vivid.load()
    controls = section("controls", wrap_sequence_number=1, wrap_timestamp=1)
    client = service.start(SMALL | {"source.fps": 60} | controls)
    read_frames(client, 150)  # The count wraps after 128.
    assert_survived(service, client)
    frames = of_type(client.seen, "frame")
    times = [frame["mono_us"] for frame in frames]
    assert times == sorted(set(times))
    # No more frames are said to have been, than fit into the time.
    assert frames[-1]["seq"] - frames[0]["seq"] < (times[-1] - times[0]) * 60e-6 + 120


@both_ways
def test_twenty_unplugs_leak_nothing(guest, service, vivid, io):
    vivid.load()
    client = service.start(SMALL | {"source.io": io, "controls.brightness": 99})
    process = f"/proc/{service.show('MainPID')}"

    def unplug_and_return():
        vivid.unplug()
        client.read_until("status", source="reconnecting")
        plugged_us = vivid.now_us()
        vivid.plug_in()
        while client.read_until("frame")["mono_us"] < plugged_us:
            pass

    def holdings():
        # Each notification to systemd opens a socket for a moment.
        counts = guest.run(f"""
            for _ in 1 2 3 4 5; do ls {process}/fd | wc -l; done | sort -n | head -1
            ls {process}/task | wc -l
            wc -l < {process}/maps; grep -E '^(VmSize|VmData)' {process}/status
            grep -c video {process}/maps || true""")
        return counts.split()

    client.read_until("frame")
    unplug_and_return()
    before = holdings()
    for _ in range(20):
        unplug_and_return()
    assert holdings() == before

    assert_survived(service, client)
    assert guest.run("v4l2-ctl -C brightness") == "brightness: 99"
    log = service.log()
    assert log.count("is not there") == log.count("the camera is delivering frames") == 21
    assert "permission" not in log
