"""What the HTTP server shows: results, pictures and metrics."""

import itertools
import json
import subprocess
import time

import numpy as np
import pytest
from api import read_part, read_pgm
from harness import TcpClient, free_port, wait_until
from scenes import assert_results, random_frames, raw_source, section, synthetic, tcp, y4m


@pytest.fixture
def play(serve, tmp_path):
    def serve_in_a_loop(frames, settings=None, **keys):
        (tmp_path / "frames.raw").write_bytes(frames.tobytes())
        source = raw_source(frames, "frames.raw", **{"fps": 200, "loop": "yes", **keys})
        return serve(source | (settings or {}))

    return serve_in_a_loop


def decode_jpeg(data, shape):
    command = ["ffmpeg", "-v", "error", "-i", "-", "-f", "rawvideo", "-pix_fmt", "gray", "-"]
    grey = subprocess.run(command, input=data, capture_output=True, check=True).stdout
    return np.frombuffer(grey, np.uint8).reshape(shape)


@pytest.mark.whole_pipeline
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_snapshot_and_a_pixel_have_every_bit_of_one_frame(play, api, dtype):
    frames = random_frames(5, 37, 11, dtype)
    play(frames)
    for _ in range(5):
        picture, maxval = read_pgm(api.get("snapshot"))
        assert maxval == np.iinfo(dtype).max and any((picture == each).all() for each in frames)
        pixel = api.get("pixel?x=36&y=10")
        assert pixel["value"] == frames[pixel["seq"] % 5][10, 36]
    assert "x" in api.get("pixel?x=37&y=0", 400)["error"]


def test_an_average_is_the_rounded_mean_and_serves_as_a_dark_frame(serve, start, api, tmp_path):
    frames, port = random_frames(3, 16, 4), free_port()
    daemon = serve(tcp(port), piped=frames)
    with api.connect() as connection:
        connection.sendall(b"GET /api/v1/snapshot?frames=3 HTTP/1.0\r\n\r\n")
        wait_until(lambda: api.metrics()["http_connections"] == 2, "the request")
        api.get("snapshot?frames=2", 503)
        for count, frame in enumerate(frames, 1):
            daemon.feed(y4m([frame]))
            wait_until(lambda n=count: api.metrics()["pictures_total"] == n, "the frame")
        data = connection.makefile("rb").read().partition(b"\r\n\r\n")[2]
    assert (read_pgm(data)[0] == np.floor(frames.mean(axis=0) + 0.5)).all()

    (tmp_path / "dark.pgm").write_bytes(data)
    darkened = start(raw_source(frames) | {"correction.dark": "dark.pgm"})
    darkened.finish(data=read_pgm(data)[0].astype(np.uint16).tobytes())
    assert darkened.messages()[1]["rois"]["frame"]["max"] == 0


@pytest.mark.whole_pipeline
def test_the_preview_stretches_a_dim_picture_or_keeps_a_given_range(play, api):
    ramp = np.tile(np.linspace(1000, 1400, 256).astype(np.uint16), (1, 16, 1))
    play(ramp)
    for query, ends in (("", (1000, 1400)), ("?low=0&high=2000", (0, 2000))):
        with api.open("GET", f"preview{query}") as response:
            assert response.getheader("Content-Type").startswith("multipart/x-mixed-replace")
            (first, _), (headers, jpeg) = read_part(response), read_part(response)
        low, high = map(int, headers["X-Range"].split())
        assert int(headers["X-Seq"]) > int(first["X-Seq"])
        assert np.allclose((low, high), ends, atol=16)
        expected = np.clip((ramp[0] - float(low)) / (high - low), 0, 1) * 255
        assert np.abs(decode_jpeg(jpeg, (16, 256)) - expected).max() < 6


def test_a_large_frame_is_shrunk_by_a_whole_factor_that_need_not_divide_it(play, api):
    stripes = np.tile(np.array([0, 300, 0], np.uint16), (1, 7, 867))[:, :, :2600]
    play(stripes)
    with api.open("GET", "preview?low=0&high=255") as response:
        picture = decode_jpeg(read_part(response)[1], (3, 867))
    assert np.abs(picture[:, :-8] - 100.0).max() < 3 and picture[:, -1].min() > 120


