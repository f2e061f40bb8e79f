"""For each fuzz target: the inputs that it starts from, and the words that it may splice in."""

import io
import json
import re
import struct
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

ROOT = Path(__file__).parents[2]
GOLDEN = ROOT / "test/golden/v1"

NUMBERS = (
    "0 1 -1 255 256 65535 65536 16384 16385 1000000 4294967296 9223372036854775807 1e308 0.001"
)
MARKS = [*"\u00a0\u200b\ufeff“”‘’«×−ü\t\f\"'", " ;", " #", "\r\n", ", "]

ROIS = [
    {"rect": [2, 3, 40, 30], "grid": "4x3", "background": "border 2", "measure": "stats centroid"},
    {"ellipse": [30.5, 20, 12, 8.25], "measure": ["histogram", "peak"], "bins": 9, "range": [1, 9]},
    {"ring": "30, 20, 4, 19", "measure": "rgba_line ridge", "colormap": "viridis", "threshold": 5},
    {"polygon": [[0, 0], [70.5, 3], [9, 50], [-4, 8]], "measure": "motion focus", "grid": None},
    {"rect": "0 0 9 9", "measure": "pixels profile_y", "motion_threshold": 3, "enabled": False},
    {"measure": "profile_x", "background": 1.5},
]

# With the examples and the golden job, these give every key.
CONFIGURATIONS = [
    "[source]\npath=cam\nsize=32x24\nformat=RG10\nstride=64\ncrop=1,2,32,24\nio=userptr\n"
    "plugins=no\nshift=4\nfull_scale=99\n[controls]\ngain=0x10\nauto_exposure=manual_mode\nflip=on",
    "[source]\ntype=file\npath=frames.raw\nsize=8x6\nformat=NV12\nloop=yes\nfps=29.97\nframes=5",
    "[source]\ntype=file\npath='flat.pgm'\n[correction]\ndark=labels.pgm\nflat=flat.pgm\npedestal=3",
    "[correction]\nbad_pixels=labels.pgm\n[roi m]\nmask=flat.pgm\n[roi l]\nlabels=labels.pgm\n"
    "[rule r]\nwhen=l.2.mean <= -1.5\nclip_after=2\nclip_dir=a\nclip_quota_mb=1\n"
    "[rule s]\nwhen=m.sum>1\nclip_before=1\nclip_dir=a\nclip_quota_mb=1",
    "[calibration]\npixel_size=3.45e-3\nunit=mm\norigin=4.5,-2\n[roi s]\nrect=0,0,8,6\ngrid=4x3\n"
    "pupil=3.5,2.5,3,1\nthreshold=12.5%\nbackground=border 1\nmeasure=slopes,fit_x,fit_y,fwhm",
    "[reference]\nimage=flat.pgm\n[calc c]\nv=previous(frame.sum)-reference(frame.sum)\nW=c.v^2\n"
    "[calc d]\nenabled=no\n[rule r]\nwhen=c.w>1 or isnull(c.v)\nclear_when=c.w<1",
    "[pipeline]\nbackend=cpu\nmemory=mapped\nsimd=off\nthreads=2\nmax_batch=3\nbatch_wait_ms=1.5\n"
    "ring_frames=8\n[daemon]\nname=“a\u00a0b”\nstate_dir=s\nlog_level=debug\nlatency_log_s=0\n"
    "trace_file=t\ntrace_mb=2\nrealtime_priority=5\ncpus=0, 3-5",
    "[output t]\ntype=tcp\naddress=[::1]:7400\nallow=10.0.0.7, fd00::/8, 192.168.1.0/24\n"
    "queue_kb=8\ndelay_ms=2.5\nmessages=frame gap\n[output u]\ntype=udp\naddress=239.0.0.1:9\n"
    "ttl=0\ninterface=lo\nmtu=64\nfields=sum\n[http]\nhosts=a, b\ntoken_file=token",
    "[output m]\ntype=mqtt\naddress=broker:1883\ntopic=a/b\nqos=2\nusername='it\"s'\n"
    "password_file=secret\nca_file=ca.pem",
    '\ufeff [ROI "é"] ; note\r\n\tRect\u00a0: "1 2 30 40" # note\r\ngrid = 2×2\r[rule r]\n'
    "when = é.1.0.max >= 3",
    "[output a]\ntype=file\npath=a\nencoding=csv\nmessages=event\nenabled=1\n[output b]\n"
    "type=file\npath=./b\n[output c]\ntype=tcp\naddress=a:1\n[output d]\ntype=tcp\naddress=a:2\n"
    "[daemon]\nstate_dir=“a ;b”\ntrace_file=c\nname='a\" ;b'\n",
    "[source]\nfps=5\n[controls]\ngain=1\n[roi a]\nrect=0,0,4,4\n;drop-in\n[roi a]\nring=9 9 1 5\n"
    "[source]\nfps=\n-s source.type=synthetic\n-s roi.b.rect=1,1,2,2\n-s daemon.name=a' \"b #",
]


