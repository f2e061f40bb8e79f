"""pipeline.threads."""

import os

import numpy as np
import pytest
from protocol import of_type
from reference import ALL_MEASURES
from scenes import pgm, random_frames, raw_source, section, synthetic, to_file

WIDTH, HEIGHT = 530, 150


@pytest.mark.whole_pipeline
@pytest.mark.parametrize("corrects", [False, True])
def test_any_number_of_threads_gives_the_same_bytes(start, tmp_path, corrects):
    frames = random_frames(13, WIDTH, HEIGHT)
    settings = raw_source(frames) | to_file(encoding="binary")
    settings |= section("pipeline", backend="cpu", ring_frames=7, batch_wait_ms=1000)
    settings |= section("roi.all", rect=(0, 0, WIDTH, HEIGHT), measure=ALL_MEASURES)
    settings |= section("roi.disc", ellipse=(260, 70, 200, 60), measure=ALL_MEASURES)
    settings |= section("roi.cells", rect=(3, 1, 520, 140), grid="30x9", measure="centroid, motion")
    if corrects:
        (tmp_path / "dark.pgm").write_bytes(pgm((frames[0] // 4).astype(np.uint16)))
        settings["correction.dark"] = "dark.pgm"

    def records(threads):
        daemon = start(settings | {"pipeline.threads": threads}).finish(data=frames.tobytes())
        return [frame["bytes"] for frame in of_type(daemon.messages("binary"), "frame")]

    alone = records(1)
    assert len(set(alone)) == len(frames)
    assert records(2) == alone and records(5) == alone


def test_more_threads_than_cpus_is_a_warning(start):
    settings = synthetic(frames=2) | {"daemon.cpus": max(os.sched_getaffinity(0))}
    daemon = start(settings | {"pipeline.threads": 2}).finish()
    assert "pipeline.threads: is more than the number of CPUs to run on, which is 1" in daemon.log
    assert daemon.messages()[-1]["frames"] == 2
    assert "warning" not in start(settings).finish().log
