"""Each example job in conf/ runs without a camera, and finds what its pattern shows."""

import numpy as np
import pytest
from harness import ROOT, TcpClient, UdpClient, free_port
from protocol import of_type


@pytest.fixture
def example(command):
    def run_example(name, *settings):
        """The ROIs of its second frame."""
        options = [f"-s{setting}" for setting in ("source.frames=2", *settings)]
        daemon = command("-c", ROOT / f"conf/{name}.ini", *options)
        assert "warning" not in daemon.log
        return [frame["rois"] for frame in of_type(daemon.messages(), "frame")][1:]

    return run_example


def test_the_beam_monitor_finds_the_beams_true_widths(example):
    beam = example("beam-monitor")[0]["beam"]
    assert (beam["beam_x"], beam["beam_y"]) == pytest.approx((0, 0), abs=2 * 5.2)
    assert (beam["d_x"], beam["d_y"]) == pytest.approx((128 * 5.2, 80 * 5.2), rel=0.01)
    assert beam["saturated"] == 0


def test_the_wavefront_sensor_finds_the_defocus_in_its_pupil(example):
    receiver = UdpClient("binary")
    example("wavefront-sensor", f"output.loop.address={receiver.address}")
    cells = receiver.read_until("frame")["rois"].values()
    slopes = np.array([(cell["slope_x"], cell["slope_y"]) for cell in cells], float)
    places = np.indices((40, 40))[::-1].reshape(2, -1).T * 16 + 7.5 - 319.5
    is_inside = np.hypot(*places.T) <= 320
    assert np.isnan(slopes[~is_inside]).all()
    errors = slopes[is_inside] / 0.5 - places[is_inside] / 320  # In pixels.
    assert (errors - errors.mean(axis=0)).std() < 0.1


def test_the_profiler_follows_the_line(example):
    ridge = np.array(example("laser-line")[0]["line"]["ridge"])
    assert len(ridge) == 640 and np.ptp(ridge) > 50 and np.abs(np.diff(ridge)).max() < 1.5


def test_each_label_covers_a_spot(example):
    (cells,) = example("label-masks")
    assert list(cells) == [f"cell.{number}" for number in range(1, 13)]
    assert all(cell["max"] > 40000 and cell["min"] < 4000 for cell in cells.values())


def test_the_ratio_follows_the_beam_to_the_right(example):
    frames = example("ratio", "source.frames=120", "source.fps=")
    first, last = frames[0], frames[-1]
    assert last["split"]["ratio"] == pytest.approx(last["right"]["sum"] / last["left"]["sum"])
    assert first["split"]["share"] == pytest.approx(0.5, abs=0.01)
    assert first["split"]["smooth"] is None
    assert 0.5 < last["split"]["smooth"] < last["split"]["share"]


def test_the_ratio_of_two_channels_tells_the_leds_apart(example):
    luma = {"rect": "0,200,640,80", "grid": "2x1"}
    settings = [f"roi.luma.{key}={value}" for key, value in luma.items()]
    for gain in ([], ["controls.gain=120"]):
        (rois,) = example("colour-leds", *settings, *gain)
        assert rois["luma.0.0"]["mean"] == pytest.approx(rois["luma.0.1"]["mean"], rel=0.02)
        assert rois["redness"]["left"] > 3 and rois["redness"]["right"] < 0.5


def test_the_drift_alarm_is_raised_in_the_first_frame_that_is_3_pixels_away(start, api):
    port = free_port()
    settings = api.settings | {"output.live.address": f"127.0.0.1:{port}", "source.fps": 200}
    daemon = api.attach(start(settings, file=ROOT / "conf/drift-alarm.ini"))
    client = TcpClient(port, daemon)
    assert client.read_until("frame")["rois"]["pointing"]["drift"] is None
    api.call("POST", "reference?frames=2")
    client.read_until("event", rule="moved", state="raised")
    *before, last = (frame["rois"]["pointing"] for frame in of_type(client.seen, "frame"))
    assert last["drift"] > 3 >= max(own["drift"] or 0 for own in before)
    assert last["power"] == pytest.approx(1, abs=0.01)


def test_only_the_zone_with_the_beam_has_motion(example):
    zones = example("motion-zones", "source.frames=9")
    assert any(zone["door"]["changed"] > 500 for zone in zones)
    assert not any(zone["window"]["changed"] for zone in zones)


def test_the_epics_job_is_the_one_in_its_guide():
    _, job = (ROOT / "conf/epics-beam.ini").read_text().split("\n\n", 1)
    assert f"```ini\n{job}```" in (ROOT / "docs/guides/epics.md").read_text()
