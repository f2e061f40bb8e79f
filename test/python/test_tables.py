"""Series.to_pandas, and the quick way in which `collect` reads a binary file."""

import io
import random
import struct
import sys

import numpy as np
import pandas as pd
import pytest
import roicast
from roicast import _source
from samples import GOLDEN, binary, hello, line
from scenes import section, synthetic, to_file


def test_a_table_is_what_pandas_makes_of_the_csv(start, tmp_path):
    job = synthetic(frames=40) | {"calc.c.step": "beam.x - previous(beam.x)"}
    job |= section("roi.beam", rect=(0, 0, 64, 48), measure="centroid, motion")
    job |= section("roi.-spots", rect=(0, 0, 64, 48), grid="3x2")
    start(job | to_file("bin", encoding="binary") | to_file("csv", "csv", encoding="csv")).finish()
    table = roicast.open(tmp_path / "bin").collect().to_pandas()
    expected = pd.read_csv(tmp_path / "csv", index_col="seq").drop(
        columns=["gap_count", "gap_cause"]
    )
    assert table["beam.changed"].isna().sum() == 1 and table["'-spots.1.2.sum"].dtype == np.int64
    pd.testing.assert_frame_equal(table, expected, check_dtype=False, rtol=1e-9)


def test_a_table_spans_layouts_and_leaves_out_arrays():
    frames = list(roicast.open(GOLDEN / "stream-64.bin"))
    table = roicast.Series(frames).to_pandas()
    assert list(table.index) == [frame.seq for frame in frames] and "beam.profile_x" not in table
    assert table.iloc[0].isna().sum() != table.iloc[-1].isna().sum()
    for column in table.columns[2:]:
        roi, _, field = column.rpartition(".")
        values = [frame[roi].get(field) if roi in frame else None for frame in frames]
        np.testing.assert_array_equal(table[column], np.array(values, float))
    assert list(roicast.Series([]).to_pandas()) == ["time_us", "mono_us"]


def test_without_pandas_only_the_table_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match="pip install pandas"):
        roicast.open(GOLDEN / "stream-64.bin").collect().to_pandas()


def rough_file(draw):
    """Runs with statuses, gaps, events, holes and new layouts, which may be damaged and torn."""
    data = b""
    for run in range(3):
        every, layout, seq = draw.choice([1, 1, 3]), 1, 0
        data += binary(hello(run=run, every=every), run=run)
        for _ in range(12):
            for _ in range(draw.randrange(40)):
                data += binary(struct.pack("<QqqI4xd", seq, 5, 6, layout, draw.random()), 2, run)
                seq += every
            kind = draw.choice(
                ["status"] * 5 + ["gap", "event", "hole", "hello", "damage", "layout"]
            )
            members = {
                "seq": seq,
                "count": every,
                "cause": "camera",
                "rule": "a",
                "state": "raised",
            }
            seq += every * (kind in ("gap", "hole"))
            layout += kind in ("hello", "layout")
            if kind == "hello":
                data += binary(hello(run=run, every=every, layout=layout), run=run)
            elif kind == "damage":
                data = data[:-54] + b"?" + data[-53:]
            elif kind not in ("hole", "layout"):
                data += binary(line({"type": kind, "run": run, **members})[:-1], run=run)
        data = data[: len(data) - draw.choice([0, draw.randrange(56)])]
    return data


@pytest.mark.parametrize("seed", range(30))
def test_collect_gives_what_one_frame_after_another_gives(seed, monkeypatch):
    draw = random.Random(seed)
    data = rough_file(draw).replace(b'{"type": "hello"', b'{"type":"hello" ')
    monkeypatch.setattr(_source, "FILE_READ_BYTES", draw.choice([1000, 1 << 20]))
    quick, plain = roicast.open(io.BytesIO(data)), roicast.open(io.BytesIO(data))
    monkeypatch.setattr(plain._source, "peek_records", lambda *_: b"")
    for count in (draw.randrange(60), 0, draw.randrange(200), None):
        own, other = quick.collect(count), plain.collect(count)
        assert (own.gaps, own.events, quick.status) == (other.gaps, other.events, plain.status)
        assert (own.run.tolist(), own.layout.tolist()) == (
            other.run.tolist(),
            other.layout.tolist(),
        )
        assert own.to_pandas().equals(other.to_pandas())


def test_a_long_file_is_not_read_one_frame_at_a_time(start, tmp_path, monkeypatch):
    start(synthetic(frames=5000) | to_file("bin", encoding="binary")).finish()
    made, make = [], roicast.Frame.__init__
    monkeypatch.setattr(roicast.Frame, "__init__", lambda *own: made.append(make(*own)))
    assert roicast.open(tmp_path / "bin").collect().seq.tolist() == list(range(5000))
    assert len(made) < 50
