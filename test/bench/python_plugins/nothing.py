def measure(frames, roi):
    return {"nothing": roi.seq}
