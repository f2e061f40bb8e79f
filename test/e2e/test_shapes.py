"""Every shape holds exactly its pixels, in every measurement and both encodings."""

import base64

import numpy as np
import pytest
from protocol import decode, of_type
from reference import ALL_MEASURES, assert_fields, box_of, measure_mask
from scenes import pgm, random_frames, raw_source, roi_settings, synthetic, to_file
from shapes import grid_masks, mask_of

WIDTH, HEIGHT = 45, 29
FRAMES = random_frames(2, WIDTH, HEIGHT)


def padded(value, field):
    length = field["length"]
    if isinstance(value, list):
        return value + [None] * (length - len(value))
    if isinstance(value, str):
        return base64.b64encode(
            base64.b64decode(value).ljust(length * np.dtype(field["dtype"]).itemsize, b"\0")
        ).decode()
    return value


@pytest.fixture
def check(start, tmp_path):
    """Runs the sections, and requires the ROIs with these masks. Returns the daemon."""

    def run(sections, masks, frames=FRAMES):
        sections = {name: keys | {"measure": ALL_MEASURES} for name, keys in sections.items()}
        outputs = to_file() | to_file("binary", "second", encoding="binary")
        daemon = start(raw_source(frames) | roi_settings(sections) | outputs)
        texts = of_type(daemon.finish(data=frames.tobytes()).messages(), "frame")
        records = decode((tmp_path / "binary").read_bytes(), "binary")
        hello = of_type(records, "hello")[-1]
        boxes = [box for entry in hello["rois"] for box in entry.get("boxes", [entry["box"]])]
        assert boxes == [
            [x.start, y.start, x.stop - x.start, y.stop - y.start]
            for y, x in map(box_of, masks.values())
        ]
        described = {section["name"]: section["fields"] for section in hello["rois"]}

        for frame, text, record in zip(frames, texts, of_type(records, "frame"), strict=True):
            previous = frames[0] if text["seq"] else None
            assert list(text["rois"]) == list(record["rois"]) == list(masks)
            for name, mask in masks.items():
                expected = measure_mask(frame, mask, ALL_MEASURES, previous=previous)
                assert_fields(text["rois"][name], expected)
                fields = described[name.split(".")[0]]
                expected = {f["name"]: padded(expected[f["name"]], f) for f in fields}
                assert_fields(record["rois"][name], expected, 1e-14)
        return daemon

    return run


def check_outlines(check, outlines):
    masks = {f"s{i}": mask_of(*outline, WIDTH, HEIGHT) for i, outline in enumerate(outlines)}
    sections = {f"s{i}": dict([outline]) for i, outline in enumerate(outlines)}
    kept = [name for name, mask in masks.items() if mask.any()]
    assert len(kept) > len(outlines) / 2
    return check({name: sections[name] for name in kept}, {name: masks[name] for name in kept})


def test_pixels_exactly_on_an_edge_belong(check):
    outlines = [
        ("ellipse", (20, 14, 5, 5)),  # Through (23, 18), since 3, 4, 5 is a right triangle.
        ("ellipse", (20.1, 14, 0.9, 0.001)),
        ("ellipse", (10.3, 10.4, 0.5, 0.5)),
        ("ellipse", (20, 14, 0.4, 12)),
        ("ring", (20, 14, 5, 13)),
        ("ring", (20, 14, 0, 1)),
        ("ring", (20.3, 14.4, 0.5, 3)),
        ("polygon", (2, 2, 12, 2, 12, 9, 2, 9)),
        ("polygon", (0, 0, 30, 10, 15, 5)),  # A line.
        ("polygon", (0.1, 0.3, 9.1, 27.3, 20, 0.3)),
        ("polygon", (5, 5, 25, 25, 25, 5, 5, 25)),  # It crosses itself.
        ("polygon", (0, 0, 20, 0, 20, 20, 0, 20, 0, 0, 5, 5, 15, 5, 15, 15, 5, 15, 5, 5)),
        ("polygon", (7, 7, 7, 7, 7, 7)),
    ]
    assert all(mask_of(*outline, WIDTH, HEIGHT).any() for outline in outlines)
    assert "warning" not in check_outlines(check, outlines).log