def test_no_picture_is_made_while_nobody_looks(serve, api):
    port = free_port()
    client = TcpClient(port, serve(synthetic(fps=100) | tcp(port)))
    client.read_until("status")
    assert api.metrics()["pictures_total"] == 0
    with api.open("GET", "preview?hz=30") as response:
        read_part(response)
    wait_until(lambda: api.metrics()["http_connections"] == 1, "the preview to close")
    frames = api.metrics()["frames_total"]
    wait_until(lambda: api.metrics()["frames_total"] > frames + 10, "a picture in hand")
    before = api.metrics()
    wait_until(lambda: api.metrics()["frames_total"] > before["frames_total"] + 30, "frames")
    assert api.metrics()["pictures_total"] == before["pictures_total"] > 0


@pytest.mark.whole_pipeline
def test_the_results_stream_is_thinned_and_follows_the_layout(play, api):
    frames, began = random_frames(5, 24, 8), time.monotonic()
    daemon = play(frames, fps=500)
    with api.open("GET", "results?hz=20") as response:
        messages = map(json.loads, response)
        assert next(messages)["type"] == "hello"
        measured = list(itertools.islice((m for m in messages if m["type"] == "frame"), 6))
        assert len(measured) <= 2 + 20 * (time.monotonic() - began)
        assert measured[-1]["seq"] - measured[0]["seq"] > 5
        assert_results(measured, frames)

        api.put("rois/a", rect=[1, 1, 5, 5])
        assert next(m for m in messages if m.get("layout") == 2)["type"] == "hello"
        frame = next(m for m in messages if m["type"] == "frame")
        assert_results([frame], frames, {"a": {"rect": (1, 1, 5, 5)}})
        daemon.stop()
        assert list(messages)[-1]["type"] == "end"


@pytest.mark.whole_pipeline
def test_the_results_stream_can_have_every_frame(play, api):
    frames = random_frames(5, 24, 8)
    play(frames, fps=500)
    with api.open("GET", "results?hz=all") as response:
        messages = (m for m in map(json.loads, response) if m["type"] == "frame")
        measured = list(itertools.islice(messages, 100))
    missed = measured[-1]["seq"] - measured[0]["seq"] - 99
    wait_until(lambda: missed <= sum(api.get("status")["dropped"].values()), "the losses")
    assert_results(measured, frames)


def test_bad_parameters_are_named(serve, api):
    serve()
    queries = "results?hz=0 results?hz=nan preview?hz=99 preview?low=5 snapshot?frames=0 pixel?x=1"
    for query, name in zip(queries.split(), ("hz", "hz", "hz", "high", "frames", "y"), strict=True):
        assert name in api.get(query, 400)["error"]


def test_the_metrics_count_what_happened(serve, api):
    frames, port = random_frames(7, 16, 4), free_port()
    daemon = serve(tcp(port) | {"daemon.name": 'a "b" \\ c'}, piped=frames)
    client = TcpClient(port, daemon)
    daemon.feed(y4m(frames))
    client.read_until("status", frames=7)
    metrics = api.metrics()
    assert metrics["frames_total"] == api.get("status")["frames"] == 7
    assert metrics['output_clients{output="live"}'] == 1
    assert metrics['dropped_frames_total{cause="ring_full"}'] == 0
    assert any(name.endswith('name="a \\"b\\" \\\\ c"}') for name in metrics)
    buckets = [n for name, n in metrics.items() if '_bucket{stage="total"' in name]
    assert buckets == sorted(buckets) and buckets[0] < buckets[-1] == 7
    assert metrics['stage_duration_seconds_count{stage="total"}'] == 7
    assert api.get("/healthz") == b"streaming\n"


def test_promtool_accepts_the_metrics(serve, api, tools):
    promtool = tools / "prometheus/usr/bin/promtool"
    if not promtool.exists():
        pytest.skip("no promtool")
    serve(synthetic(fps=100) | tcp(free_port()) | section("daemon", name='a "b" \\ c'))
    command = [promtool, "check", "metrics"]
    result = subprocess.run(command, input=api.get("/metrics"), capture_output=True, check=False)
    assert (result.returncode, result.stdout + result.stderr) == (0, b"")