def encoded(words):
    return [word.encode() for word in words]


def configuration_words():
    """Every key, keyword and field: the short strings of the files that hold their tables."""
    patterns = ("src/*/*settings.c", "src/measure/**/*.c", "src/roi/correction/*.c")
    patterns += ("src/output/**/*.c", "src/source/**/*.c", "src/plugin/*.c")
    text = "".join(path.read_text() for pattern in patterns for path in sorted(ROOT.glob(pattern)))
    return sorted(set(re.findall(r'"(\w{2,20})"', text))) + NUMBERS.split() + MARKS


def ini_seeds():
    files = [*sorted(ROOT.glob("conf/*.ini")), GOLDEN / "input/job.ini"]
    texts = [path.read_text().replace("/dev/", "") for path in files]
    texts[-1] += "\n-s output.pieces.address=127.0.0.1:9"
    for keys in ROIS[:-1]:
        lines = (f"{key} = {value}" for key, value in keys.items() if value is not None)
        texts.append("[roi a]\n" + re.sub(r"[][']", "", "\n".join(lines)))
    wide = [CONFIGURATIONS[0].encode(name) for name in ("utf-16", "utf-16-be")]
    return encoded(texts + CONFIGURATIONS) + wide


def ini_words():
    words = configuration_words()
    kinds = [
        "[source]",
        "[controls]",
        "[http]",
        "[roi b]",
        "[rule q]",
        "[calc c]",
        "[output o]",
        ";drop-in",
    ]
    lines = [f"\n{kind}\n" for kind in kinds] + [f"\n{word}=" for word in words if word.islower()]
    return encoded([*words, *lines, "\n-s ", "labels.pgm", "GREY", "Y10P", "MJPEG", "border "])


def api_seeds():
    texts = [f"{name}\n{json.dumps(keys)}" for keys in ROIS for name in ("spot", "beam", "cells")]
    texts += [f"=gain\n{json.dumps({'value': value})}" for value in (5, True, "a\"b' c\u00a0#")]
    texts += ['+c\n{"b": "beam.max / 2", "A": "c.b"}', '!hot\n{"when": "1", "clear_when": 0}']
    texts += ['a\n{"rect": [[1, {}], null]}', '=gain\n{"value": "a\\" ;b\' c"}']
    return encoded([*texts, "?hz=0.5&rois=beam,cells&fields=x+max%2Cprofile_x", "?frames=256&hz=1"])


def api_words():
    words = configuration_words()
    members = [f',"{word}":1' for word in words if word.islower()]
    return encoded([*words, *members, "null", "true", "[]", '\\"', "\\n", "\\u0000", "%00", "&hz="])


def expression_seeds():
    return encoded(
        [
            "hypot(a.x - reference(a.x), a.Y - 1.5e1) > 3 or not isnull(c.v) and -2^-2 != +.5",
            "min(-1.0.1.max, 2-é.1.mean, 3) * max(-1.sum) / rms(reference(2-é.stddev))",
            "moving_mean(previous(a.sum), 3) + moving_std(a.x, 3) <= (atan2(1, 2) == count(a.x))",
            "abs(floor(log(exp(sqrt(mean(-1.mean)))))) - sum(2-é.count) >= \u22121",
            "- 1.1.1.max -1 -a.min",
        ]
    )


def expression_words():
    names = re.findall(r'"([^"%\\ ]{1,12})"', (ROOT / "src/calc/tokens.c").read_text())
    fields = ["a.x", "a.profile_x", "c.v", "-1.1.1.min", "2-é.3.max", " not ", " and ", "1e6"]
    return encoded([*names, *(f"{name}(" for name in names), *fields, *NUMBERS.split(), *MARKS])


def headers_seeds():
    hosts = ["localhost:7480", "[::1]", "127.0.0.1:80", "rig.local", "10.0.0.7", "lab.example"]
    rest = "Bearer 0123456789abcdef\nsame-origin\nimage"
    return encoded([f"{host}\nhttp://{host}\n{rest}" for host in hosts] + ["rig\n\n\nnone"])