def test_the_largest_coordinates_do_not_overflow(check):
    most = 1000000
    outlines = [
        ("ellipse", (-most, 14, most, most)),
        ("ellipse", (most, most, most, most)),
        ("ellipse", (20, most, most, 999990.5)),
        ("ring", (-999980, 14, 999990, most)),
        ("polygon", (-most, -most, most, most, -most, most)),
        ("polygon", (most, -most, -most, most, most, most)),
    ]
    assert "is clipped to" in check_outlines(check, outlines).log


@pytest.mark.parametrize("steps", [1, 2, 1000])  # To a pixel. Coarse corners often hit pixels.
def test_random_shapes_that_overlap_and_are_clipped(check, steps):
    random = np.random.default_rng(steps)

    def numbers(count, low, high):
        return (random.integers(low * steps, high * steps, count) / steps).tolist()

    outlines = []
    for _ in range(8):
        outlines.append(("ellipse", (*numbers(2, -3, 35), *numbers(2, 1, 20))))
        outlines.append(("ring", (*numbers(2, -3, 35), *numbers(1, 0, 9), *numbers(1, 9, 14))))
        outlines.append(("polygon", tuple(numbers(2 * random.integers(3, 8), -5, 40))))
    outlines.append(("polygon", tuple(numbers(400, -5, 40))))  # Its edges swap in every row.
    check_outlines(check, outlines)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_a_mask_and_labels(check, tmp_path, dtype):
    width, height = 544, 36  # More than one tile each way.
    values = np.array([0, 0, 1, 2, 7, 200, np.iinfo(dtype).max], dtype)
    labels = np.random.default_rng(1).choice(values, (height, width // 16)).repeat(16, axis=1)
    labels[:, 300:320] = 0
    labels[5:9, 303] = 9
    (tmp_path / "labels.pgm").write_bytes(pgm(labels))

    found = np.unique(labels)[1:].tolist()
    masks = {"all": labels > 0} | {f"each.{label}": labels == label for label in found}
    sections = {"all": {"mask": "labels.pgm"}, "each": {"labels": "labels.pgm"}}
    daemon = check(sections, masks, random_frames(2, width, height, dtype))
    hello = of_type(daemon.messages(), "hello")[-1]
    assert (hello["rois"][1]["labels"], hello["rois"][1]["count"]) == (found, len(found))


@pytest.mark.parametrize(
    ("rect", "columns", "rows"),
    [((3, 2, 40, 25), 7, 3), ((1, 1, 4, 3), 4, 3), ((-2, 5, 50, 26), 3, 2)],
)
def test_a_grid_of_uneven_cells(check, rect, columns, rows):
    masks = grid_masks("g", rect, columns, rows, WIDTH, HEIGHT)
    daemon = check({"g": {"rect": rect, "grid": f"{columns}x{rows}"}}, masks)
    described = of_type(daemon.messages(), "hello")[-1]["rois"][0]
    ys, xs = np.nonzero(sum(masks.values()))
    assert described["grid"] == [columns, rows]
    assert described["box"] == [xs.min(), ys.min(), np.ptp(xs) + 1, np.ptp(ys) + 1]
    assert daemon.log.count("is clipped") == (rect[0] < 0)


def test_a_picture_is_found_beside_the_file_that_names_it(command, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/m.pgm").write_bytes(pgm(np.ones((48, 64), np.uint8)))
    text = "[source]\ntype = synthetic\nsize = 64x48\nframes = 1\n[roi a]\nmask = m.pgm\n"
    (tmp_path / "site/a.ini").write_text(text + "[roi off]\nenabled = no\nmask = absent.pgm\n")
    (frame,) = of_type(command("-c", "site/a.ini").messages(), "frame")
    assert frame["rois"]["a"]["count"] == 64 * 48


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"polygon": "0 0, 5 5"}, "polygon: needs 3 to 4096 corners (x y, x y, ...), not 2"),
        ({"polygon": "0 0, 5 5, 9"}, "polygon: has 5 numbers, so a corner lacks one"),
        ({"polygon": "1 1, " * 4097}, "polygon: needs 3 to 4096 corners"),
        ({"polygon": "0.1 0.1, 0.9 0.1, 0.5 0.9"}, "polygon: has no pixel in the 64x48 frame"),
        ({"ellipse": "9, 9, 0, 4"}, "ellipse: both radii must be above 0"),
        ({"ellipse": "9, 9, 4"}, "ellipse: needs 4 numbers (cx, cy, rx, ry), not 3"),
        ({"ellipse": "99, 9, 4, 4"}, "ellipse: has no pixel"),
        ({"ring": "9, 9, 5, 4"}, "ring: the inner radius must be 0 or more, and below the outer"),
        ({"rect": "0, 0, 8, 8", "grid": "9x2"}, "grid: 9x2 cells are more than the rect's 8x8"),
        ({"rect": "60, 0, 8, 8", "grid": "2x2"}, "grid: the cell in row 0 and column 1 has no"),
        ({"ring": "9, 9, 1, 4", "grid": "2x2"}, "grid: only a rect can be divided"),
        ({"rect": "0, 0, 8, 8", "grid": "4"}, "grid: '4' is not COLUMNSxROWS"),
        (
            {"mask": "small.pgm"},
            "mask: small.pgm: it is 8x6, and must have the frame's size, 64x48",
        ),
        ({"mask": "black.pgm"}, "mask: black.pgm is black all over"),
        ({"labels": "black.pgm"}, "labels: black.pgm is black all over"),
        ({"labels": "cut.pgm"}, "labels: cut.pgm: it ends in row 47 of 48"),
        ({"mask": "absent.pgm"}, "mask: cannot open absent.pgm: No such file"),
        ({"mask": "empty.pgm"}, "mask: empty.pgm: it is empty"),
        ({"mask": "."}, "mask: .: it is not a regular file"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_mistake_names_its_section(start, tmp_path, keys, cause):
    black = pgm(np.zeros((48, 64), np.uint8))
    pictures = {"small": pgm(np.ones((6, 8), np.uint8)), "black": black, "cut": black[:-1]}
    for name, data in (pictures | {"empty": b""}).items():
        (tmp_path / f"{name}.pgm").write_bytes(data)
    daemon = start(synthetic() | roi_settings({"a": keys}), ["--check"]).finish(78)
    assert f"-s: roi.a.{cause}" in daemon.log


@pytest.mark.parametrize(("grid", "status"), [("256x256", 0), ("257x256", 78)])
def test_cells_count_towards_the_limit_of_rois(start, grid, status):
    settings = synthetic(size="600x600") | roi_settings(
        {"a": {"rect": "0,0,600,600", "grid": grid}}
    )
    log = start(settings, ["--check"]).finish(status).log
    assert ("pass the limit of 65536" in log) == bool(status)


def test_a_ragged_mask_does_not_multiply_the_sums(start, tmp_path):
    """With bins for every few spans, or a whole row for each, this would pass the plan's limit."""
    mask = np.zeros((2160, 3840), np.uint8)
    mask[::2, ::2] = 1
    (tmp_path / "red.pgm").write_bytes(pgm(mask))
    roi = {"mask": "red.pgm", "measure": "histogram, pixels", "bins": 65536}
    settings = synthetic(size="3840x2160") | roi_settings({"a": roi}) | {"pipeline.ring_frames": 4}
    start(settings, ["--check"]).finish()
