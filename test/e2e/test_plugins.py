"""Plugins' results: the two examples against NumPy, and all that fields can do."""

import base64
import csv
import json
import os
from pathlib import Path

import numpy as np
import pytest
from api import read_pgm
from harness import TcpClient, free_port, wait_until
from protocol import assert_accounted, of_type
from reference import correct
from scenes import (
    changes,
    file_source,
    levels,
    pgm,
    random_frames,
    raw_source,
    roi_settings,
    rule,
    section,
    synthetic,
    tcp,
    to_file,
)

# A ring that is no multiple of the batch, so that batches wrap around its end.
BATCHES = section("pipeline", max_batch=3, ring_frames=8, batch_wait_ms=10000)
U8, U16, U32, I32, I64, F32, F64 = range(1, 8)


def results(start, frames, settings, encoding="binary"):
    settings = raw_source(frames) | BATCHES | to_file(encoding=encoding) | settings
    daemon = start(settings).finish(data=frames.tobytes())
    messages = daemon.messages(encoding)
    assert [own["seq"] for own in of_type(messages, "frame")] == list(range(len(frames)))
    return daemon, messages[0], [own["rois"] for own in of_type(messages, "frame")]


def elements(value, dtype=np.uint8):
    return np.frombuffer(base64.b64decode(value), dtype)


def assert_spectrum(fields, pixels, low, high):
    expected = np.abs(np.fft.rfft(pixels.astype(float), axis=1)).mean(axis=0)
    np.testing.assert_allclose(fields["spectrum"], expected, rtol=1e-10, atol=1e-6)
    rgba = elements(fields["spectrum_rgba"]).reshape(-1, 4)
    level = np.clip(255 * (expected - low) / (high - low), 0, 255)
    assert (rgba[:, :3] == rgba[:, :1]).all() and (rgba[:, 3] == 255).all()
    assert (np.floor(level - 1e-6) <= rgba[:, 0]).all() and (rgba[:, 0] <= level + 1e-6).all()


@pytest.mark.whole_pipeline
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_count_above_counts_the_pixels_of_any_shape(start, plugin, backend, tmp_path, dtype):
    frames, mask = random_frames(14, 70, 20, dtype), random_frames(1, 70, 20, np.uint8, 1, 1)[0]
    (tmp_path / "mask.pgm").write_bytes(pgm(mask))
    level = np.iinfo(dtype).max // 3
    rois = {
        "a": {"rect": (17, 3, 33, 9), "measure": "BRIGHT, stats"},
        "m": {"mask": "mask.pgm", "measure": "bright"},
        "g": {"rect": (0, 0, 9, 4), "grid": "2x1", "measure": "bright"},
    }
    settings = plugin("count_above", "bright", Level=level) | roi_settings(rois)
    daemon, _, measured = results(start, frames, settings)

    for frame, found in zip(frames, measured, strict=True):
        assert list(found["a"])[-2:] == ["max", "bright_pixels"]
        assert found["a"]["sum"] == frame[3:12, 17:50].sum()
        parts = [frame[3:12, 17:50], frame[mask > 0], frame[:4, :4], frame[:4, 4:9]]
        assert [own["bright_pixels"] for own in found.values()] == [
            (part > level).sum() for part in parts
        ]
    said = daemon.log.count("plugin bright runs on the host, since it has no CUDA part")
    assert said == (backend != "cpu")


@pytest.mark.whole_pipeline
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_spectrum_equals_numpy(start, plugin, backend, dtype):
    frames, high = random_frames(10, 531, 12, dtype), 8 * np.iinfo(dtype).max
    rects = {"wide": (19, 1, 512, 2), "tall": (3, 1, 32, 11), "least": (0, 0, 2, 1)}
    rois = {name: {"rect": rect, "measure": "spectrum, centroid"} for name, rect in rects.items()}
    settings = plugin("spectrum", range=(10, high)) | roi_settings(rois)
    daemon, hello, measured = results(start, frames, settings)

    for frame, found in zip(frames, measured, strict=True):
        for name, (x, y, width, height) in rects.items():
            assert_spectrum(found[name], frame[y : y + height, x : x + width], 10, high)
    shapes = [own["shape"] for own in hello["rois"][0]["fields"][-2:]]
    assert shapes == [[257], [257, 4]]
    assert ("plugin spectrum runs on the GPU" in daemon.log) == (backend != "cpu")


def test_an_instance_may_choose_the_host(start, plugin, backend):
    frames = random_frames(2, 4096, 2)
    rois = roi_settings({"a": {"rect": (0, 0, 4096, 2), "measure": "spectrum"}})
    daemon, _, measured = results(start, frames, plugin("spectrum") | rois)
    assert_spectrum(measured[1]["a"], frames[1], 0, 65535)
    assert ("runs on the host, by its own choice" in daemon.log) == (backend != "cpu")


