"""Raw files in GenICam's packed formats, made as its pixel format convention describes them."""

import numpy as np
import pytest
from scenes import assert_results, file_source, random_frames, roi_settings


def pack(name, bits, frames):
    values = frames.ravel().astype(int)
    if name.endswith("p"):
        stream = (values[:, None] >> np.arange(bits) & 1).astype(np.uint8)
        return np.packbits(stream, bitorder="little").tobytes()
    spare = bits - 8
    (first, second), mask = values.reshape(-1, 2).T, (1 << spare) - 1
    lower = first & mask | (second & mask) << 4
    return np.stack([first >> spare, lower, second >> spare], axis=1).astype(np.uint8).tobytes()


@pytest.mark.parametrize(
    ("name", "bits"),
    [
        ("Mono10p", 10),
        ("Mono12p", 12),
        ("Mono14p", 14),
        ("Mono10Packed", 10),
        ("Mono12Packed", 12),
        ("BayerGR12p", 12),
        ("BayerBG10Packed", 10),
    ],
)
def test_every_value_is_unpacked(start, tmp_path, name, bits):
    frames = random_frames(2, 44, 5, top=2**bits - 1)
    (tmp_path / "in.raw").write_bytes(pack(name, bits, frames))
    rois = {"part": {"rect": (5, 1, 38, 4), "measure": "stats, centroid, profile_x"}}
    source = file_source("in.raw", size="44x5", format=name.lower())
    messages = start(source | roi_settings(rois)).finish().messages()
    assert (messages[0]["format"], messages[0]["full_scale"]) == (name, 2**bits - 1)
    assert_results(messages, frames, rois)


def test_a_width_whose_rows_would_start_inside_a_byte_is_refused(start, tmp_path):
    (tmp_path / "in.raw").write_bytes(bytes(60))
    daemon = start(file_source("in.raw", size="6x2", format="Mono10p")).finish(78)
    assert "Mono10p needs a width that is a multiple of 4, not 6" in daemon.log
