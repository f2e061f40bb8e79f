"""Fields that nobody reads are not derived, and no reader can tell."""

import json

import pytest
from harness import free_port
from protocol import decode, of_type
from reference import assert_fields, measure
from scenes import (
    assert_results,
    levels,
    random_frames,
    raw_source,
    roi_settings,
    rule,
    synthetic,
    tcp,
    to_file,
    y4m,
)

MEASURES = "stats centroid peak profile_x"


@pytest.mark.parametrize("keys", [{}, {"background": 3}])
def test_each_field_is_right_when_it_is_the_only_one_read(start, tmp_path, keys):
    frames = random_frames(3, 24, 8)
    roi = {"rect": (1, 2, 16, 5), "measure": MEASURES, **keys}
    names = list(measure(frames[0], **roi))
    settings = raw_source(frames) | roi_settings(dict.fromkeys(names, roi))
    for name in names:
        settings |= to_file(name, name, rois=name, fields=name)
    start(settings).finish(data=frames.tobytes())

    for name in names:
        results = of_type(decode((tmp_path / name).read_bytes()), "frame")
        for result, frame in zip(results, frames, strict=True):
            assert_fields(result["rois"][name], {name: measure(frame, **roi)[name]})


def test_a_rule_gets_a_field_that_no_output_shows(start):
    frames = levels([1, 2, 9, 9])
    rois = roi_settings({"a": {"rect": (0, 0, 6, 4), "grid": "3x1", "measure": MEASURES}})
    settings = raw_source(frames) | rois | rule("a.0.2.weight > 50") | to_file(fields="min")
    messages = start(settings).finish(data=frames.tobytes()).messages()
    assert [(event["seq"], event["value"]) for event in of_type(messages, "event")] == [(2, 72)]


def test_an_http_stream_gets_all_fields_from_the_next_frame_on(serve, api):
    frames, rois = random_frames(1, 24, 8), {"a": {"rect": (1, 1, 9, 5), "measure": MEASURES}}
    daemon = serve(roi_settings(rois) | tcp(free_port(), fields="x"), piped=frames)
    with api.open("GET", "results") as response:
        api.get("status")
        daemon.feed(y4m(frames))
        frame = next(m for m in map(json.loads, response) if m["type"] == "frame")
    assert_results([frame], frames, rois)


def test_an_http_stream_passes_over_frames_that_were_measured_without_it(serve, api):
    serve(synthetic(fps=1000000) | tcp(free_port(), fields="min"))
    for _ in range(30):
        with api.open("GET", "results") as response:
            frame = next(m for m in map(json.loads, response) if m["type"] == "frame")
        stats = frame["rois"]["frame"]
        assert stats["stddev"] > 0