@pytest.mark.whole_pipeline
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_plugins_see_values_after_shift_and_correction(start, plugin, tmp_path, dtype):
    frames, shift = random_frames(11, 50, 9, dtype), 4 * (dtype == np.uint16)
    dark, flat = random_frames(1, 50, 9, seed=1, top=40)[0], random_frames(1, 50, 9, seed=2)[0] | 64
    for name, picture in {"dark": dark, "flat": flat}.items():
        (tmp_path / f"{name}.pgm").write_bytes(pgm(picture))
    settings = section("correction", dark="dark.pgm", flat="flat.pgm", pedestal=7)
    settings |= {"source.shift": shift} if shift else {}
    settings |= plugin("probe", report="yes") | plugin("spectrum", range=(0, 9999))
    rois = {"a": {"rect": (13, 2, 16, 3), "measure": "spectrum"}}
    rois["b"] = {"rect": (21, 6, 29, 3), "measure": "probe"}
    _, _, measured = results(start, frames, settings | roi_settings(rois))

    for values, found in zip(
        correct(frames >> shift, dark, flat, pedestal=7)[0], measured, strict=True
    ):
        assert_spectrum(found["a"], values[2:5, 13:29], 0, 9999)
        assert found["b"]["own_sum"] == values[6:, 21:].sum()


