"""Shows how each column of an ROI differs from its recent mean: red if brighter, blue if darker."""

from typing import Any, Dict

import numpy as np


def measure(frames: np.ndarray, roi: Any) -> Dict[str, np.ndarray]:
    columns = (frames * roi.mask).sum(axis=1) / np.maximum(roi.mask.sum(axis=0), 1)

    # roi.state is kept between calls, so the mean follows the frames across batches.
    mean = roi.state.get("mean", columns[0])
    change = np.empty_like(columns)
    for i, row in enumerate(columns):
        change[i] = row - mean
        mean = mean + change[i] / float(roi.settings.get("memory", 50))
    roi.state["mean"] = mean

    level = 255 * change / float(roi.settings.get("range", 1000))
    line = np.zeros((*change.shape, 4), np.uint8)
    line[..., 0] = level.clip(0, 255)
    line[..., 2] = (-level).clip(0, 255)
    line[..., 3] = 255
    return {"flicker": np.sqrt((change**2).mean(axis=1)), "flicker_rgba": line}
