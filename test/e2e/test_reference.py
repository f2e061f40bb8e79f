"""The reference picture: where it comes from, how it is kept, and what is measured in it."""

import pytest
from api import read_pgm
from harness import TcpClient, free_port, wait_until
from protocol import of_type
from scenes import pgm, random_frames, raw_source, section, tcp, y4m

FRAMES = random_frames(4, 12, 8)


def feed(daemon, api, *frames):
    before = api.get("status")["frames"]
    daemon.feed(y4m(frames))
    wait_until(lambda: api.get("status")["frames"] == before + len(frames), "the frames")


def test_a_live_reference_wins_over_the_file_and_survives_a_restart(serve, api, tmp_path):
    (tmp_path / "file.pgm").write_bytes(pgm(FRAMES[0]))
    daemon = serve(None, "[reference]\nimage = file.pgm\n", piped=FRAMES)
    assert "no frame" in api.call("POST", "reference", status=503)["error"]
    feed(daemon, api, FRAMES[1])
    assert api.get("config")["reference"] == "file"
    api.call("POST", "reference", status=401, Authorization=None)
    assert api.call("POST", "reference") == {"layout": 2, "restart_needed": []}
    assert (read_pgm((api.state / "reference.pgm").read_bytes())[0] == FRAMES[1]).all()
    assert api.reload()["layout"] == 2
    daemon.finish()

    serve(piped=FRAMES)
    assert api.get("config")["reference"] == "live"
    assert [api.call("DELETE", "reference")["layout"] for _ in range(2)] == [2, 2]
    assert api.get("config")["reference"] == "file" and not list(api.state.glob("reference*"))


def test_a_reference_that_cannot_be_saved_changes_nothing(serve, api):
    serve()
    (api.state / "reference.pgm/in-the-way").mkdir(parents=True)
    assert "cannot change the reference" in api.call("POST", "reference", status=500)["error"]
    config = api.get("config")
    assert (config["reference"], config["layout"]) == (None, 1)
    assert not (api.state / "reference.pgm.new").exists()


def test_a_saved_reference_of_another_size_is_left_out_with_a_warning(serve, api):
    api.state.mkdir()
    (api.state / "reference.pgm").write_bytes(pgm(FRAMES[0]))
    assert "the saved reference is not used" in serve().log
    assert api.get("config")["reference"] is None
    api.call("POST", "reference?frames=3")
    assert b"frames=3" in (api.state / "reference.pgm").read_bytes()[:60]


@pytest.mark.parametrize(
    ("data", "advice"),
    [(pgm(FRAMES[0, :4]), "12x4"), (pgm(FRAMES[0]), "the frames have 8 bits"), (b"?", "PGM")],
    ids=["size", "depth", "type"],
)
def test_a_file_that_does_not_fit_the_frames_is_refused(start, tmp_path, data, advice):
    (tmp_path / "file.pgm").write_bytes(data)
    frames = FRAMES.astype("u1")
    daemon = start(raw_source(frames) | {"reference.image": "file.pgm"})
    log = daemon.finish(78, frames.tobytes()).log
    assert "reference.image: " in log and advice in log


@pytest.mark.whole_pipeline
def test_the_reference_is_corrected_and_measured_again_when_the_rois_change(serve, api, tmp_path):
    (tmp_path / "dark.pgm").write_bytes(pgm(FRAMES[3] // 9))
    text = "[correction]\ndark = dark.pgm\n[roi a]\nrect = 0, 0, 4, 4\n"
    port = free_port()
    daemon = serve(tcp(port), text + "[calc c]\nv = reference(a.sum)\n", piped=FRAMES)
    client = TcpClient(port, daemon)
    corrected = (FRAMES[0].astype(int) - FRAMES[3] // 9).clip(0)

    def next_value(frame):
        feed(daemon, api, frame)
        return client.read_until("frame")["rois"]["c"]["v"]

    assert next_value(FRAMES[0]) is None
    api.call("POST", "reference")
    assert next_value(FRAMES[1]) == corrected[:4, :4].sum()
    api.put("rois/a", rect="5, 2, 7, 3")
    assert next_value(FRAMES[2]) == corrected[2:5, 5:].sum()
    (api.state / "reference.pgm").write_bytes(pgm(FRAMES[3] // 9 + 2))
    api.reload()
    assert next_value(FRAMES[2]) == 42
    api.call("DELETE", "reference")
    assert next_value(FRAMES[0]) is None


@pytest.mark.whole_pipeline
def test_a_plugin_measures_the_reference_apart_from_the_frames(start, plugin, tmp_path):
    (tmp_path / "file.pgm").write_bytes(pgm(FRAMES[3]))
    settings = raw_source(FRAMES) | plugin("count_above", level=30000) | plugin("probe", report=1)
    settings |= section("roi.a", rect=(0, 0, 12, 8), measure="probe, count_above, stats")
    settings |= section("calc.c", bright="reference(a.bright_pixels)", sum="reference(a.sum)")
    plain, referred = (
        of_type(start(settings | own).finish(data=FRAMES.tobytes()).messages(), "frame")[0]["rois"]
        for own in ({}, {"reference.image": "file.pgm"})
    )
    assert referred["c"] == {"bright": (FRAMES[3] > 30000).sum(), "sum": FRAMES[3].sum()}
    assert referred["a"]["calls"] == plain["a"]["calls"]
