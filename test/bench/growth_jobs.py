"""A job of any size along each axis that a user can grow. Each function saves its own files."""

import math
from typing import NamedTuple

import numpy as np
from scenes import pgm

EVERY_PASS = "stats, centroid, peak, profile_x, profile_y, ridge, histogram, motion, focus"


class Job(NamedTuple):
    text: str = ""
    size: tuple = (64, 64)
    clients: int = 0


def numbered(text, count):
    return "".join(text.replace("#", str(number)) for number in range(count))


def sections(count):
    return numbered("[roi r#]\nrect = 0, 0, 8, 8\n", count)


def size_of(kilopixels):
    side = round(math.sqrt(kilopixels * 1000))
    return side, side


def save_noise(path, size, low, high):
    path.write_bytes(pgm(np.random.default_rng(0).integers(low, high, size[::-1], np.uint16)))


def pixels(_, kilopixels):
    size = size_of(kilopixels)
    return Job(f"[roi a]\nrect = 0, 0, {size[0]}, {size[1]}\nmeasure = {EVERY_PASS}\n", size)


def corrected_pixels(folder, kilopixels):
    size = size_of(kilopixels)
    save_noise(folder / "dark.pgm", size, 0, 100)
    save_noise(folder / "flat.pgm", size, 90, 10000)
    text = f"[correction]\ndark = dark.pgm\nflat = flat.pgm\n[roi a]\nrect = 0, 0, {size[0]}, "
    return Job(text + f"{size[1]}\n", size)


def mask_columns(folder, count):
    save_noise(folder / "mask.pgm", (count, 256), 0, 2)
    return Job("[roi a]\nmask = mask.pgm\nmeasure = stats, peak\n", (count, 256))


def roi_sections(_, count):
    return Job(sections(count))


def cells(_, count):
    columns = math.ceil(math.sqrt(count))
    rows = math.ceil(count / columns)
    text = f"[roi a]\nrect = 0, 0, {8 * columns}, {8 * rows}\ngrid = {columns}x{rows}\n"
    return Job(text + "measure = stats, centroid\n", (8 * columns, 8 * rows))


def labels(folder, count):
    side = math.ceil(math.sqrt(count))
    values = np.minimum(np.arange(1, side * side + 1), count).reshape(side, side)
    (folder / "labels.pgm").write_bytes(pgm(values.repeat(8, 0).repeat(8, 1).astype(np.uint16)))
    return Job("[roi a]\nlabels = labels.pgm\n", (8 * side, 8 * side))


def corners(_, count):
    """With as many rows, so that corners times rows would show."""
    side = ", ".join(f"{number % 2} {number}" for number in range(count))
    text = numbered(f"[roi r#]\npolygon = {side}, 15 {count - 1}, 15 0\n", 32)
    return Job(text, (16, count))


def bins(folder, count):
    save_noise(folder / "mask.pgm", (512, 512), 0, 2)
    text = numbered(f"[roi r#]\nmask = mask.pgm\nmeasure = histogram\nbins = {count}\n", 4)
    return Job(text, (512, 512))


def rules(_, count):
    rule = f"[rule q#]\nwhen = r{20 * count - 1}.max > 65535\nclip_after = 0\nclip_quota_mb = 1#\n"
    return Job(sections(20 * count) + numbered(rule, count), (8, 8))


def outputs(_, count):
    return Job(numbered("[output o#]\ntype = file\npath = #.json\n", count))


def chosen_rois(_, count):
    names = " ".join(f"r{number}" for number in range(count))
    output = f"[output o]\ntype = file\npath = o.bin\nencoding = binary\nrois = {names}\n"
    return Job(sections(count) + output)


def clients(_, count):
    return Job(clients=count)


def kilobytes(_, count):
    """Of sections that are turned off, 200 bytes each, so that they are only read."""
    return Job(numbered(f"[roi r#]\n; {'x' * 150}\nrect = 0, 0, 8, 8\nenabled = no\n", 5 * count))


def drop_ins(folder, count):
    (folder / "job.ini.d").mkdir()
    for number in range(count):
        (folder / f"job.ini.d/{number}.ini").write_text(f"[roi r{number}]\nrect = 0, 0, 8, 8\n")
    return Job()


def saved_edits(folder, count):
    """Each replaces one of the file's sections."""
    (folder / "state").mkdir()
    edits = sections(count).replace("0, 0", "1, 1")
    (folder / "state/edits.ini").write_text("[edits]\nversion = 1\n" + edits)
    return Job(sections(count))


# With the usual size of each, ten times which is within its limit.
AXES = {
    "Kilopixels, with every pass": (pixels, 1000),
    "Kilopixels, with a correction": (corrected_pixels, 1000),
    "Columns of a ragged mask": (mask_columns, 1600),
    "ROI sections": (roi_sections, 5000),
    "Cells of 8x8": (cells, 5000),
    "Labels of 8x8": (labels, 5000),
    "Corners, and rows, of 32 polygons": (corners, 400),
    "Bins, on four ragged masks": (bins, 6500),
    "Rules with clips, and 20 ROIs for each": (rules, 100),
    "File outputs": (outputs, 100),
    "Names in an output's `rois`": (chosen_rois, 1000),
    "TCP clients": (clients, 100),
    "Kilobytes of configuration": (kilobytes, 1500),
    "Files in `FILE.d`": (drop_ins, 1000),
    "Saved edits": (saved_edits, 2000),
}