def test_a_plugin_gets_whole_batches_with_each_frames_stamp(start, plugin):
    frames = random_frames(30, 8, 8)
    settings = raw_source(frames) | plugin("probe", report="yes")
    settings |= section("pipeline", max_batch=10, ring_frames=40, batch_wait_ms=10000)
    settings |= roi_settings({"a": {"ellipse": (3, 3, 3, 2), "measure": "stats, probe"}})
    measured = of_type(start(settings).finish(data=frames.tobytes()).messages(), "frame")

    assert len(measured) == 30
    for frame in measured:
        fields = frame["rois"]["a"]
        assert all(fields[f"own_{key}"] == frame[key] for key in ("seq", "time_us", "mono_us"))
        assert (fields["batch"], fields["calls"]) == (10, frame["seq"] // 10 + 1)
        assert fields["own_sum"] == fields["sum"]


@pytest.mark.parametrize("encoding", ["json", "binary"])
def test_every_type_and_shape_arrives_as_one_that_clients_know(start, plugin, encoding):
    long_name = "n" * 40
    fields = [f"one{dtype}/{dtype} many{dtype}/{dtype}/2/3" for dtype in range(U8, F64 + 1)]
    fields += [f"{long_name}/{F32}/2/1/2/2", f"single/{U8}/1/1"]
    settings = plugin("probe", fields=" ".join(fields), unit='µ"m')
    settings |= roi_settings(
        {"a": {"rect": (0, 0, 3, 3), "measure": "probe, histogram", "bins": 3}}
    )
    _, hello, (found,) = results(start, levels([9]), settings, encoding)

    described = {own["name"]: own for own in hello["rois"][0]["fields"]}
    assert described["histogram"]["shape"] == [3] and described[long_name]["shape"] == [2, 1, 2, 2]
    assert found["a"][long_name] == list(range(9, 17))
    assert found["a"]["single"] == 9 and described["single"]["shape"] == []
    for dtype, sent in enumerate(["|u1", "<u2", "<i8", "<i8", "<i8", "<f8", "<f8"], U8):
        one, many = described[f"one{dtype}"], described[f"many{dtype}"]
        assert (one["dtype"], one["shape"]) == ("<f8" if dtype >= F32 else "<i8", [])
        assert (many["dtype"], many["shape"], many["unit"]) == (sent, [2, 3], 'µ"m')
        values = found["a"][f"many{dtype}"]
        assert list(elements(values, sent) if "u" in sent else values) == list(range(9, 15))
        assert found["a"][f"one{dtype}"] == 9


@pytest.mark.parametrize("encoding", ["json", "binary"])
def test_cells_of_different_sizes_are_flat_and_padded_with_nulls(start, plugin, encoding):
    settings = plugin("probe", fields=f"real/{F32}/w whole/{I32}/w/2 bytes/{U8}/w")
    settings |= roi_settings({"g": {"rect": (0, 0, 3, 2), "grid": "2x1", "measure": "probe"}})
    _, hello, (found,) = results(start, levels([5]), settings, encoding)

    assert [own["shape"] for own in hello["rois"][0]["fields"]] == [[2], [4], [2]]
    assert list(found["g.0.0"].values()) == [[5, None], [5, 6, None, None], "BQA="]
    assert list(found["g.0.1"].values()) == [[5, 6], [5, 6, 7, 8], "BQY="]


def test_a_field_that_is_not_written_is_null(start, plugin):
    fields = " ".join(f"f{dtype}/{dtype}" for dtype in range(U8, F64 + 1))
    settings = plugin("probe", fields=fields, silent="yes")
    settings |= roi_settings({"a": {"rect": (0, 0, 3, 2), "measure": "probe"}})
    _, _, (found,) = results(start, levels([5]), settings)
    assert list(found["a"].values()) == [0, 0, 0, None, None, None, None]


def test_its_fields_serve_rules_csv_and_an_outputs_choice(start, plugin, tmp_path):
    frames, name = levels([1, 9, 9, 1]), "a_name_that_is_as_long_as_a_name_may_be0"
    settings = plugin("count_above", level=4) | plugin(
        "probe", fields=f"{name}/{F64} line/{U8}/3/4"
    )
    settings |= roi_settings({"a": {"rect": (0, 0, 3, 2), "measure": "count_above, probe"}})
    settings |= rule("a.bright_pixels >= 6") | rule(f"a.{name} < 2", "low")
    settings |= to_file("out.csv", "table", encoding="csv", fields=f"bright_pixels, {name}")
    settings |= to_file(encoding="binary", float_bits=32)
    messages = start(raw_source(frames) | settings).finish(data=frames.tobytes()).messages("binary")

    up, down = "raised", "cleared"
    assert changes(messages) == [(0, up), (1, up), (1, down), (3, down), (3, up)]
    assert [own["value"] for own in of_type(messages, "event")] == [1, 6, 9, 0, 1]
    assert [own["dtype"] for own in messages[0]["rois"][0]["fields"]] == ["<i8", "<f4", "|u1"]
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert [(row["a.bright_pixels"], row[f"a.{name}"]) for row in rows[:2]] == [
        ("0", "1.0"),
        ("6", "9.0"),
    ]


def test_each_plugin_has_its_own_latency(serve, api, plugin, tmp_path):
    settings = plugin("count_above", "Größe", level=1) | plugin("spectrum", "fft")
    settings |= roi_settings({"a": {"rect": (0, 0, 8, 2), "measure": "Größe fft"}})
    daemon = serve(settings | {"daemon.trace_file": "trace.json"})
    stages = {"compute", "plugin_Größe", "plugin_fft"}
    wait_until(lambda: stages <= set(api.get("status")["latency_us"]), "the plugins' latency")
    assert api.metrics()['stage_duration_seconds_count{stage="plugin_fft"}'] > 0
    assert api.get("config")["measures"][-2:] == ["Größe", "fft"]
    assert " plugin_fft " in daemon.stop().log
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert any(own["name"] == "plugin" for own in events)


@pytest.mark.whole_pipeline
def test_gaps_and_delay_keep_each_result_with_its_frame(start, plugin):
    settings = synthetic(fps=500000, frames=20000)
    settings |= section("pipeline", ring_frames=4) | plugin("probe", report="yes")
    settings |= roi_settings({"a": {"rect": (0, 0, 64, 48), "measure": "stats, probe"}})
    messages = start(settings | to_file(delay_ms=5, queue_kb=65536)).wait().messages()

    assert_accounted(messages, end=20000)
    assert of_type(messages, "gap") and of_type(messages, "frame")
    for frame in of_type(messages, "frame"):
        fields = frame["rois"]["a"]
        assert (fields["own_seq"], fields["own_sum"]) == (frame["seq"], fields["sum"])


@pytest.mark.skipif("ROICAST_SAMPLES" not in os.environ, reason="ROICAST_SAMPLES is not set")
def test_a_real_beams_spectrum_reaches_a_client_beside_its_centroid(start, plugin):
    data = Path(os.environ["ROICAST_SAMPLES"], "TEM02_100mm.pgm").read_bytes()
    frame, port = read_pgm(data)[0], free_port()
    rois = {"strip": {"rect": (384, 448, 512, 64), "measure": "spectrum"}}
    rois["all"] = {"rect": (0, 0, *frame.shape[::-1]), "measure": "stats, centroid"}
    settings = file_source("-") | plugin("spectrum", range=(0, 200000)) | roi_settings(rois)
    daemon = start(settings | tcp(port, encoding="binary") | BATCHES)
    daemon.feed(data[:100])
    daemon.wait_for_log("measuring")
    client = TcpClient(port, daemon, "binary")
    daemon.finish(data=data[100:])

    found = client.read_until("frame")["rois"]
    assert_spectrum(found["strip"], frame[448:512, 384:896], 0, 200000)
    assert found["all"]["sum"] == frame.sum(dtype=np.int64)
