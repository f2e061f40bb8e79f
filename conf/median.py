import numpy as np


def measure(frames: np.ndarray, roi: object) -> "dict[str, np.ndarray]":
    return {"median": np.median(frames, axis=(1, 2))}  # one value for each frame
