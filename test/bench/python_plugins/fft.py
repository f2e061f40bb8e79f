import numpy as np


def measure(frames, roi):
    return {"spectrum": np.abs(np.fft.rfft(frames)).mean(axis=1)}
