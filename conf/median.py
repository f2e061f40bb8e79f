import numpy as np


def measure(frames: np.ndarray, roi: object) -> dict:
    return {"median": np.median(frames, axis=(1, 2))}  # one value for each frame
