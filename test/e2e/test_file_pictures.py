"""PNG, TIFF, FITS, JPEG and NPY, against the libraries that people write them with."""

import base64
import io
import re
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
import tifffile
from astropy.io import fits
from PIL import Image
from protocol import assert_accounted, of_type
from scenes import file_source, pgm, section

WIDTH, HEIGHT = 37, 21  # More than one tile of 16, and no whole bytes of packed bits.
SHAPE, STACK = (HEIGHT, WIDTH), (3, HEIGHT, WIDTH)
CHANNELS = ("red", "green", "blue")


def random(shape, dtype=np.uint16, top=None):
    dtype = np.dtype(dtype)
    most = {"b": 1, "f": 2048}.get(dtype.kind) or min(np.iinfo(dtype).max, 65535)
    return np.random.default_rng(1).integers(0, top or most, shape, endpoint=True).astype(dtype)


def pixels(name="a", **keys):
    keys = keys if "mask" in keys else keys | {"rect": (0, 0, WIDTH, HEIGHT)}
    return section(f"roi.{name}", measure="pixels", **keys)


def values_of(daemon, name="a"):
    messages = daemon.finish().messages()
    frames = of_type(messages, "frame")
    assert_accounted(messages, end=len(frames))
    data = b"".join(base64.b64decode(frame["rois"][name]["pixels"]) for frame in frames)
    return np.frombuffer(data, "<u2").reshape(-1, *SHAPE)


