"""Shack-Hartmann slopes on one core, beside pyRTC's routine for the CPU."""

import contextlib
import ctypes
import importlib.metadata
import importlib.util
import itertools

import numpy as np
from grid_job import GridJob, microseconds
from verdict import conclude

CELLS, PITCHES = (20, 60), (4, 8, 16)
FRAMES, THRESHOLD = 32, 600


def make_frames(cells, pitch):
    random = np.random.default_rng(pitch)
    shifts = random.uniform(-pitch / 8, pitch / 8, (2, FRAMES, cells, cells, 1))
    x, y = np.exp(-0.5 * ((np.arange(pitch) - (pitch - 1) / 2 - shifts) / (pitch / 6)) ** 2)
    spots = np.einsum("fijx,fijy->fiyjx", x, y).reshape(FRAMES, cells * pitch, -1)
    return (3000 * spots + random.integers(80, 120, spots.shape)).astype(np.uint16)


def measure_row(library, pyrtc, cells, pitch):
    """The times of pyRTC, of the same work here, and of a threshold of 20%."""
    frames = make_frames(cells, pitch)
    slopes, reference = np.zeros((2, 2 * cells, cells), np.float32)
    weights = np.tile(pyrtc.shwfs_subaperture_coords(pitch), (pitch, 1))
    # It takes the pixels above its threshold.
    options = (reference, np.float32(THRESHOLD - 1), np.float32(pitch), weights, 0, 0, pitch)

    def peer(chosen=tuple(frames)):
        for frame in chosen:
            pyrtc.compute_slopes_shwfs_optim_numba(frame, slopes, *options)
        return slopes

    reference[:] = peer(frames[:1])
    with (
        contextlib.closing(GridJob(library, frames, "slopes", cells, THRESHOLD)) as fixed,
        contextlib.closing(GridJob(library, frames, "slopes", cells, 200000, True)) as relative,
    ):
        fixed.take_reference(0)
        relative.take_reference(0)
        np.testing.assert_allclose(fixed.measure().T, peer().reshape(2, -1), atol=1e-4)
        return microseconds((peer, fixed.measure, relative.measure), FRAMES)


def run(library_path):
    """Prints the table, and returns whether the target is met."""
    if not importlib.util.find_spec("pyrtc"):
        return conclude(["pyRTC is missing; scripts/bench installs it where it has micromamba"])
    pyrtc = importlib.import_module("pyrtc.slopes_process")
    library, misses = ctypes.CDLL(str(library_path)), []
    print(
        f"Slopes in microseconds a frame, beside pyRTC {importlib.metadata.version('pyrtcao')}.\n"
    )
    print("| Cells | Of pixels | pyRTC | roicast | Against pyRTC | With 20% | Against pyRTC |")
    print("|---" * 7 + "|")
    for cells, pitch in itertools.product(CELLS, PITCHES):
        peer, fixed, relative = measure_row(library, pyrtc, cells, pitch)
        print(
            f"| {cells}x{cells} | {pitch}x{pitch} | {peer:.1f} | {fixed:.1f} | {peer / fixed:.1f}x "
            f"| {relative:.1f} | {peer / relative:.1f}x |"
        )
        if fixed >= peer:
            misses.append(f"{cells}x{cells} cells of {pitch}x{pitch} are no faster than pyRTC")
    return conclude(misses)
