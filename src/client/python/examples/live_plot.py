#!/usr/bin/env python3
"""live_plot.py ADDRESS ROI FIELD: a number over time, a line for an array, or a grid's picture."""

import collections
import sys
from typing import Deque, Tuple

import matplotlib.pyplot as plt
import numpy as np
import roicast

if len(sys.argv) != 4:
    sys.exit(__doc__)
address, roi, field = sys.argv[1:]
figure, axes = plt.subplots()
history: Deque[Tuple[int, float]] = collections.deque(maxlen=200)

# Drawing is slower than the camera, so each turn takes the newest frame and passes over the rest.
with roicast.connect(address, timeout=0.1) as stream:
    while plt.fignum_exists(figure.number):
        try:
            frame = stream.latest()
        except roicast.Timeout:
            plt.pause(0.02)  # The window stays alive while the camera is away.
            continue
        if frame is None:
            break

        values = np.array(frame[roi][field], float)  # None becomes NaN, which is not drawn.
        axes.clear()
        axes.set_title(f"{roi}.{field}, frame {frame.seq}")
        if values.ndim == 0:
            history.append((frame.mono_us, float(values)))
            axes.plot([(us - frame.mono_us) / 1e6 for us, _ in history], [y for _, y in history])
            axes.set_xlabel("seconds")
        elif values.ndim == 1:
            axes.plot(values)
        else:
            axes.imshow(values.reshape(len(values), -1))
        plt.pause(0.02)
