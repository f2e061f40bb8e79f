"""Configurations of any size, and the caps that they are tried under."""

MIB = 1 << 20
GIB = 1 << 30

MEMORY_CAP = ["prlimit", "--as=2000000000"]
# CPU time and not the clock's, so that a busy machine fails nothing. Past it the daemon is killed.
CAPS = [*MEMORY_CAP, "--cpu=2"]


def source(size="64x48", **keys):
    keys = {"type": "synthetic", "size": size, "format": "GREY", "frames": 1} | keys
    return "".join(["[source]\n", *(f"{key} = {value}\n" for key, value in keys.items())])


def numbered(text, count):
    """So many copies, each with its number in place of #."""
    return "".join(text.replace("#", str(number)) for number in range(count))


def write_sparse(path, header, size):
    with path.open("wb") as file:
        file.write(header)
        file.truncate(len(header) + size)
