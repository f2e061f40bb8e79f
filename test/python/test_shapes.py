"""Shapes and units, of fields that the package does not know by name."""

import io
import pickle

import numpy as np
import pytest
import roicast
import shaped_stream
from samples import GOLDEN
from shaped_stream import BOXES, FIELDS, shape_of, value_of


@pytest.mark.parametrize("encoding", ["json", "binary"])
def test_each_field_has_its_values_shape_and_unit(encoding):
    (frame,) = roicast.open(io.BytesIO(shaped_stream.encoded(encoding)))
    series = roicast.Series([frame, frame])
    for roi in BOXES:
        assert frame[roi].shapes == {name: shape_of(roi, name) for name in FIELDS}
        units = {name: unit for name, (_, _, unit) in FIELDS.items()}
        assert frame[roi].units == series[roi].units == units
        for name in FIELDS:
            expected = value_of(roi, name)
            assert isinstance(frame[roi][name], np.ndarray) == (expected.ndim > 0)
            assert np.array_equal(frame[roi][name], expected)
            assert np.array_equal(series[roi][name], [expected, expected])

    whole = {"i8_0": (2,), "u2_2": (2, 2, 3), "strip": (2, 3, 4), "tile": (2, 8), "pairs": (2, 8)}
    for name, shape in whole.items():
        assert frame["cells"][name].shape == frame["cells"].shapes[name] == shape


def test_a_pickle_of_the_first_release_keeps_its_shapes():
    frames = list(roicast.open(GOLDEN / "stream-64.bin"))
    old = pickle.loads(pickle.dumps(frames))
    for layout in {id(frame._layout): frame._layout for frame in old}.values():
        for section in layout.sections.values():
            for members in map(vars, section.fields.values()):
                members["follows_box"] = bool(members.pop("box_shape"))
                del members["unit"]
    for before, after in zip(frames, pickle.loads(pickle.dumps(old)), strict=True):
        assert before == after and set(after["beam"].units.values()) == {None}
        assert "cells" not in before or before["cells.300"] == after["cells.300"]