def headers_words():
    return encoded(["https://", "::ffff:", "cross-site", "document", "cam", "a" * 60, *"[]:.@, "])


def tail_seeds():
    """Runs in each encoding, whole and cut, alone and behind each other."""
    lines, binary, _ = next(short_runs())
    runs = [b"".join(lines), b"".join(binary), (GOLDEN / "stream.csv").read_bytes()[:900]]
    return [first + second[:cut] for first in runs for second in runs for cut in (0, 9, -9)]


def tail_words():
    starts = [f'{{"type":"{kind}","run":1,' for kind in ("hello", "frame")]
    starts += ["seq,time_us,mono_us,gap_count,gap_cause", "1,2,3,,", "1,,,2,", "\r\n", "}\n"]
    return encoded(starts) + [wrapped(kind, bytes(32), 1)[:16] for kind in (1, 2)]


def pgm_seeds():
    pixels = bytes(range(7, 247, 10))
    return [
        (GOLDEN / "input/labels.pgm").read_bytes(),
        (GOLDEN / "input/frames.pgm").read_bytes()[:700],
        (b"P5\r\n# a note\r\n3 4\r\n65535\r\n" + pixels + b"\n") * 2,
        b"P5 64 1 99 " + bytes(64),
        b"P2\n# a note\n3 2\n255\n0 1 2\n3 4 255 # end\nP2 3 2 255 9 8 7 6 5 4",
        b"\xef\xbb\xbfP2\r\n2 2\r\n4095\r\n10\t4095\r\n300 0\r\n",
        pixels * 9,
    ]


def pgm_words():
    magics = [b"\x89PNG\r\n\x1a\n", b"II*\0", b"\xff\xd8\xff", b"ftyp", b"BM", b"P4\n", b"P6\n"]
    return magics + encoded(["P5\n", "P2\n", "\ufeff", "#", "\r\n", " 1 1 1 ", *NUMBERS.split()])


def npy_seeds():
    seeds = []
    for number, (shape, dtype) in enumerate(
        zip(
            [(2, 5), (3, 2, 5), (2, 2, 3), (2, 2, 2, 4), (1, 1), (4, 1, 2), (2, 2), (2, 3, 2)],
            ["<u2", ">f4", "u1", ">i2", "?", "<f2", "<i8", "<f8"],
            strict=True,
        )
    ):
        for order in "CF":
            file = io.BytesIO()
            array = np.arange(np.prod(shape)).reshape(shape).astype(dtype, order=order)
            np.lib.format.write_array(file, array, (1 + number % 3, 0))
            seeds.append(file.getvalue())
    return seeds


def npy_words():
    words = ["'descr':", "'shape':(", "'fortran_order':", "True", "False", "1,", "3)", "L,", '"']
    return encoded([*words, "'<u4'", "'>f8'", "'|i1'", "'|O'", *NUMBERS.split()])


def y4m_seeds():
    return [
        f"YUV4MPEG2 {header}\n".encode() + (line + bytes(range(count))) * 2
        for header, line, count in (
            ("W4 H2 F25:1 Ip A1:1 C420jpeg XYSCSS=420JPEG", b"FRAME\n", 12),
            ("W3 H3", b"FRAME Ip\n", 17),
            ("W32 H2 Cmono12 XROICAST=4000,7", b"FRAME\n", 128),
            ("W2 H2 Cmono XROICAST=255,7", b"FRAME XROICAST=7,1798761600000000,5000000\n", 4),
            ("W2 H2 C422p10", b"FRAME\n", 16),
            ("W1 H2 C444alpha", b"FRAME\n", 8),
            ("C420 W3 H3 Ip F30:1 A1:1", b"FRAME\n", 32),
            ("W3 H2 C420p10", b"FRAME\n", 18),
            ("C411 W5 H1 Ip F30:1 A1:1", b"FRAME\n", 9),
        )
    ]


def y4m_words():
    spaces = ["mono", "mono9", "mono16", "420mpeg2", "420paldv", "420p", "422", "411", "444p16"]
    words = ["FRAME\n", " W1", " H1", " XROICAST=", *NUMBERS.split()]
    return encoded(words + [f" C{space}" for space in spaces])


def compact(message):
    return json.dumps(message, separators=(",", ":"), ensure_ascii=False).encode()


