"""Each limit is accepted, and one past it and far past it are refused by name, within the caps."""

import pytest
from capped import GIB, MIB, numbered, source, write_sparse

LARGEST = source("16384x16384")
PIXEL_ROIS = "[roi r#]\nrect=0,0,1,1\n"
WHOLE_ROIS = "[roi r#]\nrect=0,0,16384,16384\n"
SIDE = "1 to 16384 pixels a side"


def test_the_size_of_a_frame(accepts, refuses):
    accepts(LARGEST)
    for size in ("16385x1", "1x16385", "4294967297x4294967297", "9" * 30 + "x1"):
        refuses(source(size), "outside 1..16384")


@pytest.mark.parametrize("header", ["P5 {} {} 255\n", "YUV4MPEG2 W{} H{} F1:1 Cmono\nFRAME\n"])
def test_the_size_in_the_header_of_a_source(accepts, refuses, tmp_path, header):
    job = "[source]\ntype = file\npath = film\n"
    write_sparse(tmp_path / "film", header.format(16384, 16384).encode(), 1 << 28)
    accepts(job)
    for size in ((16385, 1), (1, 16385), (100000, 100000), (999999999, 999999999)):
        write_sparse(tmp_path / "film", header.format(*size).encode(), 10 * GIB)
        refuses(job, SIDE)


@pytest.mark.parametrize("key", ["roi.a.mask", "roi.a.labels", "correction.dark"])
def test_the_size_of_a_picture(refuses, tmp_path, key):
    for header, cause in (
        (b"P5 16385 1 255\n", SIDE),
        (b"P5 100000 100000 255\n", SIDE),
        (b"P5 #", "header"),
        (b"", "PGM image"),
    ):
        write_sparse(tmp_path / "a.pgm", header, 10 * GIB)
        refuses(source(), cause, "-s", f"{key}=a.pgm")
    refuses(source(), "not a regular file", "-s", f"{key}=/dev/zero")


def test_the_largest_pictures_are_not_read_to_find_that_they_do_not_fit(accepts, refuses, tmp_path):
    header, text = b"P5 16384 16384 65535\n", numbered("[roi r#]\nmask = a.pgm\n", 10)
    text += "[correction]\ndark = a.pgm\nflat = a.pgm\nbad_pixels = a.pgm\n"
    write_sparse(tmp_path / "a.pgm", header, 512 * MIB)
    accepts(text)
    refuses(source() + text, "it is 16384x16384, and must have the frame's size")
    write_sparse(tmp_path / "a.pgm", header, 512 * MIB - 1)
    refuses(text, "it ends in row 16383 of 16384")


def test_the_number_of_rois(accepts, refuses):
    accepts(source() + numbered(PIXEL_ROIS, 65536))
    refuses(source() + numbered(PIXEL_ROIS, 65537), "limit of 65536 ROIs")


@pytest.mark.parametrize("start_of_job", [LARGEST, "[source]\ntype = v4l2\n"], ids=["known", "not"])
def test_cells_count_whether_or_not_the_frame_is_known(accepts, refuses, start_of_job):
    job = start_of_job + "[roi a]\nrect = 0, 0, 16384, 16384\ngrid = "
    accepts(job + "256x256\n")
    for rest in ("256x256\n" + numbered(PIXEL_ROIS, 1), "16384x16384\n"):
        refuses(job + rest, "the ROIs pass the limit of 65536")


def test_labels_count(accepts, refuses, tmp_path):
    values = b"".join(value.to_bytes(2, "big") for value in range(65536))
    (tmp_path / "all.pgm").write_bytes(b"P5 256 256 65535\n" + values)
    job = source("256x256") + "[roi a]\nlabels = all.pgm\n"
    accepts(job + numbered(PIXEL_ROIS, 1))
    for rest in (numbered(PIXEL_ROIS, 2), numbered("[roi r#]\nlabels = all.pgm\n", 100)):
        refuses(job + rest, "the ROIs pass the limit of 65536")


def test_the_corners_of_a_polygon(accepts, refuses):
    def polygon(count):
        return LARGEST + "[roi a]\npolygon = 0 0, 16383 0, 0 16383" + ",0 0" * (count - 3)

    accepts(polygon(4096))
    for count in (4097, 16000):
        refuses(polygon(count), "3 to 4096 corners")
    refuses(polygon(66000), "limit of 256 KiB")


def test_the_bins_of_a_histogram(accepts, refuses):
    job = LARGEST + numbered(WHOLE_ROIS, 1) + "measure = histogram\nbins = "
    accepts(job + "65536")
    for bins in (65537, 2**32 + 1, 10**30):
        refuses(job + str(bins), "outside 1..65536")


