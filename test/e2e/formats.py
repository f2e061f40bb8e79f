"""Frames in each pixel format, packed as the kernel's documentation describes them."""

import numpy as np
from scenes import random_frames

ORDERS = ("RGGB", "GRBG", "GBRG", "BGGR")
BAYER_FOURCCS = {
    "8": "RGGB GRBG GBRG BA81",
    "10": "RG10 BA10 GB10 BG10",
    "12": "RG12 BA12 GB12 BG12",
    "14": "RG14 GR14 GB14 BG14",
    "16": "RG16 GR16 GB16 BYR2",
    "10P": "pRAA pgAA pGAA pBAA",
    "12P": "pRCC pgCC pGCC pBCC",
}
BAYER = {
    f"S{order}{depth}": (depth, fourcc)
    for depth, fourccs in BAYER_FOURCCS.items()
    for order, fourcc in zip(ORDERS, fourccs.split(), strict=True)
}
DEPTHS = {"GREY": "8", "Y16_BE": "16", "Y10BPACK": "10"}
DEPTHS |= {f"Y{depth}": depth for depth in ("10", "12", "14", "16", "10P", "12P")}
DEPTHS |= {name: depth for name, (depth, _) in BAYER.items()}
# Pixels across and down that share a sample of each chroma channel.
PLANAR = dict.fromkeys(("NV12", "NV21", "YU12", "YV12"), (2, 2))
PLANAR |= dict.fromkeys(("NV12M", "NV21M", "YUV420M", "YVU420M"), (2, 2))
PLANAR |= dict.fromkeys(("NV16", "NV61", "YUV422P", "NV16M", "NV61M"), (2, 1))
PLANAR |= dict.fromkeys(("NV24", "NV42"), (1, 1))
NAMES = [*DEPTHS, *PLANAR, "YUYV", "YVYU", "UYVY", "VYUY", "RGB24", "BGR24"]

FOURCCS = {name: fourcc for name, (_, fourcc) in BAYER.items()}
FOURCCS |= {
    "RGB24": "RGB3",
    "BGR24": "BGR3",
    "Y10BPACK": "Y10B",
    "MJPEG": "MJPG",
    "YUV422P": "422P",
}
FOURCCS |= {f"NV{kind}M": f"NM{kind}" for kind in (12, 21, 16, 61)}
FOURCCS |= {"RGB565": "RGBP", "RGB32": "RGB4", "BGR32": "BGR4", "HSV24": "HSV3", "HSV32": "HSV4"}
FOURCCS |= {"XRGB32": "BX24", "XBGR32": "XR24", "ARGB32": "BA24", "ABGR32": "AR24"}
FOURCCS |= {"RGBX": "XB24", "XBGR": "RX24", "YUV420M": "YM12", "YVU420M": "YM21"}


def fourcc(name):
    if name == "Y16_BE":
        return fourcc("Y16") | 1 << 31
    return int.from_bytes(FOURCCS.get(name, name).ljust(4).encode(), "little")


def bits_of(name):
    return int(DEPTHS.get(name, "8").rstrip("P"))


def luma(rgb):
    return ((rgb.astype(int) @ [77, 150, 29] + 128) >> 8).astype(np.uint8)


def in_groups(values, size):
    padded = np.pad(values, ((0, 0), (0, 0), (0, -values.shape[2] % size)))
    return padded.reshape(*values.shape[:2], -1, size).astype(np.uint64)


def pack_mipi(values, bits):
    spare = bits - 8
    groups = in_groups(values, 8 // spare)
    low = sum((groups[..., i] & (1 << spare) - 1) << spare * i for i in range(8 // spare))
    return np.concatenate([groups >> spare, low[..., None]], axis=3)


def pack_stream(values):
    groups = in_groups(values, 4)
    stream = sum(groups[..., i] << 30 - 10 * i for i in range(4))
    return np.stack([stream >> 8 * i & 255 for i in reversed(range(5))], axis=3)


def pack_rows(name, values):
    if DEPTHS.get(name, "").endswith("P"):
        return pack_mipi(values, bits_of(name))
    if name == "Y10BPACK":
        return pack_stream(values)
    if name in ("YUYV", "YVYU", "UYVY", "VYUY"):
        return np.stack([values, ~values] if name[0] == "Y" else [~values, values], axis=3)
    return values.astype(">u2" if name == "Y16_BE" else values.dtype).view(np.uint8)


def packed_frames(name, count, width, height, padding=0):
    """The values, the bytes of each frame, and the stride."""
    bits = bits_of(name)
    if name in ("RGB24", "BGR24"):
        rgb = random_frames(count, width * 3, height, np.uint8).reshape(count, height, width, 3)
        values, rows = luma(rgb), rgb if name == "RGB24" else rgb[..., ::-1]
    else:
        values = random_frames(count, width, height, "u2" if bits > 8 else "u1", top=2**bits - 1)
        rows = pack_rows(name, values)

    rows = rows.astype(np.uint8).reshape(count, height, -1)
    rows = np.pad(rows, ((0, 0), (0, 0), (0, padding)), constant_values=255)
    stride, chroma = rows.shape[2], b""
    if name in PLANAR:
        across, down = PLANAR[name]
        chroma = b"\x80" * (2 * -(-stride // across) * -(-height // down))
    return values, [frame.tobytes() + chroma for frame in rows], stride
