"""The last lines of a part."""


def conclude(misses):
    """Prints each missed target, and returns whether there is none."""
    print("", *([f"Missed: {miss}" for miss in misses] or ["All targets are met."]), "", sep="\n")
    return not misses
