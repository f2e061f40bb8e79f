"""What a frame and a series give, on the golden run."""

import copy
import gc
import io
import pickle

import numpy as np
import pytest
import roicast
from samples import GOLDEN, MEASURED, end, frame, hello, line


@pytest.fixture(params=["stream.jsonl", "stream-64.bin"])
def path(request):
    return GOLDEN / request.param


def test_shapes_and_types(path):
    own = list(roicast.open(path))[1]
    shapes = {
        ("beam", "profile_x"): ((6,), "f8"),
        ("beam", "profile_y"): ((5,), "f8"),
        ("beam", "histogram"): ((4,), "i8"),
        ("beam", "rgba_line"): ((6, 4), "u1"),
        ("beam", "pixels"): ((5, 6), "u2"),
        ("größe", "profile_x"): ((1,), "f8"),
        ("spots", "x"): ((2, 3), "f8"),
        ("spots", "changed"): ((2, 3), "i8"),
        ("spots", "profile_x"): ((2, 3, 3), "f8"),
        ("spots.1.0", "profile_x"): ((2,), "f8"),
        ("cells", "sum"): ((3,), "i8"),
        ("cells", "rgba_line"): ((3, 3, 4), "u1"),
        ("cells", "pixels"): ((3, 9), "u2"),
        ("cells.3", "pixels"): ((2, 2), "u2"),
    }
    assert {key: (own[key[0]][key[1]].shape, own[key[0]][key[1]].dtype) for key in shapes} == shapes
    assert list(own) == ["beam", "spots", "cells", "größe"] and own.hello["layout"] == 1
    assert own["cells"].labels.tolist() == [3, 7, 300] and own["spots"].labels is None
    assert (own["spots"].box, own["spots.1.2"].box) == ((8, 0, 7, 4), (12, 2, 3, 2))
    assert "max=65535" in repr(own["beam"]) and "pixels=uint16[5, 6]" in repr(own["beam"])


def test_a_null_is_never_a_number(path):
    own = next(roicast.open(path))
    assert own["beam"]["changed"] is None and own["spots.1.1"]["x"] is None
    assert np.isnan(own["spots"]["changed"]).all()
    changed = roicast.open(path).collect()["beam"]["changed"]
    np.testing.assert_array_equal(changed, [np.nan, 16, 15, np.nan, np.nan, 14])


def test_arrays_are_views_that_outlive_the_stream(path):
    stream = roicast.open(path)
    spots = next(stream)["spots"]
    x, before = spots["x"], spots["x"].copy()
    assert np.shares_memory(x, spots["x"]) and not x.flags.writeable
    list(stream)
    del stream, spots
    gc.collect()
    np.testing.assert_array_equal(x, before)


def test_a_wrong_name_is_answered_with_the_right_ones(path):
    own = next(roicast.open(path))
    for name in ("baem", "spots.2.0", "spots.0.3", "spots.00.1", "spots.1", "cells.4", "beam.0", 3):
        assert name not in own
        with pytest.raises(
            KeyError, match=r"beam, spots \(spots.0.0 to spots.1.2\), cells \(cells.3 to cells.300"
        ):
            own[name]
    with pytest.raises(KeyError, match=r"'z'; choose from: area, weight, x"):
        own["spots"]["z"]
    assert "spots.1.2" in own and "x" in own["beam"] and own["cells"].get("x") is None


def test_the_next_frame_brings_gaps_and_events_and_the_stream_keeps_the_last(path):
    stream = roicast.open(path)
    assert stream.hello["layout"] == 0 and stream.status is None
    frames = list(stream)
    assert [[gap["seq"] for gap in own.gaps] for own in frames] == [[], [], [], [3], [], []]
    assert [[e["seq"] for e in own.events] for own in frames] == [[], [0], [1, 1], [2], [], [6]]
    assert [own["seq"] for own in stream.gaps + stream.events] == [8, 7]
    assert stream.hello["layout"] == 2 and stream.status["frames"] == 4


def test_latest_brings_what_it_passes_over(path):
    stream = roicast.open(path)
    newest = stream.latest()
    assert newest.seq == 7 and [gap["seq"] for gap in newest.gaps] == [3]
    assert [event["seq"] for event in newest.events] == [0, 1, 1, 2, 6]
    assert stream.latest() is None


def test_a_series_spans_layouts(path):
    series = roicast.open(path).collect()
    assert (len(series), series.seq.tolist()) == (6, MEASURED)
    assert series.layout.tolist() == [1, 1, 1, 1, 2, 2] and len(set(series.run)) == 1
    for key in ("time_us", "mono_us"):
        assert getattr(series, key).tolist() == [getattr(own, key) for own in roicast.open(path)]
    assert [gap["seq"] for gap in series.gaps] == [3, 8] and len(series.events) == 6

    assert list(series) == ["beam", "spots", "cells", "größe"]
    assert "spots.1.2" in series and "spots.2.2" not in series
    assert series["beam"]["max"].dtype == np.int64
    assert series["cells"].labels.tolist() == [3, 7, 300]
    assert np.isnan(series["cells"]["sum"]).all(axis=1).tolist() == [False] * 4 + [True] * 2
    with pytest.raises(ValueError, match=r"spots\.x changes its shape"):
        series["spots"]["x"]
    with pytest.raises(KeyError, match="choose from: count"):
        series["beam"]["z"]


def test_collecting_in_parts_loses_nothing(path):
    stream = roicast.open(path)
    parts = [stream.collect(count) for count in (0, 3, 1, 5, 5)]
    assert [part.seq.tolist() for part in parts] == [[], [0, 1, 2], [5], [6, 7], []]
    assert [len(part.events) for part in parts] == [0, 3, 1, 2, 0]


def test_frames_and_series_are_copied_and_compared(path):
    frames = list(roicast.open(path))
    series = roicast.Series(frames)
    for duplicate in (copy.deepcopy, lambda own: pickle.loads(pickle.dumps(own))):
        assert [frames.index(duplicate(own)) for own in frames] == list(range(len(frames)))
        assert duplicate(frames[3]).gaps == frames[3].gaps != ()
        assert duplicate(frames[0]["spots"]) == frames[0]["spots"] != frames[1]["spots"]
        assert duplicate(series)["beam"]["sum"].tolist() == series["beam"]["sum"].tolist()
        assert duplicate(series)["cells"] == series["cells"]

    alike = line(hello()) + b"".join(line(frame(seq, rois={"a": {"x": 1.0}})) for seq in (0, 1))
    first, second = roicast.open(io.BytesIO(alike))
    assert first != second and first["a"] == second["a"] == {"x": 1} and first != 0


def test_labels_that_change_are_not_put_in_one_column():
    def run(number, label):
        greeting = hello(layout=number)
        greeting["rois"][0]["labels"] = [label]
        return line(greeting) + line(frame(number, layout=number, rois={f"a.{label}": {"x": 1.0}}))

    series = roicast.open(io.BytesIO(run(1, 4) + run(2, 5) + line(end()))).collect()
    np.testing.assert_array_equal(series["a.5"]["x"], [np.nan, 1])
    with pytest.raises(ValueError, match="labels"):
        series["a"]["x"]