def wrapped(kind, payload, run):
    return struct.pack("<4sBBxxII", b"ROIC", 1, kind, len(payload), run) + payload


def each_behind_its_length(parts):
    return b"".join(struct.pack("<H", len(part)) + part for part in parts)


def pieces_of(messages, run):
    """Three of each, the last one first."""
    for number, message in enumerate(messages):
        step = len(message) // 3 + 1
        for piece in (2, 0, 1):
            header = struct.pack("<4sIIHH", b"ROIP", run, number, piece, 3)
            yield header + message[piece * step :][:step]


def short_runs():
    """The golden run with a few fields of one section at a time, since a mutation of its whole
    hello would seldom hit what matters. Yields it in JSON, in binary, and its number."""
    messages = [json.loads(line) for line in (GOLDEN / "stream.jsonl").read_text().splitlines()]
    hello = next(message for message in messages if message.get("rois"))
    last = {message["type"]: message for message in messages if message.get("layout", 1) == 1}
    others = [compact(last[kind]) for kind in ("gap", "event", "status", "end")]
    for section in hello["rois"]:
        for first in range(0, len(section["fields"]), 5):
            fields = section["fields"][first : first + 5]
            names = [field["name"] for field in fields]
            size = 32 + section["count"] * section["stride"]
            own = hello | {
                "record_bytes": size,
                "rois": [section | {"offset": 32, "fields": fields}],
            }
            rois = {
                name: {key: values[key] for key in names}
                for name, values in last["frame"]["rois"].items()
                if name.partition(".")[0] == section["name"]
            }
            other, run = others[first // 5 % len(others)], hello["run"]
            frames = [compact(last["frame"] | {"seq": seq, "rois": rois}) for seq in (1, 4)]
            records = [struct.pack("<QqqI", seq, 9, 9, 1).ljust(size, b"\0") for seq in (1, 4)]
            binary = [wrapped(1, compact(own), run), *(wrapped(2, each, run) for each in records)]
            lines = [line + b"\n" for line in (compact(own), *frames, other)]
            yield lines, [*binary, wrapped(1, other, run)], run


def client_seeds():
    seeds = [
        b"S" + (GOLDEN / "every-2.bin").read_bytes(),
        b"U" + (GOLDEN / "pieces.udp").read_bytes(),
    ]
    for lines, binary, run in short_runs():
        seeds += [b"S" + b"".join(lines), b"U" + each_behind_its_length(lines + lines)]
        seeds += [b"R" + b"".join([binary[0], binary[1][:-9], *binary])]
        seeds += [b"P" + b"".join([lines[0], lines[1][:-9], *lines])]
        seeds += [b"U" + each_behind_its_length(pieces_of(binary, run))]
        seeds += [b"C" + each_behind_its_length([binary[0] + binary[1], binary[0] + binary[2]])]
    return seeds + encoded(
        ["A[::1]:7400", "Audp://239.0.0.1:9?interface=lo", "Afile://a", "Atcp://a:1"]
    )


def client_words():
    text = "".join(path.read_text() for path in sorted(ROOT.glob("src/client/lib/*.c")))
    names = sorted(set(re.findall(r'"[\w<|]{2,20}"', text)))
    marks = [
        "ROIC\1\1\0\0",
        "ROIC\1\2\0\0",
        "ROIP",
        "\ufeff",
        "\n{",
        "null",
        "true",
        "[[[[",
        "\\u00e9",
        "\\ud83d\\ude00",
        "\\n",
    ]
    return encoded([*names, *(f"{name}:1," for name in names), *marks, *NUMBERS.split()])


class Target(NamedTuple):
    seeds: Callable[[], list[bytes]]
    words: Callable[[], list[bytes]]
    most_bytes: int
    quick_runs: int


TARGETS = {
    "api": Target(api_seeds, api_words, 2048, 20000),
    "client": Target(client_seeds, client_words, 6000, 4000),
    "expression": Target(expression_seeds, expression_words, 700, 3000),
    "headers": Target(headers_seeds, headers_words, 1024, 10000),
    "ini": Target(ini_seeds, ini_words, 4096, 4000),
    "npy": Target(npy_seeds, npy_words, 1024, 10000),
    "pgm": Target(pgm_seeds, pgm_words, 1024, 10000),
    "tail": Target(tail_seeds, tail_words, 6000, 4000),
    "y4m": Target(y4m_seeds, y4m_words, 1024, 10000),
}
