"""The reference picture: where it comes from, how it is kept, and what is measured in it."""

import pytest
from api import read_pgm
from harness import wait_until
from scenes import pgm, random_frames, raw_source, y4m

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
