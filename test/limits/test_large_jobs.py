"""Jobs within the limits. One that needs more than the cap is told so, and one that is only large
takes no longer than its size warrants."""

import signal

import numpy as np
import pytest
from capped import MEMORY_CAP, numbered, source
from protocol import of_type
from scenes import pgm, random_frames, raw_source, roi_settings, rule, section

CAP = "this process's address space has 1907 MiB of memory"
HISTOGRAMS = numbered("[roi r#]\nrect=0,0,4,4\nmeasure=histogram\nbins=65536\n", 63)
CLIPS = "[rule q#]\nwhen=frame.max>1\nclip_after="

TOO_LARGE = {
    "ring": (source("16384x16384", format="Y16"), "the frame ring would take 2048 MiB"),
    "long ring": (
        source("1280x1024") + "[pipeline]\nring_frames=2000\n",
        "ring_frames: 2000 frames",
    ),
    "history": (source("640x480") + numbered(CLIPS + "0\nclip_before=3400\n", 1), "two such clips"),
    "many clips": (source("640x480") + numbered(CLIPS + "20\n", 1024), "clips of all the rules"),
    "results": (source() + "[pipeline]\nmax_batch=64\n" + HISTOGRAMS, "the result queue would"),
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_what_needs_more_than_the_cap_is_refused_with_both_sizes(capped, name):
    text, what = TOO_LARGE[name]
    last = capped(text, status=78).splitlines()[-1]
    assert what in last and CAP in last


def test_what_fits_the_cap_but_not_beside_the_rest_is_refused(capped):
    log = capped(source("1024x1024") + "[pipeline]\nring_frames = 1900\n", status=1)
    assert "would take 1900 MiB, and only" in log and "free in this process's address space" in log


def test_more_threads_than_there_is_room_for_are_refused(start):
    caps = [*MEMORY_CAP, "--stack=8388608"]
    daemon = start({"source.type": "synthetic", "pipeline.threads": 256}, wrapper=caps)
    assert "there is no memory for its stack" in daemon.finish(1).log


def test_a_reload_that_needs_more_than_the_cap_changes_nothing(start, tmp_path):
    job = source("640x480", fps=10, frames=10**6)
    (tmp_path / "job.ini").write_text(job)
    daemon = start(file="job.ini", wrapper=MEMORY_CAP)
    daemon.wait_for_log("measuring")
    (tmp_path / "job.ini").write_text(job + numbered(CLIPS + "20\n", 1024))
    daemon.process.send_signal(signal.SIGHUP)
    daemon.wait_for_log(CAP)
    assert {message.get("layout", 1) for message in daemon.stop().messages()} == {1}


def test_many_outputs_are_not_each_compared_with_each(accepts, refuses):
    files = source() + numbered("[output o#]\ntype=file\npath=#.json\n", 5000)
    accepts(files)
    refuses(files + "[output again]\ntype=file\npath=./17.json\n", "output o17 writes there")


def test_names_are_not_searched_for_among_all_the_rois(accepts):
    job = source() + numbered("[roi r#]\nrect=0,0,1,1\n", 65536)
    job += numbered("[rule q#]\nwhen=r65535.max>1\n", 1024)
    job += "[output o]\ntype=file\npath=-\nfields=max\nrois="
    accepts(job + " ".join(f"r{number}" for number in range(56536, 65536)))


@pytest.mark.parametrize("shape", [{"rect": (0, 0, 128, 8), "grid": "128x8"}, {"labels": "a.pgm"}])
def test_each_of_the_most_rules_finds_its_own_cell_or_label(start, tmp_path, shape):
    frames = np.arange(1, 1025, dtype=np.uint16).reshape(1, 8, 128)
    (tmp_path / "a.pgm").write_bytes(pgm(frames[0]))
    settings = raw_source(frames) | section("roi.a", **shape)
    for (row, column), value in np.ndenumerate(frames[0]):
        suffix = value if "labels" in shape else f"{row}.{column}"
        settings |= rule(f"a.{suffix}.max > 0", value)
    events = of_type(start(settings).finish(data=frames.tobytes()).messages(), "event")
    assert [(int(event["rule"]), event["value"]) for event in events] == [
        (value, value) for value in range(1, 1025)
    ]


def test_a_polygon_of_many_corners_costs_its_corners_and_its_rows(accepts):
    side = ",".join(f"{number % 2} {number * 4}" for number in range(4094))
    polygons = numbered(f"[roi r#]\npolygon={side},9 16383,9 0\n", 60)
    accepts(source("16x16384") + polygons)


@pytest.mark.parametrize("crosses_itself", [False, True])
def test_a_zigzag_costs_its_crossings_with_the_rows(accepts, crosses_itself):
    places = np.random.default_rng(1).permutation(4096) if crosses_itself else range(4096)
    corners = ", ".join(f"{x}.125 {i % 2 * 4095}.000" for i, x in enumerate(places))
    accepts(source("4096x4096") + f"[roi a]\npolygon = {corners}\n")


def test_many_bins_on_a_ragged_mask_take_little_memory(start, tmp_path):
    """With the bins in a tile for every 4,096 pixels, a batch's sums would pass the cap."""
    frames, mask = random_frames(1, 2048, 1024), np.indices((1024, 2048)).sum(0) % 2 == 0
    (tmp_path / "chess.pgm").write_bytes(pgm(mask.astype(np.uint8)))
    settings = raw_source(frames) | section("pipeline", max_batch=32, ring_frames=64)
    settings |= section("roi.a", mask="chess.pgm", measure="histogram", bins=65536)
    messages = start(settings, wrapper=MEMORY_CAP).finish(data=frames.tobytes()).messages()
    counts = of_type(messages, "frame")[0]["rois"]["a"]["histogram"]
    assert counts == np.bincount(frames[0][mask], minlength=65536).tolist()


def test_a_plan_that_is_counted_first_is_still_built_whole(start):
    frames = random_frames(1, 2, 16384)
    rois = {f"r{number}": {"rect": (0, number, 2, 16384 - number)} for number in range(270)}
    daemon = start(raw_source(frames) | roi_settings(rois), wrapper=MEMORY_CAP)
    results = of_type(daemon.finish(data=frames.tobytes()).messages(), "frame")[0]["rois"]
    assert [roi["sum"] for roi in results.values()] == [frames[0, y:].sum() for y in range(270)]