@pytest.fixture(autouse=True)
def in_own_folder(start, tmp_path, monkeypatch):
    """After `start`, which may have been given a relative path to the daemon."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def check(start):
    """That the file has these frames. A last axis of three holds colours."""

    def check_frames(name, expected, full_scale=None, **keys):
        expected = np.asarray(expected)
        is_colour = expected.shape[-1] == 3
        rois = [pixels(own, channel=own) for own in CHANNELS] if is_colour else [pixels()]
        daemon = start(file_source(name, **keys) | {k: v for roi in rois for k, v in roi.items()})
        found = [values_of(daemon, own) for own in (CHANNELS if is_colour else "a")]
        assert np.array_equal(np.stack(found, -1), expected.reshape(-1, *SHAPE, len(found)))
        assert full_scale in (None, of_type(daemon.messages(), "hello")[-1]["full_scale"])
        return daemon.log

    return check_frames


@pytest.fixture
def refusal(start):
    return lambda name, **keys: start(file_source(name, **keys)).finish(78).log


def png(width, height, bits, colour_type, rows):
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    header = b"IHDR" + struct.pack(">IIBBxxx", width, height, bits, colour_type)
    data = b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, (header, data, b"IEND")))


def tiff(width, height, bits, strip, pages=1):
    """All its pages share one strip."""
    tags = {256: width, 257: height, 258: bits, 262: 1, 273: 8, 279: len(strip)}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    first, step = 8 + len(strip), 6 + len(entries)
    links = [*range(first + step, first + pages * step, step), 0]
    directories = (struct.pack("<H", 6) + entries + struct.pack("<I", link) for link in links)
    return b"II*\0" + struct.pack("<I", first) + strip + b"".join(directories)


def packed(frame, bits):
    digits = frame[..., None].astype(np.uint32) >> np.arange(bits)[::-1] & 1
    return np.packbits(digits.reshape(len(frame), -1), 1)


@pytest.mark.parametrize(
    ("dtype", "options"),
    [
        ("u1", {"imagej": True}),
        ("u2", {"imagej": True, "truncate": True, "byteorder": ">"}),
        ("u2", {"bigtiff": True, "byteorder": ">", "compression": "lzw", "predictor": True}),
        ("u4", {"bigtiff": True, "tile": (16, 16), "compression": "zlib"}),
        ("i2", {"rowsperstrip": 4, "compression": "packbits", "byteorder": ">"}),
        ("i4", {"tile": (16, 32), "byteorder": ">"}),
        ("f2", {}),
        ("f4", {"compression": "zlib", "predictor": True}),
        ("f8", {"byteorder": ">"}),
        ("?", {}),
    ],
    ids=str,
)
def test_a_tiff_stack_has_its_stored_values(check, dtype, options):
    frames = random(STACK, dtype)
    gray = "miniswhite" if dtype == "?" else "minisblack"
    tifffile.imwrite("a.tif", frames, photometric=gray, **options)
    assert "warning" not in check("a.tif", frames, {"u1": 255, "?": 1}.get(dtype, 65535))


@pytest.mark.parametrize("bits", [4, 12, 19])
def test_a_tiff_of_packed_bits_is_not_rescaled(check, bits):
    top = min(2**bits - 1, 65535)
    Path("a.tif").write_bytes(
        tiff(WIDTH, HEIGHT, bits, packed(random(SHAPE, top=top), bits).tobytes())
    )
    check("a.tif", tifffile.imread("a.tif"), top)


@pytest.mark.parametrize(
    ("dtype", "samples", "options"),
    [
        ("u2", 4, {"tile": (16, 16)}),
        ("u2", 3, {"planarconfig": "separate", "rowsperstrip": 5}),
        ("u1", 3, {"compression": "jpeg", "subsampling": (1, 1)}),
    ],
    ids=["alpha", "planar", "jpeg"],
)
def test_a_colour_tiff_has_channels(check, dtype, samples, options):
    is_planar = "planarconfig" in options
    frames = random((2, samples, *SHAPE) if is_planar else (2, *SHAPE, samples), dtype)
    tifffile.imwrite("a.tif", frames, photometric="rgb", **options)
    check("a.tif", np.moveaxis(frames, 1, 3) if is_planar else tifffile.imread("a.tif")[..., :3])


def test_a_tiff_gives_its_indices_and_times_and_not_its_thumbnails(check, start):
    frames = random(STACK, "u1")
    with tifffile.TiffWriter("a.tif") as writer:
        for frame in frames:
            writer.write(frame[:4, :4], subfiletype=1)
            writer.write(frame, colormap=random((3, 256)))
    check("a.tif", frames)
    tifffile.imwrite("b.tif", frames, imagej=True, metadata={"axes": "TYX", "finterval": 0.25})
    timed = of_type(start(file_source("b.tif", timestamps="file")).finish().messages(), "frame")
    assert np.diff([frame["time_us"] for frame in timed]).tolist() == [250000] * 2


@pytest.mark.parametrize("mode", ["1", "LA", "I;16", "RGBA", "P"])
def test_a_png_has_the_values_that_pillow_reads(check, mode):
    dtype, depth = {"1": ("?", ()), "I;16": ("u2", ()), "LA": ("u1", (2,))}.get(mode, ("u1", (4,)))
    image = Image.fromarray(random(SHAPE + depth, dtype))
    (image.convert("RGB").quantize(9) if mode == "P" else image).save("a.png")
    with Image.open("a.png") as saved:
        assert saved.mode == mode
        check("a.png", saved.convert({"LA": "L", "RGBA": "RGB", "P": "RGB"}.get(mode, mode)))


def test_a_png_of_2_or_48_bits_is_not_rescaled(check):
    frame, colours = random(SHAPE, top=3), random((*SHAPE, 3), ">u2")
    Path("a.png").write_bytes(png(WIDTH, HEIGHT, 2, 0, packed(frame, 2)))
    check("a.png", frame, 3)
    Path("a.png").write_bytes(png(WIDTH, HEIGHT, 16, 2, colours) * 2)
    check("a.png", [colours] * 2, 65535)


@pytest.mark.parametrize(("depth", "progressive"), [((), False), ((3,), True)])
def test_jpeg_and_motion_jpeg_have_the_values_that_pillow_reads(check, depth, progressive):
    images = [io.BytesIO() for _ in range(3)]
    for image, frame in zip(images, random(STACK + depth, "u1"), strict=True):
        Image.fromarray(frame).save(image, "JPEG", progressive=progressive)
    Path("a.jpg").write_bytes(bytes(5).join(image.getvalue() for image in images))
    check("a.jpg", [np.array(Image.open(image)) for image in images])


@pytest.mark.parametrize("dtype", ["u1", "u2", "i4", "f4", "scaled", "compressed"])
def test_a_fits_cube_has_the_values_that_astropy_reads(check, dtype):
    units = [fits.PrimaryHDU(random((2, *STACK), dtype if len(dtype) == 2 else "i2", top=255))]
    if dtype == "scaled":
        units[0].header.update(BSCALE=3, BZERO=1000)
    if dtype == "compressed":
        units = [fits.PrimaryHDU(), fits.CompImageHDU(random(STACK))]
    fits.HDUList(units).writeto("a.fits")
    expected = fits.getdata("a.fits", memmap=False)
    Path("a.fits").rename("a[1].fits")  # To CFITSIO this would name an extension.
    check("a[1].fits", expected, 255 if dtype == "u1" else 65535)


def test_a_compressed_fits_with_an_impossible_header_is_refused(refusal):
    fits.HDUList([fits.PrimaryHDU(), fits.CompImageHDU(random(STACK))]).writeto("a.fits")
    for key, value in ((b"ZTILE1  =", 0), (b"ZVAL1   =", 0), (b"ZVAL2   =", 3)):
        data = re.sub(key + rb" +\d+", key + b"%21d" % value, Path("a.fits").read_bytes(), count=1)
        Path("b.fits").write_bytes(data)
        assert "cannot decode it as a FITS image" in refusal("b.fits")


@pytest.mark.parametrize(
    ("shape", "dtype", "order"),
    [
        (SHAPE, "<i8", "F"),
        (STACK, ">u2", "C"),
        ((600, *SHAPE), ">f8", "F"),
        ((*SHAPE, 3), "u1", "C"),
        ((2, *SHAPE, 3), "<u2", "F"),
    ],
    ids=str,
)
def test_an_npy_has_its_values_in_either_order(check, shape, dtype, order):
    array = random(shape, dtype)
    np.save("a.npy", np.asarray(array, order=order))
    check("a.npy", array)


def test_floats_are_rounded_and_other_values_need_a_range(check, refusal):
    frames = random(STACK) / 7
    frames[1] /= 1e5
    np.save("a.npy", frames)
    assert check("a.npy", np.rint(frames)).count("rounded") == 1

    np.save("a.npy", np.linspace(0, 0.75, WIDTH * HEIGHT).reshape(SHAPE))
    assert re.search("fractions from 0 to 0.75; .*value_range = low, high", refusal("a.npy"))
    frames = np.linspace(-5, 70000, np.prod(STACK)).astype("i4").reshape(STACK)
    np.save("a.npy", frames)
    assert re.search(r"from -5 to \d+, outside .*value_range = low, high", refusal("a.npy"))
    mapped = np.rint(np.minimum((frames + 5) / 60005, 1) * 65535)
    assert check("a.npy", mapped, value_range="-5, 60000").count("become 0 or 65535") == 1
    np.save("a.npy", np.where(frames[1] % 2, np.nan, 9))
    assert "NaN" in refusal("a.npy")


def test_folders_and_patterns_are_read_in_natural_order(check, refusal):
    frames, folder = random((6, *SHAPE)), Path("run [1]")
    folder.mkdir()
    Image.fromarray(frames[0]).save(folder / "f2.png")
    (folder / "f3.pgm").write_bytes(pgm(frames[1]) + pgm(frames[2]))
    tifffile.imwrite(folder / "f010.TIF", frames[3:5])
    np.save(folder / "f11.npy", frames[5].astype("f4"))
    for name in ("notes.txt", "._f2.png"):
        (folder / name).write_text("no picture")
    check(folder, frames)
    check(folder / "f?.p*", [*frames[:3]] * 2, loop="yes", frames=6)
    check(folder / "f2.png", [frames[0] >> 2] * 3, loop="yes", frames=3, shift=2)

    Image.fromarray(frames[0, 1:]).save(folder / "f4.png")
    assert "f4.png: this image is 37x20 Y16, and the first was 37x21" in refusal(folder)
    assert "no file matches" in refusal(folder / "*.fits")


def test_each_type_serves_as_a_correction_and_a_reference(start):
    frame, dark = random(SHAPE, top=3000) + 100, random(SHAPE, top=99)[::-1]
    flat, bad = random(SHAPE, top=9999)[:, ::-1] + 20000, random(SHAPE, top=9) == 0

    def run(source, **pictures):
        image = {"reference.image": source, "calc.c.v": "reference(b.sum)"}
        rois = pixels() | section("roi.b", rect=(0, 0, 9, 9))
        daemon = start(file_source(source) | rois | image | section("correction", **pictures))
        return values_of(daemon), of_type(daemon.messages(), "frame")[0]["rois"]["c"]

    for name, array in {"frame": frame, "dark": dark, "flat": flat, "bad": bad.view("u1")}.items():
        Path(f"{name}.pgm").write_bytes(pgm(array))
    expected = run("frame.pgm", dark="dark.pgm", flat="flat.pgm", bad_pixels="bad.pgm")
    Image.fromarray(frame).save("frame.png")
    fits.writeto("dark.fits", dark + 0.25)
    np.save("bad.npy", bad)
    tifffile.imwrite("flat.tif", flat.astype("f4"))
    pictures = {"dark": "dark.fits", "flat": "flat.tif", "bad_pixels": "bad.npy"}
    np.testing.assert_equal(run("frame.png", **pictures), expected)

    # Two that are in no units of the frames, and one dim enough for rounding to matter.
    for scaled in ((flat - dark) / 25000, (flat - dark) * 1e3, dark + (flat - dark) / 200):
        tifffile.imwrite("flat.tif", scaled)
        assert np.abs(run("frame.png", **pictures)[0] - expected[0].astype(int)).max() <= 1


def test_the_range_also_maps_a_dark_frame_of_floats(start):
    frame, dark = random(SHAPE, top=3000) + 100, random(SHAPE, top=99)
    np.save("frame.npy", frame / 65535)
    np.save("floats.npy", dark / 65535)
    np.save("snapshot.npy", dark)
    for name in ("floats.npy", "snapshot.npy"):
        job = file_source("frame.npy", value_range=(0, 1)) | pixels() | {"correction.dark": name}
        assert np.array_equal(values_of(start(job)), [frame - dark])


def test_a_mask_is_all_that_is_neither_black_nor_transparent(start):
    y, x = np.indices(SHAPE)
    mask = (x + 2 * y) % 11 < 4
    Path("ones.pgm").write_bytes(pgm(np.ones(SHAPE, np.uint8)))
    faint_blue = (mask[..., None] * [0, 0, 1]).astype(">u2")
    Path("faint.png").write_bytes(png(WIDTH, HEIGHT, 16, 2, faint_blue))
    Image.fromarray(np.dstack([x + 1, mask]).astype("u1")).save("erased.png")
    Image.fromarray(mask.astype("u1") * 255).save("lossy.jpg")
    for name in ("faint.png", "erased.png", "lossy.jpg"):
        assert np.array_equal(values_of(start(file_source("ones.pgm") | pixels(mask=name))), [mask])


def test_labels_are_indices_and_are_never_merged(start):
    labels = np.array([[1, 1, 16, 0]], np.uint8)
    Path("frame.pgm").write_bytes(pgm(np.array([[9, 11, 200, 7]], np.uint8)))
    image = Image.frombytes("P", (4, 1), labels.tobytes())
    image.putpalette([0, 0, 0, 128, 0, 0, *[0, 65, 0] * 15])  # Two colours of the same luma.
    image.save("indexed.png")
    image.convert("RGB").save("colours.png")
    job = file_source("frame.pgm") | {"roi.a.labels": "indexed.png"}
    (frame,) = of_type(start(job).finish().messages(), "frame")
    assert {name: roi["mean"] for name, roi in frame["rois"].items()} == {"a.1": 10, "a.16": 200}
    assert "has a colour" in start(job | {"roi.a.labels": "colours.png"}).finish(78).log


def claims(side):
    """Files of a few bytes whose headers say that they have so many pixels a side."""
    npy, jpeg = io.BytesIO(), io.BytesIO()
    header = {"descr": "<f8", "fortran_order": True, "shape": (side, side)}
    np.lib.format.write_array_header_1_0(npy, header)
    Image.new("L", (8, 8)).save(jpeg, "JPEG")
    cards = {"SIMPLE": True, "BITPIX": 16, "NAXIS": 2, "NAXIS1": side, "NAXIS2": side}
    yield npy.getvalue()
    yield jpeg.getvalue().replace(b"\x08\0\x08\0\x08", struct.pack(">BHH", 8, side, side), 1)
    yield fits.Header(cards).tostring().encode() + bytes(2880)
    yield png(side, side, 16, 0, random(SHAPE))
    yield tiff(side, side, 16, bytes(64))


@pytest.fixture
def peak_mb(start):
    """Runs to the end under GNU time. ASan would otherwise hold on to what is freed."""
    wrapper = ["env", "ASAN_OPTIONS=quarantine_size_mb=0", "time", "--format=%M kB"]

    def run(settings, status=0):
        daemon = start(settings, wrapper=wrapper).finish(status)
        return int(re.search(r"(\d+) kB\n$", daemon.log)[1]) / 1024, daemon

    return run


def test_a_header_that_claims_a_huge_picture_costs_no_memory(refusal, peak_mb):
    for data in claims(60000):
        Path("a").write_bytes(data)
        assert "the size is 60000x60000; the limit is 1 to 16384" in refusal("a")
    for data in claims(16384):
        Path("a").write_bytes(data)
        size_mb, daemon = peak_mb(file_source("a"), 78)
        assert size_mb < 200 and re.search("cut short|cannot decode", daemon.log)


def test_a_cut_file_is_an_error_and_gives_no_invented_frame(start, refusal):
    frames = random((9, *SHAPE), "u1")
    tifffile.imwrite("a.tif", frames, compression="zlib")
    tifffile.imwrite("b.tif", frames, imagej=True, truncate=True)
    fits.writeto("a.fits", frames)
    np.save("a.npy", frames)
    for name in ("a.png", "a.jpg"):
        Image.fromarray(frames[0]).save(name)
    for path in Path().glob("[ab].*"):
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
        daemon = start(file_source(path)).finish(78)
        sums = [frame["rois"]["frame"]["sum"] for frame in of_type(daemon.messages(), "frame")]
        assert f"{path}: " in daemon.log and sums == frames.sum((1, 2))[: len(sums)].tolist()
    piped = start(file_source("-")).finish(78, Path("a.png").read_bytes())
    assert "must be named as a file" in piped.log


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["tif", "fits", "npy", "fortran.npy", "tiny.tif"])
def test_memory_does_not_grow_with_a_stack(peak_mb, kind):
    sizes_mb = []
    for count in (5000, 100000) if kind == "tiny.tif" else (150, 600):
        name = Path(f"{count}.{kind}")
        frames = np.arange(count, dtype="u2")[:, None, None]
        if kind == "tiny.tif":
            name.write_bytes(tiff(1, 1, 16, b"\7\0", count))
        else:
            frames = np.broadcast_to(frames, (count, 256, 256)).copy("CF"["fortran" in kind])
            {"tif": tifffile.imwrite, "fits": fits.writeto}.get(kind, np.save)(name, frames)
        output = section("output.a", type="file", path="-", every=count - 1)
        size_mb, daemon = peak_mb(file_source(name) | output | {"pipeline.backend": "cpu"})
        last = of_type(daemon.messages(), "frame")[-1]
        assert last["seq"] == count - 1
        assert last["rois"]["frame"]["mean"] == (7 if kind == "tiny.tif" else count - 1)
        sizes_mb.append(size_mb)
        name.unlink()
    assert sizes_mb[1] < sizes_mb[0] + 5
