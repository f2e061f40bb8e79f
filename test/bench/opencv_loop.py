"""What a user would write in place of the daemon: raw Y16 frames in, a line of JSON each out."""

import argparse
import json
import math
import mmap
import time

import cv2
import numpy as np


def measure(frame, left, top, width, height):
    pixels = frame[top : top + height, left : left + width]
    mean, stddev = cv2.meanStdDev(pixels)
    low, high, _, _ = cv2.minMaxLoc(pixels)
    m = cv2.moments(pixels)
    weight = m["m00"]
    return {
        "count": pixels.size,
        "sum": int(weight),
        "mean": mean.item(),
        "stddev": stddev.item(),
        "min": int(low),
        "max": int(high),
        "area": pixels.size,
        "weight": weight,
        "x": left + m["m10"] / weight,
        "y": top + m["m01"] / weight,
        "sigma_x": math.sqrt(m["mu20"] / weight),
        "sigma_y": math.sqrt(m["mu02"] / weight),
        "cov_xy": m["mu11"] / weight,
        "angle_deg": math.degrees(math.atan2(2 * m["mu11"], m["mu20"] - m["mu02"]) / 2),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("input", help="read again from its start when it ends")
    parser.add_argument("output")
    parser.add_argument("width", type=int)
    parser.add_argument("height", type=int)
    parser.add_argument("frames", type=int)
    parser.add_argument("rects", type=json.loads, help='as {"name": [x, y, width, height]}')
    arguments = parser.parse_args()

    cv2.setNumThreads(1)
    # On AMD Zen 3, reading into np.empty's memory, 16 bytes into a page, takes four times as long.
    pages = mmap.mmap(-1, arguments.height * arguments.width * 2)
    frame = np.ndarray((arguments.height, arguments.width), np.uint16, pages)
    with open(arguments.input, "rb", buffering=0) as source, open(arguments.output, "w") as output:
        for seq in range(arguments.frames):
            if not source.readinto(frame):
                source.seek(0)
                source.readinto(frame)
            message = {"type": "frame", "run": 0, "seq": seq, "layout": 1}
            message["time_us"] = time.time_ns() // 1000
            message["mono_us"] = time.monotonic_ns() // 1000
            message["rois"] = {name: measure(frame, *box) for name, box in arguments.rects.items()}
            output.write(json.dumps(message, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
