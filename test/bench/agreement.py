"""Whether a peer's fields are roicast's."""

import numpy as np

TOLERANCE = 1e-6  # Wide enough for a peer to work in single precision.
EXACT = ("count", "sum", "min", "max", "area", "weight")
STATEMENT = f"integers exactly, the rest within {TOLERANCE:g} of their scale"


def scale_of(field, ours):
    """Random pixels make a round spot, with a covariance near 0 and an ill-defined angle."""
    if field in EXACT:
        return 0
    if field in ("x", "y"):
        return ours[f"sigma_{field}"]
    if field == "cov_xy":
        return ours["sigma_x"] * ours["sigma_y"]
    if field == "angle_deg":
        xx, yy = ours["sigma_x"] ** 2, ours["sigma_y"] ** 2
        return np.degrees((xx + yy) / np.hypot(2 * ours["cov_xy"], xx - yy))
    return ours[field]


def differing_fields(ours, theirs, fields):
    """Both give an array for a field's name, with an element for each ROI."""
    differing = []
    for field in fields:
        error = theirs[field] - ours[field]
        if field == "angle_deg":
            error = (error + 90) % 180 - 90
        if not np.all(np.abs(error) <= TOLERANCE * scale_of(field, ours)):
            differing.append(field)
    return differing
