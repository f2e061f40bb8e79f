"""The command line and the INI reader."""

import re
import subprocess
from pathlib import Path

import pytest
from protocol import of_type
from scenes import pgm, random_frames, synthetic

ROOT = Path(__file__).parents[2]

CLEAN = """\
[source]
type = synthetic
size = 320x240
fps = 29.97

[roi beam]
rect = 10, 20, 30, 40
measure = stats, centroid
threshold = 7

[output live]
type = tcp
address = 127.0.0.1:7400
"""


@pytest.fixture
def ini(tmp_path):
    def write(text, name="site.ini"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return name

    return write


@pytest.fixture
def merged(command):
    """The lines of --print-config that are not comments."""

    def run(*arguments):
        lines = command(*arguments, "--print-config").out.decode().splitlines()
        return [line for line in lines if line and not line.startswith(";")]

    return run


def each_value(form):
    return re.sub(r"= (.*)", lambda match: "= " + form.format(match[1]), CLEAN)


VARIANTS = {
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line feed": CLEAN.rstrip(),
    "utf-16 from notepad": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": CLEAN.encode("utf-16-be"),
    "indented": re.sub(r"(?m)^", "    ", CLEAN),
    "tabs": CLEAN.replace(" = ", "\t=\t").replace("\n", "\t\n\t"),
    "colons": CLEAN.replace(" = ", ": "),
    "tight": CLEAN.replace(" = ", "="),
    "upper case": re.sub(r"(?m)^\[?\w+", lambda match: match[0].upper(), CLEAN),
    "spaces in headers": CLEAN.replace("[", "[  ").replace("]", " ] ; a note"),
    "quotes": each_value('"{}"'),
    "single quotes": each_value("'{}' # it's quoted"),
    "typographic quotes": each_value("“{}”"),
    "comments": each_value("{} ; a = b # c").replace("\n\n", "\n# x\n  ; [y]\n"),
    "hash comments": each_value("{}\t# note"),
    "no-break spaces": CLEAN.replace(" ", "\u00a0"),
    "long comment": "; " + "x = 1 " * 5000 + "\n" + CLEAN,
    "long lines": CLEAN.replace(" = ", " " * 9000 + "=" + " " * 9000),
    "latin-1 comment": ("; 5 µs\n" + CLEAN).encode("latin-1"),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_file_reads_as_a_person_means_it(ini, merged, name):
    assert merged("-c", ini(VARIANTS[name])) == merged("-c", ini(CLEAN))


def test_keywords_ignore_case_and_lists_take_commas_or_spaces(ini, command):
    text = "[source]\ntype=SYNTHETIC\nsize=8 X 4\nformat=grey\nframes=1\n[roi Beam]\nENABLED=On\n"
    text += (
        f"rect = 1 1,{' ' * 30000}2 , 3\nmeasure = Centroid STATS\n[roi 光束-ü_1]\nrect=0,0,1,1\n"
    )
    hello = command("-c", ini(text)).messages()[0]
    assert [(roi["name"], roi["box"], len(roi["fields"])) for roi in hello["rois"]] == [
        ("Beam", [1, 1, 2, 3], 14),
        ("光束-ü_1", [0, 0, 1, 1], 6),
    ]
    assert (hello["name"], hello["format"], hello["width"]) == ("site", "GREY", 8)


@pytest.mark.parametrize(
    ("line", "text", "parts"),
    [
        (1, "[sorce]", ["unknown section 'sorce'; did you mean 'source'?"]),
        (1, "[source", ["not a section header"]),
        (1, "[source] fps = 5", ["not a section header"]),
        (1, "[source one]", ["takes no name"]),
        (1, "[roi]", ["needs a name"]),
        (1, "[roi a.b]", ["holds '.'"]),
        (1, "[roi a→b]", ["holds '→'"]),
        (1, f"[roi {'n' * 41}]", ["longer than 40 bytes"]),
        (1, "[roi a]", ["roi.a: has no shape; add rect ="]),
        (1, "[output a]", ["output.a: has no type"]),
        (1, "[output a]\ntype = tcp", ["has no address"]),
        (1, "fps = 5", ["'fps' stands before any section"]),
        (2, "[source]\nfps 500", ["is not KEY = VALUE"]),
        (2, "[source]\nfsp = 500", ["unknown key 'fsp'", "Allowed: type, path"]),
        (2, "[pipeline]\nbatch_wait = 5", ["did you mean 'batch_wait_ms'?"]),
        (3, "[source]\nfps = 5\nFPS = 6", ["source.fps: given twice, first on line 2"]),
        (4, "[source]\nfps = 5\n[source]\nfps = 6", ["given twice"]),
        (2, "[source]\nfps =", ["source.fps: no value"]),
        (2, "[source]\nfps = 29,97", ["source.fps: '29,97'", "decimal point"]),
        (2, "[source]\nfps = 500 Hz", ["without a unit"]),
        (2, "[source]\nfps = 500;note", ["a comment needs a space before it"]),
        (2, "[source]\nfps = nan", ["is not a number"]),
        (2, "[source]\nfps = 0", ["0 is outside 0.001..1000000"]),
        (2, "[source]\nframes = 1.000", ["not a whole number"]),
        (2, "[source]\nframes = 1e999", ["is outside"]),
        (2, "[source]\nshift = 0x4", ["from 0 to 15, or auto"]),
        (2, "[source]\nsize = 640", ["WIDTHxHEIGHT"]),
        (2, "[source]\nsize = 16385x1", ["source.size: 16385 is outside 1..16384"]),
        (2, "[source]\nformat = GRAY", ["did you mean 'GREY'?"]),
        (2, "[source]\ntype = camera", ["Allowed: v4l2, file, synthetic"]),
        (2, "[source]\ntype = file", ["needs a path"]),
        (2, '[source]\npath = "/dev/video0', ["opens a quote"]),
        (2, "[source]\nloop = yes", ["source.loop: has no use with type = v4l2"]),
        (3, "[source]\ntype = file\nloop = maybe", ["neither yes nor no"]),
        (2, "[pipeline]\nmax_batch = 2.5", ["not a whole number"]),
        (2, "[pipeline]\nring_frames = -4", ["outside 4..65536"]),
        (
            2,
            "[roi a]\nrect = 1, 2, 3",
            ["roi.a.rect: needs 4 numbers (x, y, width, height), not 3"],
        ),
        (2, "[roi a]\nrect = 1,, 2, 3, 4", ["a number is missing"]),
        (2, "[roi a]\nellipse = 10,5, 20, 3,25, 4", ["are 6 and not 4", "decimal point"]),
        (2, "[roi a]\nrange = 0, 4,095", ["without a comma"]),
        (2, "[roi a]\npolygon = 0,5 1, 9,5 1, 9 8", ["decimal commas"]),
        (2, "[roi a]\npolygon = 0,5 1,5, 9,5 1,5, 9,5 8", ["decimal commas"]),
        (2, "[roi a]\nrect = 1, 2, 0, 4", ["must be 1 or more"]),
        (2, "[roi a]\nrect = 1.5, 2, 3, 4", ["not a whole number"]),
        (2, "[roi a]\nmeasure = stats, centriod", ["did you mean 'centroid'?"]),
        (2, "[roi a]\nmeasure = ,", ["unknown value ''"]),
        (2, "[roi a]\nrange = 5, 5", ["must be less than high"]),
        (
            2,
            "[roi a]\nrect = 640, 0, 9, 9\n[source]\ntype = synthetic",
            ["no pixel in the 640x480"],
        ),
        (2, "[output a]\naddress = 7400", ["HOST:PORT"]),
        (2, "[output a]\naddress = ::1:7400", ["[IPV6]:PORT"]),
        (2, "[output a]\naddress = 127.0.1:7400", ["HOST:PORT"]),
        (2, "[output a]\naddress = localhost:70000", ["from 1 to 65535"]),
        (3, "[output a]\ntype = tcp\nmtu = 500", ["output.a.mtu: has no use with type = tcp"]),
        (
            6,
            "[output a]\ntype=file\npath=x\n[output b]\ntype=file\npath=x",
            ["writes there already"],
        ),
        (2, "[source]\n;" + "x" * 65536, ["limit of 64 KiB"]),
        (1, "[source]\n\0", ["not a text file"]),
    ],
    ids=lambda value: value[:40].replace("\0", "") if isinstance(value, str) else "",
)
def test_a_mistake_gives_its_place_and_the_cure(ini, command, line, text, parts):
    (message,) = command("-c", ini(text + "\n"), "--check", status=78).log.splitlines()
    assert message.startswith(f"site.ini:{line}: ")
    for part in parts:
        assert part in message


@pytest.mark.parametrize(
    "text",
    [
        "[roi\u00a0a]",
        "\u00a0[source]",
        "[source]\nfps\u00a0= 5",
        "[source]\nfps = “5”",
        "[controls]\na\u00a0=1",
    ],
    ids=ascii,
)
def test_what_a_windows_code_page_hides_is_put_down_to_it(ini, command, text):
    assert "save the file as UTF-8" in command("-c", ini(text.encode("cp1252")), status=78).log


def test_a_polygon_is_the_same_however_its_line_is_written(ini, command):
    """Of 4,096 corners, on a line of 30 kB and more."""
    corners = [(x - 3, 2 + x % 2) for x in range(4094)] + [(4090, 9), (-3, 9)]

    def count(corner, between, minus):
        line = between.join(corner.format(x, y) for x, y in corners)
        text = f"[source]\ntype=synthetic\nsize=4096x12\nframes=1\n[roi a]\npolygon = {line}"
        messages = command("-c", ini(text.replace("-", minus))).messages()
        return of_type(messages, "frame")[0]["rois"]["a"]["count"]

    for style in (
        ("{} {}", ", ", "-"),
        ("{},{}", " ", "\u2212"),
        ("{},{}", ", ", "\u2013"),
        ("{} {}", ",", "-"),
        ("{}.0,\t{}.0", ",\u00a0", "-"),
    ):
        assert count(*style) == 4091 * 7 + 2045


def test_numbers_have_a_point_in_any_locale(ini, start, tmp_path):
    """The locale is made here, since a machine need not have one with a decimal comma."""
    characters = "".join(f"<U{code:04X}> /x{code:02x}\n" for code in range(128))
    ini(f"<escape_char> /\nCHARMAP\n{characters}END CHARMAP\n", "charmap")
    ini('LC_NUMERIC\ndecimal_point ","\nthousands_sep "."\ngrouping 3\nEND LC_NUMERIC\n', "rules")
    # It warns of the categories that are left out, and fills them in.
    localedef = ["localedef", "--quiet", "-c", "-f", "./charmap", "-i", "./rules", "./comma"]
    subprocess.run(localedef, cwd=tmp_path, check=False)
    env = {"LOCPATH": str(tmp_path), "LC_ALL": "comma"}
    assert subprocess.check_output(["/usr/bin/printf", "%.1f", "2"], env=env) == b"2,0"

    settings = synthetic(fps=999.5, frames=1) | {"roi.a.ellipse": "9.5, 9.5, 0.75, 0.75"}
    messages = start(settings, env=env).finish().messages()
    hello, frame = of_type(messages, "hello")[-1], of_type(messages, "frame")[0]
    assert (hello["fps"], frame["rois"]["a"]["count"]) == (999.5, 4)
    assert frame["rois"]["a"]["mean"] == frame["rois"]["a"]["sum"] / 4


def test_drop_ins_and_options_win_in_order(ini, merged, command):
    ini("[source]\nfps = 2\n[roi beam]\nrect = 1, 1, 2, 2\nthreshold =\n", "site.ini.d/10-a.ini")
    ini("[source]\nfps = 3\nframes = 1\n[output live]\nenabled = no\n", "site.ini.d/20-b.ini")
    ini("nonsense", "site.ini.d/30-c.ini.bak")
    lines = merged("-c", ini(CLEAN), "-s", "source.size=8x8", "-s", "SOURCE.size=9x9")
    assert {"fps = 3", "rect = 1, 1, 2, 2", "threshold = 0", "size = 9x9"} <= set(lines)
    assert command("-c", "site.ini").messages()[0]["rois"][0]["box"] == [1, 1, 2, 2]

    ini("\n[source]\nfps = fast\n", "site.ini.d/25-bad.ini")
    assert command("-c", "site.ini", status=78).log.startswith(
        "site.ini.d/25-bad.ini:3: source.fps"
    )


def test_a_later_type_leaves_the_earlier_types_keys_behind(ini, command):
    options = ["-s", "source.type=synthetic", "-s", "source.frames=1"]
    options += ["-s", "output.live.type=file", "-s", "output.live.path=-"]
    assert command("-c", ROOT / "conf/roicast.ini", *options).messages()[-1]["frames"] == 1


def test_input_paths_follow_their_file_and_output_paths_the_working_directory(
    ini, command, tmp_path
):
    ini(pgm(random_frames(1, 4, 4)[0]), "etc/a ;b#.pgm")
    text = '[source]\ntype=file\npath="a ;b#.pgm"\n[output o]\ntype=file\npath=out#1.json\n'
    command("-c", ini(text, "etc/site.ini"))
    assert (tmp_path / "out#1.json").exists()
    command("-c", "etc/site.ini", "-s", "source.path=etc/a ;b#.pgm")

    printed = command("-c", "etc/site.ini", "--print-config").out
    command("-c", ini(printed, "elsewhere/copy.ini"))
    assert command("-c", "elsewhere/copy.ini", "--print-config").out == printed


@pytest.mark.parametrize(
    "name",
    ["a\"b' c\u00a0d", "“a” b\u00a0c's", 'it\'s ; "a"', "a' # \"b", 'a"\u00a0;b', "\fa", ";a"],
    ids=ascii,
)
def test_any_value_is_printed_so_that_it_reads_back(ini, command, name):
    quote = "'" if "\u00a0;" in name else '"'
    text = f"[source]\ntype=synthetic\nsize=8x8\nframes=1\n[daemon]\nname={quote}{name}{quote}"
    printed = command("-c", ini(text), "--print-config").out
    assert command("-c", ini(printed)).messages()[0]["name"] == name


def test_a_value_that_no_file_could_hold_is_refused(command):
    assert "no file can hold" in command("-s", "daemon.name=a' ;b\" ;c", "--check", status=78).log


def test_print_config_gives_the_defaults(merged):
    lines = merged(
        "-s", "roi.a.rect=0,0,1,1", "-s", "output.o.type=udp", "-s", "output.o.address=a:1"
    )
    defaults = ["type = v4l2", "path = /dev/video0", "shift = auto", "stall_timeout_ms = 2000"]
    defaults += ["backend = auto", "memory = copy", "simd = yes", "max_batch = 10"]
    defaults += ["batch_wait_ms = 0", "ring_frames = auto", "measure = stats", "colormap = gray"]
    assert {*defaults, "encoding = json", "queue_kb = 1024", "mtu = 1400"} <= set(lines)


def test_any_name_stays_text_in_hello(command):
    options = ["-s", "source.type=synthetic", "-s", "source.frames=1"]
    hello = command(*options, "-s", 'daemon.name=a"b\\\tü\udcff').messages()[0]
    assert hello["name"] == 'a"b\\\tü\ufffd'


def test_a_key_without_effect_is_a_warning(command):
    log = command("-s", "roi.a.rect=0,0,1,1", "-s", "roi.a.threshold=9", "--check").log
    assert "warning: -s: roi.a.threshold: has no effect" in log


def test_check_opens_no_camera_gpu_socket_or_output(start, tmp_path):
    settings = {"source.path": tmp_path / "camera", "pipeline.backend": "cuda"}
    settings |= {"output.a.type": "tcp", "output.a.address": "localhost:7400"}
    settings |= {"output.b.type": "file", "output.b.path": "results"}
    strace = ["strace", "-fqq", "-e", "trace=socket,open,openat", "-o", "trace"]
    assert "is valid" in start(settings, ["--check"], strace).finish().log
    assert not re.search(
        r"socket\(|/camera|results|libcuda\.|nvidia", (tmp_path / "trace").read_text()
    )


def test_limits_are_refused_by_name(ini, command):
    source = "[source]\ntype = synthetic\nsize = 16384x4\n"
    for text, limit in (
        ("".join(f"[roi r{i}]\nrect=0,0,1,1\n" for i in range(65537)), "limit of 65536 ROIs"),
        (
            "".join(f"[roi r{i}]\nrect=0,0,16384,1\nmeasure=profile_x\n" for i in range(257)),
            "32 MiB",
        ),
        ("; padding\n" * 1700000, "limit of 16 MiB"),
    ):
        assert limit in command("-c", ini(source + text), "--check", status=78).log

    huge = ["-s", "source.size=16384x16384", "-s", "pipeline.ring_frames=65536"]
    log = command("-c", ini(source), *huge, status=78).log
    assert "pipeline.ring_frames: 65536 frames of 16384x16384" in log and "MiB of memory" in log


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ([], 64, "give -c FILE or -s KEY=VALUE"),
        (["--check"], 64, "give -c FILE"),
        (["--frobnicate"], 64, "unknown option --frobnicate"),
        (["-xt"], 64, "unknown option -x"),
        (["-c"], 64, "-c needs a value"),
        (["-c", "a", "-c", "b"], 64, "given twice"),
        (["site.ini"], 64, "unexpected 'site.ini'"),
        (["-c", "a", "--check", "--print-config"], 64, "does not go with"),
        (["--list-cameras", "--check"], 64, "does not go with"),
        (["-c", "none.ini"], 78, "none.ini: cannot open the file: No such file"),
        (["-c", "."], 78, "Is a directory"),
        (["-s", "fps=5"], 78, "-s: 'fps=5' is not SECTION.KEY=VALUE"),
        (["-s", "roi.rect=0,0,1,1"], 78, "-s: a roi section needs a name"),
    ],
)
def test_a_bad_command_line(command, arguments, status, cause):
    daemon = command(*arguments, status=status)
    assert cause in daemon.log and daemon.out == b""


def test_help_and_version(command):
    assert command("--help").out == command("-h").out
    assert b"--print-config" in command("--help").out
    assert re.fullmatch(rb"roicastd \d+\.\d+\.\d+ \(.+\)\n", command("-V").out)


def test_outputs_cannot_share_a_file_with_each_other_or_with_the_source(ini, command):
    ini(pgm(random_frames(1, 4, 4)[0]), "in.pgm")
    head = "[source]\ntype=file\npath=in.pgm\n[output a]\ntype=file\npath=new\n[output b]\n"
    for keys, cause in (
        ("type=file\npath=./new", "output a writes there already"),
        ("type=file\npath=./in.pgm", "this is the source"),
        ("type=tcp\naddress=a:1\n[output c]\ntype=tcp\naddress=a:1", "output b listens there"),
    ):
        assert cause in command("-c", ini(head + keys), "--check", status=78).log


def test_a_threshold_that_no_pixel_can_reach_is_a_warning(ini, command):
    options = ["-s", "source.format=GREY", "-s", "roi.beam.threshold=256", "--check"]
    assert "is above the full scale of 255" in command("-c", ini(CLEAN), *options).log