def test_the_size_of_a_record(accepts, refuses):
    """With the header's 32 bytes, these two rects are 32 MiB."""
    job = (
        LARGEST + "[roi a]\nrect = 0, 0, 4096, 4095\nmeasure = pixels\n[roi b]\nmeasure = pixels\n"
    )
    accepts(job + "rect = 0, 0, 4080, 1\n")
    for text in (
        job + "rect = 0, 0, 4081, 1\n",
        job + "rect = 0, 0, 16384, 16384\n",
        LARGEST + numbered(WHOLE_ROIS + "measure=profile_x\n", 10000),
        LARGEST + numbered("[roi r#]\nrect=0,0,16384,1\nmeasure=profile_x\n", 65536),
        LARGEST + numbered(WHOLE_ROIS, 1) + "grid=256x256\nmeasure=histogram\nbins=65536\n",
    ):
        refuses(text, ".measure: with this a frame's record passes the limit of 32 MiB")


def test_a_run_refuses_before_it_renders_the_largest_pattern(capped):
    log = capped(LARGEST + numbered(WHOLE_ROIS, 1) + "measure = pixels\n", status=78)
    assert "limit of 32 MiB" in log and "back end" not in log


def test_the_size_of_a_plan(refuses):
    """256 of these are the limit. The refusal comes before their gigabyte is filled."""
    for text in (numbered(WHOLE_ROIS, 257), numbered(WHOLE_ROIS + "measure=peak,focus\n", 10000)):
        refuses(LARGEST + text, "limit of 1 GiB for a plan")


def test_the_size_of_the_configuration(accepts, refuses, tmp_path):
    cause, path = "limit of 16 MiB", tmp_path / "job.ini"
    whole = (source() + ("\n;" + "x" * 98) * 170000)[: 16 * MIB]
    accepts(whole)
    refuses(whole + "x", cause)
    write_sparse(path, source().encode(), 10 * GIB)
    refuses(None, cause)
    path.symlink_to("/dev/zero")
    refuses(None, cause)

    (tmp_path / "job.ini.d").mkdir()
    (tmp_path / "job.ini.d/more.ini").write_text("\n")
    refuses(whole, cause)
    (tmp_path / "job.ini.state").mkdir()
    write_sparse(tmp_path / "job.ini.state/edits.ini", b"[edits]\n", 10 * GIB)
    refuses(source(), cause)


def test_the_length_of_a_line(accepts, refuses):
    def job(length):
        return source() + "[roi a]\n" + "rect = 0, 0, 1,".ljust(length - 1) + "1\r\n"

    accepts(job(65536))
    for length in (65537, 15 * MIB):
        refuses(job(length), "limit of 64 KiB")


def test_the_number_of_sections(accepts, refuses):
    accepts(numbered("[roi r#]\nenabled=no\n", 131072))
    refuses(numbered("[roi r#]\nenabled=no\n", 131073), "limit of 131072 named sections")
    refuses(numbered("[output #]\n", 1000000), "limit of 131072 named sections")


def test_the_number_of_controls(accepts, refuses):
    accepts("[controls]\n" + numbered("k# = 1\n", 256))
    for count in (257, 100000):
        refuses("[controls]\n" + numbered("k# = 1\n", count), "limit of 256 keys")


def test_the_number_of_rules(accepts, refuses):
    """Each has a folder and a quota of its own, which must not be another's."""
    rule = "[rule q#]\nwhen=frame.max>1\nclip_after=1\nclip_dir=#\nclip_quota_mb=1#\n"
    accepts(source("8x8") + numbered(rule, 1024))
    for count in (1025, 50000):
        refuses(source("8x8") + numbered(rule, count), "limit of 1024 rules")


def test_the_length_of_json_over_udp(accepts, capped, refuses):
    def job(rest):
        return source("16384x256") + "[output o]\ntype = udp\naddress = 127.0.0.1:9\n" + rest

    def row(name_bytes):
        return job(f"[roi {'a' * name_bytes}]\nrect = 0, 0, 12241, 2\nmeasure = pixels\n")

    longest = int(capped(row(40), "--check", status=78).split("could take ")[1].split()[0])
    accepts(row(40 - (longest - 65507)))
    refuses(row(41 - (longest - 65507)), "could take 65508 bytes, and a datagram holds 65507")
    refuses(job("[roi a]\nrect = 0, 0, 256, 256\ngrid = 256x256\n"), "a datagram holds 65507")
