"""A Gaussian fit on one core, beside SciPy's curve_fit."""

import contextlib
import ctypes

import numpy as np
import scipy
from grid_job import GridJob, microseconds
from reference import gaussian
from scipy.optimize import curve_fit
from verdict import conclude

WIDTHS, FRAMES = (64, 256, 1024, 4096), 16
LEAST_RATIO = 5


def measure_row(library, width):
    random, x = np.random.default_rng(width), np.arange(width, dtype=float)
    low, high = (0.3 * width, width / 30, 5000, 1000), (0.7 * width, width / 8, 40000, 2000)
    truths = random.uniform(low, high, (FRAMES, 4))
    profiles = np.rint([gaussian(x, *truth) + random.normal(0, 100, width) for truth in truths])

    def peer(**options):
        """It starts from the truth, which roicast has to do without."""
        pairs = zip(profiles, truths, strict=True)
        return [curve_fit(gaussian, x, y, truth, **options)[0] for y, truth in pairs]

    with contextlib.closing(GridJob(library, profiles[:, None], "fit_x")) as job:
        ours = [job.measure(frame)[0, :4] for frame in range(FRAMES)]
        difference = np.abs(np.divide(ours, peer(ftol=1e-14, xtol=1e-14)) - 1).max()
        return *microseconds((peer, job.measure), FRAMES), difference


def run(library_path):
    """Prints the table, and returns whether the targets are met."""
    library, misses = ctypes.CDLL(str(library_path)), []
    print(f"A Gaussian fit in microseconds, beside SciPy {scipy.__version__}.\n")
    print("| Points | `curve_fit` | roicast | Ratio | Largest relative difference |")
    print("|---" * 5 + "|")
    for width in WIDTHS:
        peer, ours, difference = measure_row(library, width)
        print(f"| {width} | {peer:.0f} | {ours:.1f} | {peer / ours:.0f}x | {difference:.0e} |")
        if not (peer / ours >= LEAST_RATIO and difference <= 1e-6):
            misses.append(f"{width} points: the targets are {LEAST_RATIO}x and 1e-6")
    return conclude(misses)
